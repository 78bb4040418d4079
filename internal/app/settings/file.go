// Package settings reads what people write to configure paimonfs: catalog
// options in files and flags, and sizes. No message of it quotes a value, since
// any may be a secret.
package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// setting is one option and the line that it starts on.
type setting struct {
	key, value string
	line       int
}

// ReadFile reads options from YAML, as pypaimon's paimon.yaml, or from Java properties.
func ReadFile(path string) (map[string]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	options, err := parseFile(data, strings.ToLower(filepath.Ext(path)))
	if err != nil {
		return nil, fmt.Errorf("config %s: %w", path, err)
	}
	return options, nil
}

// noBreakSpace is what a web page gives for a space, and also a character that a password may hold.
const noBreakSpace = "\u00a0"

// These find where a no-break space cannot be part of a value: before a key, a
// comment or a separator, and after a separator that has one before it too. In
// YAML also after a key's colon, which needs a space.
var (
	propertiesLayout = regexp.MustCompile(`(?m)^[ \t\x{a0}]*(?:[#!]|$|[\w.-]+[ \t]*(?:\x{a0}[ \t\x{a0}]*[=:]\x{a0}*|[=:]))`)
	yamlLayout       = regexp.MustCompile(`(?m)^[ \t\x{a0}]*(?:#|$|["']?[\w.-]+["']?[ \x{a0}]*:\x{a0}*)`)
)

func withPlainSpaces(layout *regexp.Regexp, text string) string {
	return layout.ReplaceAllStringFunc(text, func(found string) string { return strings.ReplaceAll(found, noBreakSpace, " ") })
}

// checkBare refuses a value without quotes that could be read with a no-break space, or without it.
func checkBare(value string, line int) error {
	if strings.HasPrefix(value, noBreakSpace) || strings.HasSuffix(value, noBreakSpace) || strings.Contains(value, noBreakSpace+"#") {
		return fmt.Errorf("line %d: a no-break space beside the value may be part of it; remove it, or put the value in quotes", line)
	}
	return nil
}

var looksLikeProperties = regexp.MustCompile(`(?m)\A(?:\s*(?:[#!].*)?\n)*\s*[\w.-]+\s*=`)

func parseFile(data []byte, extension string) (map[string]string, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	parse := parseYAML
	if extension == ".properties" || looksLikeProperties.MatchString(withPlainSpaces(propertiesLayout, text)) {
		parse = parseProperties
	}
	settings, err := parse(text)
	if err != nil {
		return nil, err
	}
	options := map[string]string{}
	for _, s := range settings {
		if !validKey(s.key) {
			return nil, fmt.Errorf("line %d: an option's name cannot be empty, or hold spaces, quotes or '='", s.line)
		}
		if strings.HasPrefix(s.value, "“") || strings.HasPrefix(s.value, "‘") {
			return nil, fmt.Errorf("line %d: the value is in curly quotes; use straight ones", s.line)
		}
		value, err := expand(s.value)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", s.line, err)
		}
		if earlier, set := options[s.key]; set && earlier != value {
			return nil, fmt.Errorf("line %d: %s is set a second time, to another value", s.line, s.key)
		}
		options[s.key] = value
	}
	return options, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText gives UTF-8 with LF line ends, from that or UTF-16, with or without a BOM.
func decodeText(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return "", err
	}
	text := lineEnds.Replace(string(data))
	for i, line := range bytes.Split([]byte(text), []byte("\n")) {
		if !utf8.Valid(line) || bytes.ContainsAny(line, "\x00\ufffd") {
			return "", fmt.Errorf("line %d: the text is not UTF-8; save the file as UTF-8", i+1)
		}
	}
	return text, nil
}

var quotedInMessage = regexp.MustCompile(`'[^']{2,}'|"[^"]*"`)

// jsonEscape matches an escaped backslash too, so that what follows it is not taken for an escape.
var jsonEscape = regexp.MustCompile(`\\\\|(?i:\\ud[89ab]..\\ud[c-f]..)`)

// joinSurrogates respells the one escape of JSON that the YAML parser refuses.
func joinSurrogates(escape string) string {
	var char string
	_ = json.Unmarshal([]byte(`"`+escape+`"`), &char) // it is from valid JSON
	return strings.Trim(strconv.QuoteToASCII(char), `"`)
}

func parseYAML(text string) ([]setting, error) {
	if text = withPlainSpaces(yamlLayout, text); json.Valid([]byte(text)) {
		text = jsonEscape.ReplaceAllStringFunc(text, joinSurrogates)
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, errors.New(quotedInMessage.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "…"))
	}
	if len(document.Content) == 0 {
		return nil, nil
	}
	return flatten(document.Content[0], "")
}

// flatten joins nested keys with dots. A value keeps its spelling, so 0123 and 1e3 stay text.
func flatten(mapping *yaml.Node, prefix string) ([]setting, error) {
	if mapping.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: expected `key: value`, with a space after the colon", mapping.Line)
	}
	var settings []setting
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if value.Kind == yaml.AliasNode && value.Alias.Kind == yaml.ScalarNode {
			value = value.Alias
		}
		switch {
		case value.Kind == yaml.MappingNode:
			nested, err := flatten(value, prefix+key.Value+".")
			if err != nil {
				return nil, err
			}
			settings = append(settings, nested...)
		case value.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("line %d: the value must be one piece of text; put it in quotes", key.Line)
		case value.Style == yaml.TaggedStyle:
			return nil, fmt.Errorf("line %d: a value that starts with ! must be in quotes", key.Line)
		case value.Style == 0 && checkBare(value.Value, key.Line) != nil:
			return nil, checkBare(value.Value, key.Line)
		case value.Tag != "!!null":
			settings = append(settings, setting{prefix + key.Value, strings.TrimRight(value.Value, "\n"), key.Line})
		}
	}
	return settings, nil
}
