package text

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paimonfs/paimonfs/internal/data/cast"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// OpenJSON reads fields by name, also inside a ROW. One that a line lacks is NULL.
func OpenJSON(name string, source io.ReaderAt, size int64, fields []spec.Field, options Options) (column.Reader, error) {
	lineEnd, lineEndErr := options.nonEmpty("\n", "json.line-delimiter")
	lenient, lenientErr := options.flag("json.ignore-parse-errors")
	if err := cmp.Or(lineEndErr, lenientErr); err != nil {
		return nil, err
	}
	p := &jsonParser{options: options, lenient: lenient}
	var err error
	if p.appendMembers, err = p.members(fields); err != nil {
		return nil, fmt.Errorf("json: %w", err)
	}
	r, err := newReader("json", name, source, size, lineEnd, p, fields)
	if err != nil {
		return nil, err
	}
	return r, nil
}

type jsonParser struct {
	options Options
	lenient bool // a malformed value is NULL, and a malformed line is not a row

	appendMembers func(out []*column.Vector, object gjson.Result) error
}

// A converter appends one value. After an error, out is of no more use.
type converter func(out *column.Vector, value gjson.Result) error

func (p *jsonParser) appendRow(out []*column.Vector, line string) (bool, error) {
	row, err := p.parseLine(line)
	if err == nil && row.Type != gjson.Null && !row.IsObject() {
		err = errNotObject
	}
	if err != nil && !p.lenient {
		return false, fmt.Errorf("%w; each line must be one JSON object, unless the table has json.ignore-parse-errors=true", err)
	}
	if err != nil || row.Type == gjson.Null {
		return false, nil
	}
	return true, p.appendMembers(out, row)
}

// parseLine returns a line's first value. Java ignores what follows that.
func (p *jsonParser) parseLine(line string) (gjson.Result, error) {
	if json.Valid([]byte(line)) {
		return gjson.Parse(line), nil
	}
	if isBlank(line) {
		return gjson.Result{}, errors.New("it is blank")
	}
	var first json.RawMessage
	decoder := json.NewDecoder(strings.NewReader(line))
	if decoder.Decode(&first) != nil {
		return gjson.Result{}, errors.New("it is not JSON")
	}
	if !p.lenient && strings.Contains(line[decoder.InputOffset():], "{") {
		return gjson.Result{}, errors.New("a second object follows the first")
	}
	return gjson.ParseBytes(first), nil
}

// members converts an object to the columns of a row. Of two members with one name, the later counts.
func (p *jsonParser) members(fields []spec.Field) (func([]*column.Vector, gjson.Result) error, error) {
	converters, slots := make([]converter, len(fields)), make(map[string]int, len(fields))
	slotOf, found := make([]int, len(fields)), make([]gjson.Result, len(fields))
	for i, f := range fields {
		var err error
		if converters[i], err = p.converter(f.Type); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		if _, repeated := slots[f.Name]; !repeated {
			slots[f.Name] = i
		}
		slotOf[i] = slots[f.Name]
	}
	return func(out []*column.Vector, object gjson.Result) error {
		defer clear(found)
		for name, value := range object.ForEach {
			if slot, wanted := slots[name.Str]; wanted {
				found[slot] = value
			}
		}
		for i, convert := range converters {
			if err := convert(out[i], found[slotOf[i]]); err != nil {
				return fmt.Errorf("column %q: %w", fields[i].Name, err)
			}
		}
		return nil
	}, nil
}

func (p *jsonParser) converter(t *spec.DataType) (converter, error) {
	build := p.atomic
	switch t.Kind {
	case spec.Row:
		build = p.row
	case spec.Array, spec.Vector:
		build = p.array
	case spec.Map:
		build = p.dictionary
	}
	convert, err := build(t)
	return func(out *column.Vector, value gjson.Result) error {
		if value.Type == gjson.Null {
			out.AppendNull()
			return nil
		}
		// Under lenient nothing inside a value fails, so a failure has appended nothing.
		err := convert(out, value)
		if err != nil && p.lenient {
			out.AppendNull()
			return nil
		}
		return err
	}, err
}

func (p *jsonParser) atomic(t *spec.DataType) (converter, error) {
	parse, err := newParser(t, p.options.Zone)
	return func(out *column.Vector, value gjson.Result) error {
		if err := parse(out, asText(value)); err != nil {
			return fmt.Errorf("it is not a value of type %s: %w", t, err)
		}
		return nil
	}, err
}

// asText is Jackson's. A number with a fraction or an exponent goes through a double, and a container has no text.
func asText(value gjson.Result) string {
	switch {
	case value.Type == gjson.String:
		return value.Str
	case value.Type == gjson.JSON:
		return ""
	case value.Raw == "-0":
		return "0"
	case value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE"):
		f, _ := strconv.ParseFloat(value.Raw, 64) // out of range is an infinity
		return cast.DoubleText(f)
	}
	return value.Raw
}

var errNotObject = errors.New("it is not an object")

func (p *jsonParser) row(t *spec.DataType) (converter, error) {
	appendMembers, err := p.members(t.Fields)
	return func(out *column.Vector, value gjson.Result) error {
		if !value.IsObject() {
			return errNotObject
		}
		err := appendMembers(out.Children, value)
		out.AppendNested()
		return err
	}, err
}

func (p *jsonParser) array(t *spec.DataType) (converter, error) {
	convert, err := p.converter(t.Element)
	return func(out *column.Vector, value gjson.Result) error {
		if !value.IsArray() {
			return errors.New("it is not an array")
		}
		if t.Kind == spec.Vector && !isVector(value, t.Length) {
			return fmt.Errorf("it is not an array of %d values", t.Length)
		}
		for _, element := range value.ForEach {
			if err := convert(out.Children[0], element); err != nil {
				return err
			}
		}
		out.AppendNested()
		return nil
	}, err
}

func isVector(array gjson.Result, length int) bool {
	for _, element := range array.ForEach {
		if length--; element.Type == gjson.Null {
			return false
		}
	}
	return length == 0
}

// dictionary converts an object to a MAP. A key that comes again keeps its place and takes the later value.
func (p *jsonParser) dictionary(t *spec.DataType) (converter, error) {
	parseKey, keyErr := newParser(t.Key, p.options.Zone)
	convert, valueErr := p.converter(t.Value)
	return func(out *column.Vector, object gjson.Result) error {
		if !object.IsObject() {
			return errNotObject
		}
		var values []gjson.Result
		keys, places := column.New(t.Key, 0), map[string]int{}
		for name, value := range object.ForEach {
			err := parseKey(keys, name.Str)
			if err != nil && !p.lenient {
				return fmt.Errorf("a key is not a value of type %s: %w", t.Key, err)
			}
			if err != nil || keys.IsNull(keys.Len-1) {
				continue
			}
			key := string(column.AppendText(nil, keys, keys.Len-1))
			if place, repeated := places[key]; repeated {
				values[place] = value
				continue
			}
			places[key], values = len(values), append(values, value)
			out.Children[0].AppendFrom(keys, keys.Len-1)
		}
		for _, value := range values {
			if err := convert(out.Children[1], value); err != nil {
				return err
			}
		}
		out.AppendNested()
		return nil
	}, cmp.Or(keyErr, valueErr)
}
