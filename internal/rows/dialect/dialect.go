// Package dialect is the words of as/WORDS/, which state the form of a text file of rows.
package dialect

import (
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// DateOrder says which of the day and the month comes first in a date that ends with its year.
type DateOrder byte

// The zero DateOrder is that of ISO 8601.
const (
	DayFirst DateOrder = iota + 1
	MonthFirst
)

// Escapes says how a .tsv file protects a tab or a line break in a value.
type Escapes byte

// The zero Escapes states nothing, so a value that the two would read differently may be refused.
const (
	Backslashes Escapes = iota + 1 // as PostgreSQL's COPY and data.tsv do
	Quotes                         // as CSV does
)

// Blanks says what a row is whose cells are all empty.
type Blanks byte

// The zero Blanks states nothing, and the form of the file decides.
const (
	SkipBlank Blanks = iota + 1 // it is no row, as a spreadsheet means it
	KeepBlank                   // it is a row of NULLs, as data.csv means it
)

// Dialect is what a list of words states. The zero value states nothing, and leaves each format as it is.
type Dialect struct {
	Separator    byte // 0 for the format's own
	NoHeader     bool
	CRLF         bool
	BOM          bool
	QuoteAll     bool
	DecimalComma bool
	DateOrder    DateOrder
	Charset      Charset

	// These are only for files that are loaded.
	Escapes       Escapes
	Blanks        Blanks
	IgnoreExtra   bool
	IgnoreMissing bool
}

// word is one setting of one field of a Dialect.
type word struct {
	name  string
	field func(*Dialect) any // equal for words that exclude each other
	isSet func(Dialect) bool
	set   func(*Dialect)
}

func newWord[T comparable](name string, field func(*Dialect) *T, value T) word {
	return word{
		name:  name,
		field: func(d *Dialect) any { return field(d) },
		isSet: func(d Dialect) bool { return *field(&d) == value },
		set:   func(d *Dialect) { *field(d) = value },
	}
}

func separator(d *Dialect) *byte      { return &d.Separator }
func dateOrder(d *Dialect) *DateOrder { return &d.DateOrder }
func blanks(d *Dialect) *Blanks       { return &d.Blanks }
func escapes(d *Dialect) *Escapes     { return &d.Escapes }

// words is in the order of String.
var words = []word{
	newWord("comma", separator, ','),
	newWord("semicolon", separator, ';'),
	newWord("pipe", separator, '|'),
	newWord("tab", separator, '\t'),
	newWord("noheader", func(d *Dialect) *bool { return &d.NoHeader }, true),
	newWord("crlf", func(d *Dialect) *bool { return &d.CRLF }, true),
	newWord("bom", func(d *Dialect) *bool { return &d.BOM }, true),
	newWord("quoteall", func(d *Dialect) *bool { return &d.QuoteAll }, true),
	newWord("decimalcomma", func(d *Dialect) *bool { return &d.DecimalComma }, true),
	newWord("dayfirst", dateOrder, DayFirst),
	newWord("monthfirst", dateOrder, MonthFirst),
	newWord("backslashes", escapes, Backslashes),
	newWord("quotes", escapes, Quotes),
	newWord("skipblank", blanks, SkipBlank),
	newWord("keepblank", blanks, KeepBlank),
	newWord("ignoreextra", func(d *Dialect) *bool { return &d.IgnoreExtra }, true),
	newWord("ignoremissing", func(d *Dialect) *bool { return &d.IgnoreMissing }, true),
}

// Vocabulary names the words that exist, for a message or a README.
const Vocabulary = "one of comma, semicolon, pipe and tab; noheader, crlf, bom, quoteall, decimalcomma; dayfirst or monthfirst; " +
	"and a charset by its IANA name, such as gbk, windows-1252, shift_jis or utf-16le"

// InputVocabulary names the further words for files that are loaded.
const InputVocabulary = "ignoreextra, ignoremissing, skipblank or keepblank, and for .tsv backslashes or quotes"

// Parse reads words between commas, in any order and letter case. An unknown word, or two that disagree, is EINVAL.
func Parse(text string) (Dialect, error) {
	var d Dialect
	stated := map[any]string{}
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		w, err := findWord(strings.TrimSpace(name))
		if err != nil {
			return Dialect{}, err
		}
		if earlier, ok := stated[w.field(&d)]; ok && earlier != w.name {
			return Dialect{}, invalid("%s contradicts %s", w.name, earlier)
		}
		stated[w.field(&d)] = w.name
		w.set(&d)
	}
	if d.BOM && d.Charset.BOM() == nil {
		return Dialect{}, invalid("bom contradicts %s, which has no byte order mark", d.Charset)
	}
	return d, nil
}

func findWord(name string) (word, error) {
	if i := slices.IndexFunc(words, func(w word) bool { return w.name == name }); i >= 0 {
		return words[i], nil
	}
	charset, err := findCharset(name)
	return newWord(string(charset), func(d *Dialect) *Charset { return &d.Charset }, charset), err
}

func invalid(format string, args ...any) error {
	return refusal.Errorf(syscall.EINVAL, format+"; as/ takes, joined by commas, "+Vocabulary+"; for a load also "+InputVocabulary, args...)
}

// Words returns the words that state d, in a fixed order and spelling. A charset is the last.
func (d Dialect) Words() []string {
	var names []string
	for _, w := range words {
		if w.isSet(d) {
			names = append(names, w.name)
		}
	}
	if d.Charset != "" {
		names = append(names, string(d.Charset))
	}
	return names
}

// String returns the canonical form, which Parse reads back. It is empty for the zero Dialect.
func (d Dialect) String() string { return strings.Join(d.Words(), ",") }

// CheckOutput refuses the words that are only for files that are loaded.
func (d Dialect) CheckOutput() error {
	if input := (Dialect{Escapes: d.Escapes, Blanks: d.Blanks, IgnoreExtra: d.IgnoreExtra, IgnoreMissing: d.IgnoreMissing}).Words(); input != nil {
		return invalid("%s is only for files that are loaded", input[0])
	}
	return nil
}

// Preamble returns the byte order mark that a file starts with, if any. Plain utf-16 cannot be read without one.
func (d Dialect) Preamble() []byte {
	if d.BOM || d.Charset == utf16 {
		return d.Charset.BOM()
	}
	return nil
}
