package render

import (
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// inDialect formats each row apart, as parts are.
func inDialect(t *testing.T, format Format, words string, fields []spec.Field, batch *column.Batch) (string, error) {
	t.Helper()
	d, err := dialect.Parse(words)
	must.Succeed(t, err)
	f, err := newLineFormat(format, d, fields)
	if err != nil {
		return "", err
	}
	text := f.header
	for i := 0; i < batch.Len && err == nil; i++ {
		text, err = f.appendRows(text, batch.Slice(i, i+1))
	}
	return string(text), err
}

func TestDialects(t *testing.T) {
	fields := columntest.Fields("s;t STRING", "x DOUBLE", "d DATE", "at TIMESTAMP(1)")
	batch := columntest.Batch(t, fields, []string{"a,b.c", "1.5", "2026-01-31", "2026-02-03T04:05:06.7"}, []string{"", columntest.Null, "+10000-03-04", columntest.Null})
	for _, c := range []struct {
		format      Format
		words, want string
	}{
		{CSV, "semicolon,decimalcomma,dayfirst", "\"s;t\";x;d;at\na,b.c;1,5;31/01/2026;03/02/2026 04:05:06.7\n\"\";;04/03/+10000;\n"},
		{CSV, "decimalcomma,monthfirst,noheader", "\"a,b.c\",\"1,5\",01/31/2026,02/03/2026 04:05:06.7\n\"\",,03/04/+10000,\n"},
		{CSV, "pipe,quoteall,crlf,bom", "\uFEFF\"s;t\"|\"x\"|\"d\"|\"at\"\r\n\"a,b.c\"|\"1.5\"|\"2026-01-31\"|\"2026-02-03T04:05:06.7\"\r\n\"\"||\"+10000-03-04\"|\r\n"},
		{TSV, "tab,noheader,decimalcomma,dayfirst,crlf", "a,b.c\t1,5\t31/01/2026\t03/02/2026 04:05:06.7\r\n\t\\N\t04/03/+10000\t\\N\r\n"},
		{JSONL, "crlf,utf-8", `{"s;t":"a,b.c","x":1.5,"d":"2026-01-31","at":"2026-02-03T04:05:06.7"}` + "\r\n" + `{"s;t":"","x":null,"d":"+10000-03-04","at":null}` + "\r\n"},
	} {
		if got, err := inDialect(t, c.format, c.words, fields, batch); err != nil || got != c.want {
			t.Errorf("%s as %s: got %q, %v\nwant %q", c.format, c.words, got, err, c.want)
		}
	}
}

func TestRowsInACharsetCanBeJoined(t *testing.T) {
	fields := columntest.Fields("日 STRING")
	batch := columntest.Batch(t, fields, []string{"本"}, []string{"a"})
	for words, want := range map[string]string{
		"gbk":                   "\xc8\xd5\n\xb1\xbe\na\n",
		"utf-16":                "\xfe\xff\x65\xe5\x00\n\x67\x2c\x00\n\x00a\x00\n",
		"utf-16le,bom,noheader": "\xff\xfe\x2c\x67\n\x00a\x00\n\x00",
		"iso-2022-jp":           "\x1b$BF|\x1b(B\n\x1b$BK\\\x1b(B\na\n",
	} {
		if got, err := inDialect(t, CSV, words, fields, batch); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", words, got, err, want)
		}
	}
}

func TestACharacterThatTheCharsetLacksNamesItsColumn(t *testing.T) {
	fields := columntest.Fields("né STRING", "city STRING")
	batch := columntest.Batch(t, fields, []string{"é", columntest.Null}, []string{"e", "Łódź"})
	_, err := inDialect(t, CSV, "windows-1252", fields, batch)
	wantErrno(t, err, syscall.EILSEQ, `column "city"`, "windows-1252", "U+0141")
	_, err = inDialect(t, TSV, "us-ascii", fields, batch)
	wantErrno(t, err, syscall.EILSEQ, "the header", `column "né"`, "U+00E9")
}

func TestNoWordIsDroppedInSilence(t *testing.T) {
	fields := columntest.Fields("x DOUBLE", "d DATE", "s STRING")
	batch := columntest.Batch(t, fields, []string{"1.5", "2026-01-31", "é"})
	alreadySo := map[Format]string{CSV: "comma", TSV: "tab"}
	for _, word := range []string{
		"comma", "semicolon", "pipe", "tab", "noheader", "crlf", "bom", "quoteall", "decimalcomma", "dayfirst", "monthfirst", "ignoreextra", "ignoremissing", "gbk",
	} {
		d, _ := dialect.Parse(word)
		wantErrno(t, CheckDialect(Parquet, d), syscall.EINVAL, word)
		wantErrno(t, CheckDialect(XLSX, d), syscall.EINVAL, word)
		for _, format := range []Format{CSV, TSV, JSONL} {
			plain, _ := inDialect(t, format, "utf-8", fields, batch)
			if got, err := inDialect(t, format, word, fields, batch); err != nil {
				wantErrno(t, err, syscall.EINVAL, word, dialect.Vocabulary)
			} else if (got == plain) != (alreadySo[format] == word) {
				t.Errorf("%s as %s is %q", format, word, got)
			}
		}
	}
}
