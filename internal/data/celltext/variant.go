package celltext

import (
	"bytes"
	"fmt"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

func (p *Parser) appendVariant(v *column.Vector, s *Scanner) error {
	err := p.addToVariant(s)
	value, metadata := p.variant.Finish()
	if err != nil {
		return err
	}
	v.Children[0].AppendBytes(value)
	v.Children[1].AppendBytes(metadata)
	v.AppendNested()
	return nil
}

func (p *Parser) addToVariant(s *Scanner) error {
	if p.slots++; p.slots > maxSlots {
		return errManySlots
	}
	b := &p.variant
	switch s.peek() {
	case '{':
		object := b.Begin()
		if err := s.Object(func(key []byte) error {
			b.Next(&object, string(key))
			return p.addToVariant(s)
		}); err != nil {
			return err
		}
		return b.EndObject(&object)
	case '[':
		array := b.Begin()
		if err := s.Array(func() error {
			b.Next(&array, "")
			return p.addToVariant(s)
		}); err != nil {
			return err
		}
		return b.EndArray(&array)
	case '"':
		text, err := s.Text()
		b.AddString(text)
		return err
	}
	text, err := s.literal()
	switch word := string(text); {
	case err != nil:
		return err
	case word == "null":
		b.AddNull()
	case word == "true" || word == "false":
		b.AddBool(word == "true")
	case !isDigit(text[len(text)-1]):
		var buffer [len("-infinity")]byte
		b.AddDouble(specialFloats[string(lower(buffer[:], text))])
	default:
		return p.addNumber(text)
	}
	return nil
}

// addNumber chooses as Java's parser does: an integer, else a decimal, else a double. But a decimal
// would show 1.0 as 1, so that is a double, and a number that no type holds exactly is refused.
func (p *Parser) addNumber(text []byte) error {
	var n number
	if err := n.scan(text, false); err != nil {
		return err
	}
	f, isExact := n.float(text, 64)
	preferDouble := bytes.ContainsAny(text, "eE") || bytes.HasSuffix(text, []byte(".0"))
	scale := max(-n.exponent, 0)
	switch isDecimal := scale <= maxDigits && n.rescale(column.BigIntType, maxDigits, scale) == nil; {
	case isExact && (preferDouble || !isDecimal):
		p.variant.AddDouble(f)
	case !isDecimal:
		return fmt.Errorf("a VARIANT would round the number %.60s", text)
	default:
		if high, low := n.signed(); scale == 0 && high == int64(low)>>63 {
			p.variant.AddInt(int64(low))
		} else {
			p.variant.AddDecimal(high, low, scale)
		}
	}
	return nil
}
