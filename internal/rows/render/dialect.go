package render

import (
	"bytes"
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/spec"
)

// CheckDialect refuses a word that a format cannot honour.
func CheckDialect(format Format, d dialect.Dialect) error {
	if err := d.CheckOutput(); err != nil {
		return err
	}
	var applicable []string
	takes := "no words"
	switch format {
	case CSV:
		return nil
	case TSV:
		applicable = []string{"tab", "noheader", "crlf", "bom", "decimalcomma", "dayfirst", "monthfirst"}
		takes = strings.Join(applicable, ", ") + " and a charset"
		d.Charset = ""
	case JSONL: // RFC 8259 allows neither another charset nor a byte order mark
		applicable = []string{"crlf", string(dialect.UTF8)}
		takes = strings.Join(applicable, " and ")
	}
	for _, word := range d.Words() {
		if !slices.Contains(applicable, word) {
			return refusal.Errorf(syscall.EINVAL, "%s does not apply to %s, which takes %s; csv takes %s", word, format, takes, dialect.Vocabulary)
		}
	}
	return nil
}

// valueText returns how a dialect spells the values of a type, without quoting. Nested values are JSON in every dialect.
func valueText(d dialect.Dialect, t *spec.DataType) cellFunc {
	switch t.Kind {
	case spec.Float, spec.Double, spec.Decimal:
		if d.DecimalComma {
			return appendWithDecimalComma
		}
	case spec.Date, spec.Timestamp, spec.TimestampLTZ:
		if d.DateOrder != 0 {
			return func(dst []byte, v *column.Vector, i int) []byte {
				start := len(dst)
				dst = column.AppendText(dst, v, i)
				reorderDate(dst[start:], d.DateOrder)
				return dst
			}
		}
	}
	return column.AppendText
}

func appendWithDecimalComma(dst []byte, v *column.Vector, i int) []byte {
	start := len(dst)
	dst = column.AppendText(dst, v, i)
	if point := bytes.IndexByte(dst[start:], '.'); point >= 0 {
		dst[start+point] = ','
	}
	return dst
}

// reorderDate turns 2026-01-31T10:00:00 into 31/01/2026 10:00:00 or 01/31/2026 10:00:00, in place.
func reorderDate(text []byte, order dialect.DateOrder) {
	if t := bytes.IndexByte(text, 'T'); t >= 0 {
		text[t], text = ' ', text[:t]
	}
	year := len(text) - len("-01-31") // it may have a sign, and more than four digits
	first, second := [2]byte(text[year+1:]), [2]byte(text[year+4:])
	if order == dialect.DayFirst {
		first, second = second, first
	}
	copy(text[len(text)-year:], text[:year])
	copy(text, []byte{first[0], first[1], '/', second[0], second[1], '/'})
}
