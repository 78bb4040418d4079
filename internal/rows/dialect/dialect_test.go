package dialect

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

func TestWordsHaveOneCanonicalForm(t *testing.T) {
	for text, want := range map[string]string{
		"GBK, crlf,Semicolon":          "semicolon,crlf,gbk",
		"latin1,ISO-8859-1":            "iso-8859-1",
		"crlf,crlf":                    "crlf",
		"MS_Kanji":                     "shift_jis",
		"utf-16le,bom,tab":             "tab,bom,utf-16le",
		"bom,gb18030":                  "bom,gb18030",
		"ignoremissing,monthfirst,bom": "bom,monthfirst,ignoremissing",
	} {
		if d, err := Parse(text); err != nil || d.String() != want {
			t.Errorf("%s: got %q, %v; want %q", text, d, err, want)
		}
	}
}

func TestBadWordsAreRefusedWithTheWordsThatExist(t *testing.T) {
	for text, want := range map[string]string{
		"semicolons":          `"semicolons" is not a word`,
		"crlf,":               `"" is not a word`,
		"100%s":               `"100%s" is not a word`,
		"comma,pipe":          "pipe contradicts comma",
		"dayfirst,monthfirst": "monthfirst contradicts dayfirst",
		"gbk,utf-8":           "utf-8 contradicts gbk",
		"bom,windows-1252":    "bom contradicts windows-1252",
		"cp1252":              "(try windows-1252)",
		"gb2312":              `the charset "gb2312" is not supported (try gbk)`,
		"hz-gb-2312":          `the charset "hz-gb-2312" is not supported;`,
		"utf-7":               `the charset "utf-7" is not supported;`,
	} {
		_, err := Parse(text)
		refused, ok := errors.AsType[*refusal.Error](err)
		if !ok || refused.Errno != syscall.EINVAL || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), Vocabulary) {
			t.Errorf("%s: got %v, want EINVAL with %s", text, err, want)
		}
	}
}

func TestEachWordIsForOutputOrRefused(t *testing.T) {
	for _, w := range words {
		d, err := Parse(w.name)
		if err != nil || (d.CheckOutput() == nil) != strings.Contains(Vocabulary, w.name) {
			t.Errorf("%s: %v, %v", w.name, err, d.CheckOutput())
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"semicolon,bom,crlf", "ISO_8859-2:1987,dayfirst", "utf-16,bom", "csASCII", ",", "IBM037"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := Parse(text); err == nil {
			if again, err := Parse(d.String()); err != nil || again != d {
				t.Errorf("%q is %q, which reads back as %q, %v", text, d, again, err)
			}
		}
	})
}
