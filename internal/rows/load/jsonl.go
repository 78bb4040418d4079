package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	errNotObject = errors.New("it is not a JSON object; JSONL has one whole object on each line, as jq -c '.[]' makes of an array")
	errAbsentKey = errors.New("other lines have this key, and without it the stored value would be blanked; add it, or load with as/ignoremissing")
)

// jsonLines is what the keys of a JSONL file say about its records.
type jsonLines struct {
	*names
	columns  []spec.Field
	targets  []int            // for each column of the table, its position in columns, or ignored
	defaults []*column.Vector // of those that are NOT NULL; the writer fills the others
}

func openJSONLines(ctx context.Context, in *input) (decoder, error) {
	j := &jsonLines{names: newNames(&in.Options), targets: slices.Repeat([]int{ignored}, len(in.Fields))}
	err := eachMember(ctx, in, func(key, _ []byte) error {
		at, fault := j.findKey(key)
		if fault != nil {
			return fault
		} else if at >= 0 && j.targets[at] == ignored {
			j.targets[at] = len(j.columns)
			if j.columns = append(j.columns, in.Fields[at]); len(j.columns) == len(in.Fields) {
				return io.EOF
			}
		}
		return nil
	})
	// An unfinished line is found again, after any fault of the whole ones.
	if err != nil && (len(j.columns) == 0 || !errors.Is(err, ErrUnfinished)) {
		return nil, err
	} else if len(j.columns) == 0 {
		return nil, faultf(0, "no object has a key that names a column of the table, which has %s", j.list())
	}
	j.defaults = make([]*column.Vector, len(j.columns))
	for i, f := range j.columns {
		if f.Type.NotNull && f.DefaultValue != nil {
			j.defaults[i], _ = rowedit.DefaultValue(f, in.Zone) // without one, an absent key is refused
		}
	}
	t, err := openText(in)
	if err != nil {
		return nil, err
	}
	return &chunkDecoder{input: in, text: t, columns: j.columns, lastEnd: lastLineEnd, newParser: j.newParser, firstLine: 1}, nil
}

// eachMember gives visit the key and the JSON of each member of each line, until it returns io.EOF.
func eachMember(ctx context.Context, in *input, visit func(key, value []byte) error) error {
	t, err := openText(in)
	if err != nil {
		return err
	}
	var scanner celltext.Scanner
	var key []byte
	hasObjects, isDone := false, false
	parse := func(_ *builder, text []byte) (int, *Error) {
		end := lineEnd(text)
		if isDone {
			return len(text), nil
		}
		isObject, fault := parseObject(&scanner, text[:end], func(name []byte) error {
			key = append(key[:0], name...)
			value, err := scanner.Raw()
			if err == nil && !isDone {
				if err = visit(key, value); errors.Is(err, io.EOF) {
					isDone, err = true, nil
				}
			}
			return err
		})
		hasObjects = hasObjects || isObject
		return end, fault
	}
	d := &chunkDecoder{input: in, text: t, lastEnd: lastLineEnd, newParser: func() recordParser { return parse }, firstLine: 1, inOrder: true}
	defer d.close()
	for err == nil && !isDone {
		if err = ctx.Err(); err == nil {
			_, err = d.next(ctx)
		}
	}
	if err != io.EOF { //nolint:errorlint // the contract of next
		return err
	} else if !hasObjects {
		return &Error{Cause: errEmpty}
	}
	return nil
}

// parseObject calls member for each key of a line, unless the line is blank.
func parseObject(s *celltext.Scanner, line []byte, member func(key []byte) error) (isObject bool, _ *Error) {
	trimmed := celltext.TrimSpace(line)
	if len(trimmed) == 0 {
		return false, nil
	} else if trimmed[0] != '{' || len(trimmed) == 1 {
		return false, badValue("", line, errNotObject)
	}
	s.Reset(line)
	err := s.Object(member)
	if err == nil {
		err = s.End()
	}
	if err == nil {
		return true, nil
	} else if fault, ok := errors.AsType[*Error](err); ok {
		return false, fault
	}
	return false, badValue("", line, err)
}

func (j *jsonLines) findKey(key []byte) (int, *Error) {
	if at, found := j.exact[string(key)]; found {
		return at, nil
	}
	return j.find(string(key))
}

// jsonParser is the state of one goroutine.
type jsonParser struct {
	*jsonLines
	scanner celltext.Scanner
	builder *builder
	next    int // the column whose key most likely comes next
	members int
}

func (j *jsonLines) newParser() recordParser { return (&jsonParser{jsonLines: j}).parse }

func (p *jsonParser) parse(b *builder, text []byte) (int, *Error) {
	end := lineEnd(text)
	p.builder, p.next, p.members = b, 0, 0
	if isObject, fault := parseObject(&p.scanner, text[:end], p.member); !isObject {
		return end, fault
	}
	for i := 0; p.members < len(p.columns); i++ {
		if v := b.Columns[i]; v.Len == b.Len {
			if err := p.appendAbsent(v, p.defaults[i]); err != nil {
				return end, &Error{Column: p.columns[i].Name, Cause: err}
			}
			p.members++
		}
	}
	b.Len++
	return end, nil
}

func (p *jsonParser) member(key []byte) error {
	target := p.next
	if target == len(p.columns) || p.columns[target].Name != string(key) {
		at, fault := p.findKey(key)
		if fault != nil {
			return fault
		} else if at == ignored || p.targets[at] == ignored { // the latter only in an unfinished line
			_, err := p.scanner.Raw()
			return err
		}
		target = p.targets[at]
	}
	v, name := p.builder.Columns[target], p.columns[target].Name
	if v.Len > p.builder.Len {
		return &Error{Column: name, Cause: errors.New("the object has it twice")}
	}
	p.next, p.members = target+1, p.members+1
	rest := p.scanner.Rest()
	err := p.builder.parser.AppendJSON(v, &p.scanner)
	if err == nil {
		return nil
	}
	p.scanner.Reset(rest)
	if value, malformed := p.scanner.Raw(); malformed == nil {
		rest = bytes.TrimSuffix(bytes.TrimPrefix(value, []byte(`"`)), []byte(`"`))
	}
	return badValue(name, rest, err)
}

func (p *jsonParser) appendAbsent(v, fallback *column.Vector) error {
	switch {
	case p.Upsert && !p.Dialect.IgnoreMissing:
		return errAbsentKey
	case fallback != nil:
		v.AppendFrom(fallback, 0)
	case v.Type.NotNull:
		return fmt.Errorf("the object lacks this key: %w", celltext.ErrNull)
	default:
		v.AppendNull()
	}
	return nil
}
