package celltext

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	// ErrNullKey is a NULL among the keys of a MAP or the elements of a MULTISET.
	ErrNullKey = errors.New("a key is NULL, which a data file cannot hold")

	errManySlots = fmt.Errorf("%w of %d nested values in a row", ErrLimit, maxSlots)
)

// appendDocument adds a nested value whose JSON is all of text. There, null is a value of a VARIANT.
func (p *Parser) appendDocument(v *column.Vector, text []byte) (err error) {
	if len(text) > MaxBytes {
		return errTooLong
	}
	p.json.Reset(text)
	if v.Type.Kind == spec.Variant {
		err = p.appendVariant(v, &p.json)
	} else {
		err = p.appendValue(v, &p.json, Style{})
	}
	if err != nil {
		return err
	}
	return p.json.End()
}

// AppendJSON adds the value that is next in s. A string may hold the text of any type,
// and a text column takes any value as its JSON.
func (p *Parser) AppendJSON(v *column.Vector, s *Scanner) error {
	start := s.at
	if err := p.appendValue(v, s, p.Style); err != nil {
		return err
	} else if s.at-start > MaxBytes {
		return errTooLong
	}
	return nil
}

// TakeSlots returns the places in vectors that nested values have taken since the last call, which
// their text does not bound. Call it between rows, since the limit is on that count.
func (p *Parser) TakeSlots() (slots int) {
	slots, p.slots = p.slots, 0
	return slots
}

// Slots returns how many vectors a value of the type has a place in.
func Slots(t *spec.DataType) int {
	n := 1
	for _, f := range t.Fields {
		n += Slots(f.Type)
	}
	return n
}

func (p *Parser) appendValue(v *column.Vector, s *Scanner, style Style) error {
	if p.slots += Slots(v.Type); p.slots > maxSlots {
		return errManySlots
	}
	first, kind := s.peek(), v.Type.Kind
	nested := v.Layout == column.List || v.Layout == column.Struct
	switch {
	case first == 'n':
		if _, err := s.literal(); err != nil {
			return err
		}
		return AppendNull(v)
	case v.Layout == column.List && v.Children[len(v.Children)-1].Type.Kind == spec.Blob:
		return errBlob
	case kind == spec.Variant:
		return p.appendVariant(v, s)
	case first == '"':
		text, err := s.Text()
		if err != nil {
			return err
		} else if nested {
			return p.appendQuoted(v, text)
		}
		return p.appendAtom(v, text, style)
	case kind == spec.Array || kind == spec.Vector:
		return p.appendArray(v, s)
	case kind == spec.Map || kind == spec.Multiset:
		return p.appendMap(v, s)
	case kind == spec.Row:
		return p.appendRow(v, s)
	}
	text, err := s.Raw()
	switch {
	case err != nil:
		return err
	case kind == spec.Date || kind == spec.Time || v.Layout == column.Instant:
		return errors.New("a date or time must be a JSON string, such as \"2026-01-31T23:59:00\": a number does not say its unit")
	case kind == spec.Binary || kind == spec.VarBinary:
		return errors.New("bytes must be a JSON string in base64")
	}
	return p.AppendPlain(v, text)
}

// appendQuoted adds a nested value whose JSON is the text of a string.
func (p *Parser) appendQuoted(v *column.Vector, text []byte) error {
	var s Scanner
	if s.Reset(text); s.peek() == '"' && v.Type.Kind != spec.Variant {
		return s.expected("an array or object")
	}
	if err := p.appendValue(v, &s, Style{}); err != nil {
		return err
	}
	return s.End()
}

func (p *Parser) appendArray(v *column.Vector, s *Scanner) error {
	elements := v.Children[0]
	start := elements.Len
	err := s.Array(func() error {
		index := elements.Len - start
		if err := p.appendValue(elements, s, Style{}); err != nil {
			return fmt.Errorf("element %d: %w", index, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return EndList(v)
}

func (p *Parser) appendMap(v *column.Vector, s *Scanner) error {
	keys, values := v.Children[0], v.Children[1]
	err := s.Object(func(key []byte) (err error) {
		p.slots++
		switch {
		case string(key) == "null" && !HoldsEmpty(keys.Type):
			return ErrNullKey
		case keys.Layout == column.List || keys.Layout == column.Struct:
			err = p.appendQuoted(keys, key)
		default:
			err = p.appendAtom(keys, key, Style{})
		}
		if err != nil {
			return fmt.Errorf("key %.60q: %w", key, err)
		}
		if err := p.appendValue(values, s, Style{}); err != nil {
			return fmt.Errorf("value of %.60q: %w", column.AppendText(nil, keys, keys.Len-1), err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return EndList(v)
}

// CountElements adds to the slots those of a list of the type that the caller is about to fill.
func (p *Parser) CountElements(t *spec.DataType, count int) error {
	if p.slots += count * Slots(cmp.Or(t.Element, t.Value)); p.slots > maxSlots {
		return errManySlots
	}
	return nil
}

// EndList is AppendNested for a List vector, if the type allows what has been appended to its children.
func EndList(v *column.Vector) error {
	first := v.Children[0]
	from, to := v.Offsets[v.Len], first.Len
	switch v.Type.Kind {
	case spec.Vector:
		if to-from != v.Type.Length {
			return fmt.Errorf("it has %d elements, and the VECTOR has %d", to-from, v.Type.Length)
		}
		if first.Nulls != nil && slices.Contains(first.Nulls[from:to], true) {
			return errors.New("an element of a VECTOR cannot be NULL")
		}
	case spec.Map, spec.Multiset:
		for i := from; i < to; i++ {
			if first.IsNull(i) {
				return ErrNullKey
			} else if v.Type.Kind == spec.Multiset && v.Children[1].Ints[i] < 1 {
				return errors.New("each count of a MULTISET must be at least 1")
			}
		}
		if err := checkKeys(first, from, to); err != nil {
			return err
		}
	}
	v.AppendNested()
	return nil
}

func checkKeys(keys *column.Vector, from, to int) error {
	if to-from < 2 {
		return nil
	}
	var text []byte
	sorted := make([][]byte, 0, to-from)
	for i := from; i < to; i++ {
		start := len(text)
		text = column.AppendText(text, keys, i)
		sorted = append(sorted, text[start:])
	}
	slices.SortFunc(sorted, bytes.Compare)
	for i, key := range sorted[1:] {
		if bytes.Equal(key, sorted[i]) {
			return fmt.Errorf("it has the key %.60q twice", key)
		}
	}
	return nil
}

func (p *Parser) appendRow(v *column.Vector, s *Scanner) error {
	fields, next := v.Type.Fields, 0
	err := s.Object(func(key []byte) error {
		if next >= len(fields) || fields[next].Name != string(key) {
			next = FindMember(fields, string(key))
		}
		at := next
		switch next++; {
		case at < 0 && p.IgnoreExtra:
			return s.skip()
		case at < 0:
			return ErrExtraMember(string(key))
		case v.Children[at].Len > v.Len:
			return fmt.Errorf("it has the member %q twice", fields[at].Name)
		}
		if err := p.appendValue(v.Children[at], s, Style{}); err != nil {
			return fmt.Errorf("member %q: %w", fields[at].Name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return EndRow(v)
}

// FindMember returns the member of a ROW that has this name, or else the only one that has it in another letter case, or -1.
func FindMember(fields []spec.Field, name string) int {
	if at := slices.IndexFunc(fields, func(f spec.Field) bool { return f.Name == name }); at >= 0 {
		return at
	}
	similar := func(f spec.Field) bool { return strings.EqualFold(f.Name, name) }
	at := slices.IndexFunc(fields, similar)
	if at < 0 || slices.ContainsFunc(fields[at+1:], similar) {
		return -1
	}
	return at
}

// ErrExtraMember is the error for a member that a ROW does not have.
func ErrExtraMember(name string) error {
	return fmt.Errorf("the ROW has no member %.60q; take it out, or load with as/ignoreextra", name)
}

// EndRow is AppendNested for a ROW. The members that have been given no value become NULL.
func EndRow(v *column.Vector) error {
	for i, member := range v.Children {
		if member.Len == v.Len && AppendNull(member) != nil {
			return fmt.Errorf("it lacks the member %q, which is NOT NULL", v.Type.Fields[i].Name)
		}
	}
	v.AppendNested()
	return nil
}
