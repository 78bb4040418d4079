package thriftvalue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// maxDepth is far more than any struct of the Hive metastore has.
const maxDepth = 32

var _ thrift.TStruct = Struct{}

// Read adds the fields of a struct on the wire to s, which must not be nil.
func (s Struct) Read(ctx context.Context, in thrift.TProtocol) error { return s.read(ctx, in, 0) }

func (s Struct) read(ctx context.Context, in thrift.TProtocol, depth int) error {
	if _, err := in.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		if err != nil {
			return err
		}
		if kind == thrift.STOP {
			return in.ReadStructEnd(ctx)
		}
		if s[id], err = read(ctx, in, kind, depth+1); err != nil {
			return err
		}
		if err := in.ReadFieldEnd(ctx); err != nil {
			return err
		}
	}
}

func read(ctx context.Context, in thrift.TProtocol, kind thrift.TType, depth int) (any, error) {
	if depth > maxDepth {
		return nil, errors.New("a Thrift value is nested too deeply")
	}
	switch kind {
	case thrift.BOOL:
		return in.ReadBool(ctx)
	case thrift.BYTE:
		return in.ReadByte(ctx)
	case thrift.I16:
		return in.ReadI16(ctx)
	case thrift.I32:
		return in.ReadI32(ctx)
	case thrift.I64:
		return in.ReadI64(ctx)
	case thrift.DOUBLE:
		return in.ReadDouble(ctx)
	case thrift.STRING:
		return in.ReadString(ctx)
	case thrift.STRUCT:
		s := Struct{}
		return s, s.read(ctx, in, depth)
	case thrift.LIST, thrift.SET:
		return readList(ctx, in, kind == thrift.SET, depth)
	case thrift.MAP:
		return readMap(ctx, in, depth)
	}
	return nil, fmt.Errorf("the Thrift type %d is not known", kind)
}

func readList(ctx context.Context, in thrift.TProtocol, isSet bool, depth int) (List, error) {
	begin, end := in.ReadListBegin, in.ReadListEnd
	if isSet {
		begin, end = in.ReadSetBegin, in.ReadSetEnd
	}
	of, size, err := begin(ctx)
	list := List{Of: of, IsSet: isSet}
	for i := 0; i < size && err == nil; i++ {
		var item any
		item, err = read(ctx, in, of, depth+1)
		list.Items = append(list.Items, item)
	}
	return list, cmp.Or(err, end(ctx))
}

func readMap(ctx context.Context, in thrift.TProtocol, depth int) (Map, error) {
	from, to, size, err := in.ReadMapBegin(ctx)
	m := Map{From: from, To: to}
	for i := 0; i < size && err == nil; i++ {
		var pair [2]any
		if pair[0], err = read(ctx, in, from, depth+1); err == nil {
			pair[1], err = read(ctx, in, to, depth+1)
		}
		m.Pairs = append(m.Pairs, pair)
	}
	return m, cmp.Or(err, in.ReadMapEnd(ctx))
}

func typeOf(value any) thrift.TType {
	switch value := value.(type) {
	case bool:
		return thrift.BOOL
	case int8:
		return thrift.BYTE
	case int16:
		return thrift.I16
	case int32:
		return thrift.I32
	case int64:
		return thrift.I64
	case float64:
		return thrift.DOUBLE
	case string:
		return thrift.STRING
	case Struct:
		return thrift.STRUCT
	case Map:
		return thrift.MAP
	case List:
		if value.IsSet {
			return thrift.SET
		}
		return thrift.LIST
	}
	panic(fmt.Sprintf("thriftvalue: a %T is no Thrift value", value))
}

// Write implements thrift.TStruct.
func (s Struct) Write(ctx context.Context, out thrift.TProtocol) error {
	err := out.WriteStructBegin(ctx, "")
	for _, id := range slices.Sorted(maps.Keys(s)) {
		if err == nil {
			err = cmp.Or(out.WriteFieldBegin(ctx, "", typeOf(s[id]), id), write(ctx, out, s[id]), out.WriteFieldEnd(ctx))
		}
	}
	return cmp.Or(err, out.WriteFieldStop(ctx), out.WriteStructEnd(ctx))
}

func write(ctx context.Context, out thrift.TProtocol, value any) error {
	switch value := value.(type) {
	case bool:
		return out.WriteBool(ctx, value)
	case int8:
		return out.WriteByte(ctx, value)
	case int16:
		return out.WriteI16(ctx, value)
	case int32:
		return out.WriteI32(ctx, value)
	case int64:
		return out.WriteI64(ctx, value)
	case float64:
		return out.WriteDouble(ctx, value)
	case string:
		return out.WriteString(ctx, value)
	case List:
		begin, end := out.WriteListBegin, out.WriteListEnd
		if value.IsSet {
			begin, end = out.WriteSetBegin, out.WriteSetEnd
		}
		err := begin(ctx, value.Of, len(value.Items))
		for i := 0; i < len(value.Items) && err == nil; i++ {
			err = write(ctx, out, value.Items[i])
		}
		return cmp.Or(err, end(ctx))
	case Map:
		err := out.WriteMapBegin(ctx, value.From, value.To, len(value.Pairs))
		for i := 0; i < len(value.Pairs) && err == nil; i++ {
			err = cmp.Or(write(ctx, out, value.Pairs[i][0]), write(ctx, out, value.Pairs[i][1]))
		}
		return cmp.Or(err, out.WriteMapEnd(ctx))
	}
	return value.(Struct).Write(ctx, out)
}
