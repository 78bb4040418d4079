// Package settings reads what people write to configure paimonfs: catalog
// options in files and flags, and sizes. No message of it quotes a value, since
// any may be a secret.
package settings

import (
	"bytes"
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

var looksLikeProperties = regexp.MustCompile(`(?m)\A(?:\s*(?:[#!].*)?\n)*\s*[\w.-]+\s*=`)

func parseFile(data []byte, extension string) (map[string]string, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	parse := parseYAML
	if extension == ".properties" || looksLikeProperties.MatchString(text) {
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

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ")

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

func parseYAML(text string) ([]setting, error) {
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
		case value.Tag != "!!null":
			settings = append(settings, setting{prefix + key.Value, strings.TrimRight(value.Value, "\n"), key.Line})
		}
	}
	return settings, nil
}

var (
	property       = regexp.MustCompile(`^([^=:\s]*)\s*[=:]\s*(.*)$`)
	quotedValue    = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)')(?:\s*#.*)?$`)
	trailingRemark = regexp.MustCompile(`\s#`)
	escape         = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|.)`)
)

func parseProperties(text string) ([]setting, error) {
	var settings []setting
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		number, line := i+1, strings.TrimSpace(lines[i])
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		for (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 && i+1 < len(lines) {
			i++
			line = line[:len(line)-1] + strings.TrimSpace(lines[i])
		}
		match := property.FindStringSubmatch(line)
		if match == nil {
			return nil, fmt.Errorf("line %d: expected key=value", number)
		}
		value := match[2]
		if quoted := quotedValue.FindStringSubmatch(value); quoted != nil {
			value = quoted[1] + quoted[2]
		} else if trailingRemark.MatchString(value) {
			return nil, fmt.Errorf("line %d: # may start a comment or be part of the value; put the comment on its own line, or the value in quotes", number)
		} else {
			value = escape.ReplaceAllStringFunc(value, unescape)
		}
		settings = append(settings, setting{match[1], value, number})
	}
	return settings, nil
}

// unescape follows java.util.Properties, which writes "s3\://bucket".
func unescape(sequence string) string {
	if len(sequence) == 6 || strings.ContainsAny(sequence[1:], "tnrf") {
		if text, err := strconv.Unquote(`"` + sequence + `"`); err == nil {
			return text
		}
	}
	return sequence[1:]
}
