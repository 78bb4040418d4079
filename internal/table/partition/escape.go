package partition

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

func needsEscape(c rune) bool {
	return c < ' ' || c == 0x7f || strings.ContainsRune(`"#%'*/:=?\{}[]^`, c)
}

// Escape makes a key or value fit for a directory name, as Hive and Java's
// PartitionPathUtils do.
func Escape(s string) string {
	if !strings.ContainsFunc(s, needsEscape) {
		return s
	}
	var out []byte
	for _, c := range []byte(s) {
		if needsEscape(rune(c)) {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// Unescape undoes Escape. A '%' without two hex digits stays.
func Unescape(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	var out []byte
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '%' && i+2 < len(s) {
			if code, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		out = append(out, c)
	}
	return string(out)
}

// isPythonSpace is Python's str.isspace.
func isPythonSpace(c rune) bool { return unicode.IsSpace(c) || c >= 0x1c && c <= 0x1f }

// isJavaSpace is Java's Character.isWhitespace, which leaves out the no-break spaces.
func isJavaSpace(c rune) bool {
	return isPythonSpace(c) && c != 0x85 && c != 0xa0 && c != 0x2007 && c != 0x202f
}
