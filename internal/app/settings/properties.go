package settings

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// blanks are all that java.util.Properties takes for white space.
const blanks = " \t\f"

var (
	// property leaves out the blanks that end a line, unless they are escaped.
	property       = regexp.MustCompile(`^((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:][ \t\f]*((?:\\.|[^\\])*?)[ \t\f]*$`)
	quotedValue    = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)')(?:[\s\x{a0}]*#.*|[\s\x{a0}]*)$`)
	trailingRemark = regexp.MustCompile(`\s#`)
	// escape takes a run of \u whole, since two of them may be one character.
	escape = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4})+|\\.`)
)

// parseProperties reads what java.util.Properties does, and also values in quotes.
// github.com/magiconair/properties would turn a surrogate pair into two U+FFFD.
func parseProperties(text string) ([]setting, error) {
	var settings []setting
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		number, line := i+1, strings.TrimLeft(withPlainSpaces(propertiesLayout, lines[i]), blanks)
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		for isContinued(line) {
			line = line[:len(line)-1]
			if i+1 < len(lines) {
				i++
				line += strings.TrimLeft(lines[i], blanks)
			}
		}
		s, err := parseProperty(line, number)
		if err != nil {
			return nil, err
		}
		settings = append(settings, s)
	}
	return settings, nil
}

func isContinued(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

func parseProperty(line string, number int) (setting, error) {
	match := property.FindStringSubmatch(line)
	if match == nil {
		return setting{}, fmt.Errorf("line %d: expected key=value", number)
	}
	key, keyErr := unescape(match[1])
	value, valueErr := unescape(match[2])
	if quoted := quotedValue.FindStringSubmatch(match[2]); quoted != nil {
		value, valueErr = quoted[1]+quoted[2], nil
	} else if trailingRemark.MatchString(match[2]) {
		return setting{}, fmt.Errorf("line %d: # may start a comment or be part of the value; put the comment on its own line, or the value in quotes", number)
	} else if err := checkBare(match[2], number); err != nil {
		return setting{}, err
	}
	if err := cmp.Or(keyErr, valueErr); err != nil {
		return setting{}, fmt.Errorf("line %d: %w", number, err)
	}
	return setting{key, value, number}, nil
}

var controls = map[string]string{`\t`: "\t", `\n`: "\n", `\r`: "\r", `\f`: "\f"}

// unescape follows java.util.Properties, which writes "s3\://bucket".
func unescape(text string) (_ string, err error) {
	text = escape.ReplaceAllStringFunc(text, func(sequence string) string {
		if !strings.HasPrefix(sequence, `\u`) {
			return cmp.Or(controls[sequence], sequence[1:])
		}
		var units []uint16
		for digits := range strings.SplitSeq(sequence[2:], `\u`) {
			unit, bad := strconv.ParseUint(digits, 16, 16)
			if units = append(units, uint16(unit)); bad != nil {
				err = errors.New(`\u needs four hex digits; write a backslash as \\`)
			}
		}
		decoded := utf16.Decode(units)
		if !slices.Equal(utf16.Encode(decoded), units) {
			err = errors.New(`a \u escape is half of a surrogate pair`)
		}
		return string(decoded)
	})
	return text, err
}
