package infer

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/rows/load"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	// Objects with more keys, or deeper, are documents rather than records, and stay VARIANT.
	maxMembers = 256
	maxDepth   = 16

	maxColumns = 32768 // with their members
)

var (
	errManyKeys = fmt.Errorf("%w of %d columns", celltext.ErrLimit, maxColumns)
	errNoKeys   = errors.New("no object has a key")
)

// shape is what the JSON values in one place have shown so far.
type shape struct {
	scalars
	hasBoolean, hasNumber, hasString bool
	isIrregular                      bool

	element *shape // nil if none was an array
	names   []string
	members map[string]*shape // nil if none was an object
}

// jsonWalker adds values to shapes.
type jsonWalker struct {
	top, nested *judge // the dialect does not apply inside a nested value
	scanner     celltext.Scanner
	shapes      int
}

func (f *file) fromJSON(ctx context.Context) ([]spec.Field, error) {
	w := &jsonWalker{top: newJudge(f.dialect), nested: newJudge(dialect.Dialect{})}
	root := &shape{members: map[string]*shape{}}
	if err := load.Members(ctx, f.src, f.size, f.format, f.dialect, func(key, value []byte) error {
		if len(key) == 0 {
			return nil // which is no name for a column, as the load will say
		}
		member := w.member(root, key)
		if len(root.names) > maxColumns {
			return errManyKeys
		}
		w.scanner.Reset(value)
		return w.add(member, 0)
	}); err != nil {
		return nil, err
	} else if len(root.names) == 0 {
		return nil, &refusal.Error{Errno: syscall.EINVAL, Cause: &load.Error{Cause: errNoKeys}}
	}
	return root.fields(), nil
}

func (w *jsonWalker) member(s *shape, key []byte) *shape {
	member := s.members[string(key)]
	if member == nil {
		member, w.shapes = &shape{}, w.shapes+1
		s.members[string(key)], s.names = member, append(s.names, string(key))
	}
	return member
}

// add takes the next value of the scanner.
func (w *jsonWalker) add(s *shape, depth int) error {
	judge, first := w.nested, w.scanner.Rest()[0]
	if depth == 0 {
		judge = w.top
	}
	if (first == '{' || first == '[') && depth == maxDepth {
		s.isIrregular = true
	}
	switch {
	case s.isIrregular:
	case first == '[':
		if s.element == nil {
			s.element = &shape{}
		}
		return w.scanner.Array(func() error { return w.add(s.element, depth+1) })
	case first == '{':
		return w.addObject(s, depth)
	case first == '"':
		text, err := w.scanner.Text()
		switch string(text) {
		case "NaN", "Infinity", "-Infinity": // as data.jsonl has them
			s.ruledOut |= allCandidates &^ (1 << double)
		default:
			s.hasString, s.ruledOut = true, s.ruledOut|1<<double
			judge.addString(&s.scalars, celltext.TrimSpace(text))
		}
		return err
	}
	text, err := w.scanner.Raw()
	switch {
	case s.isIrregular || first == 'n':
	case first == 't' || first == 'f':
		s.hasBoolean = true
		s.keep(1 << boolean)
	default:
		if s.hasNumber = true; !judge.addNumber(&s.scalars, text, '.') {
			s.keep(1 << double) // Python's bare NaN
		}
	}
	return err
}

func (w *jsonWalker) addObject(s *shape, depth int) error {
	if s.members == nil {
		s.members = map[string]*shape{}
	}
	return w.scanner.Object(func(key []byte) error {
		if s.members[string(key)] == nil && (len(key) == 0 || len(s.names) == maxMembers || w.shapes >= maxColumns) {
			s.isIrregular = true
			return w.add(s, depth)
		}
		return w.add(w.member(s, key), depth+1)
	})
}

func (s *shape) fields() []spec.Field {
	fields := make([]spec.Field, len(s.names))
	for i, name := range s.names {
		fields[i] = spec.Field{Name: name, Type: s.members[name].dataType()}
	}
	return fields
}

// dataType is VARIANT for values of several kinds, since a STRING would make 1 and "1" the same.
func (s *shape) dataType() *spec.DataType {
	kinds, hasNaN := 0, s.ruledOut != 0 && !s.hasNumber && !s.hasString && !s.hasBoolean
	for _, has := range []bool{s.hasBoolean, s.hasNumber, s.hasString || hasNaN, s.element != nil, s.members != nil} {
		if has {
			kinds++
		}
	}
	switch {
	case kinds > 1 || s.isIrregular || s.members != nil && len(s.names) == 0:
		return &spec.DataType{Kind: spec.Variant}
	case s.element != nil:
		return &spec.DataType{Kind: spec.Array, Element: s.element.dataType()}
	case s.members != nil:
		return &spec.DataType{Kind: spec.Row, Fields: s.fields()}
	default:
		return s.scalars.dataType()
	}
}
