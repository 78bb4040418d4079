package orc

import (
	"errors"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

var errProto = errors.New("malformed protobuf")

// protoField is one field of a message: a number, or bytes.
type protoField struct {
	id      protowire.Number
	isBytes bool
	number  uint64
	bytes   []byte
}

// protoParser walks the few messages of orc_proto.proto that a reader needs. It
// remembers a failure, so that callers check once.
type protoParser struct{ err error }

func (p *protoParser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *protoParser) fields(message []byte) iter.Seq[protoField] {
	return func(yield func(protoField) bool) {
		for len(message) > 0 && p.err == nil {
			id, wireType, size := protowire.ConsumeField(message)
			if size < 0 {
				p.fail(errProto)
				return
			}
			_, _, tagSize := protowire.ConsumeTag(message)
			f := protoField{id: id, isBytes: wireType == protowire.BytesType}
			switch wireType {
			case protowire.VarintType:
				f.number, _ = protowire.ConsumeVarint(message[tagSize:])
			case protowire.Fixed64Type:
				f.number, _ = protowire.ConsumeFixed64(message[tagSize:])
			case protowire.BytesType:
				f.bytes, _ = protowire.ConsumeBytes(message[tagSize:])
			}
			message = message[size:]
			if !yield(f) {
				return
			}
		}
	}
}

// count returns a length, offset or count, small enough that sums of a few cannot overflow.
func (p *protoParser) count(f protoField) int64 {
	if f.isBytes || f.number > 1<<56 {
		p.fail(errProto)
		return 0
	}
	return int64(f.number)
}

// repeated appends the numbers of a repeated field, packed or not.
func (p *protoParser) repeated(numbers []uint64, f protoField) []uint64 {
	if !f.isBytes {
		return append(numbers, f.number)
	}
	for packed := f.bytes; len(packed) > 0; {
		n, size := protowire.ConsumeVarint(packed)
		if size < 0 || len(numbers) >= maxColumns {
			p.fail(errProto)
			break
		}
		numbers, packed = append(numbers, n), packed[size:]
	}
	return numbers
}
