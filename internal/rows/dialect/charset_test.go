package dialect

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEachCharacterComesBackOrIsRefused(t *testing.T) {
	for _, c := range []Charset{
		"us-ascii", "windows-1252", "ibm037", "gbk", "gb18030", "big5", "shift_jis", "euc-jp", "iso-2022-jp", "euc-kr", "utf-16le", "utf-16",
	} {
		var text strings.Builder
		var joined []byte
		for r := range rune(0x10400) {
			if !utf8.ValidRune(r) {
				continue
			}
			if longer, err := c.Append(joined, []byte(string(r))); err == nil {
				joined = longer
				text.WriteRune(r)
			}
		}
		got, err := c.encoding().NewDecoder().Bytes(joined)
		if err != nil || string(got) != text.String() || text.Len() < 127 {
			t.Errorf("%s: of %d bytes, the first %d come back (%v)", c, text.Len(), c.sameUpTo(joined, []byte(text.String())), err)
		}
	}
}

func TestAMissingCharacterIsNamed(t *testing.T) {
	for c, want := range map[Charset]string{"us-ascii": "U+65E5 '日'", "gbk": "U+E000", "gb18030": "U+E000", "iso-2022-jp": "U+001B"} {
		text := "a日\x1b(Bb"
		if c != iso2022JP {
			text += "\uE000"
		}
		if _, err := c.Append([]byte("before"), []byte(text)); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", c, err, want)
		}
	}
}
