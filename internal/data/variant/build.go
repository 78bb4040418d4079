package variant

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
)

// Builder encodes one value after another. Each gets metadata of its own.
type Builder struct {
	value    []byte
	keys     []string
	ids      map[string]int
	keyBytes int // of all the keys that were copied
}

// Container is an object or array whose members are being added.
type Container struct {
	start   int // of its data in the Builder's value
	members []member
}

type member struct {
	key    string
	offset int // from the container's start
}

// Finish returns what has been added, which is valid until the next value is begun.
func (b *Builder) Finish() (value, metadata []byte) {
	value, metadata = b.value, b.encodeKeys()
	clear(b.ids)
	b.value, b.keys, b.keyBytes = b.value[:0], b.keys[:0], 0
	return value, metadata
}

// Begin starts an object or array. Each member is Next, and then a value.
func (b *Builder) Begin() Container { return Container{start: len(b.value)} }

// Next starts a member. An array ignores the key.
func (b *Builder) Next(c *Container, key string) {
	c.members = append(c.members, member{key, len(b.value) - c.start})
}

// EndObject ends the latest container, and sorts its keys by their bytes.
func (b *Builder) EndObject(c *Container) error { return b.end(c, true) }

// EndArray ends the latest container.
func (b *Builder) EndArray(c *Container) error { return b.end(c, false) }

// AddEncoded copies a value.
func (b *Builder) AddEncoded(value, metadata []byte) error {
	d, err := newDecoder(value, metadata)
	if err != nil {
		return err
	}
	return b.copyValue(&d, value, 0)
}

// AddMembers copies the members of an encoded object into the latest container.
func (b *Builder) AddMembers(c *Container, object, metadata []byte) error {
	if len(object) == 0 || object[0]&3 != basicObject {
		return errors.New("VARIANT value that has to be an object is something else")
	}
	d, err := newDecoder(object, metadata)
	if err != nil {
		return err
	}
	return b.copyMembers(c, &d, object, 0)
}

func (b *Builder) copyValue(d *decoder, value []byte, depth int) error {
	if err := checkStart(value, depth); err != nil {
		return err
	}
	if value[0]&3 < basicObject {
		scalar, err := d.readScalar(value)
		b.value = append(b.value, scalar...)
		return err
	}
	c := b.Begin()
	if err := b.copyMembers(&c, d, value, depth); err != nil {
		return err
	}
	return b.end(&c, value[0]&3 == basicObject)
}

func (b *Builder) copyMembers(to *Container, d *decoder, value []byte, depth int) error {
	from, err := d.readContainer(value)
	if err != nil {
		return err
	}
	for i := range from.len() {
		key, value, err := d.member(&from, i)
		if err != nil {
			return err
		}
		if b.keyBytes += len(key); b.keyBytes > MaxJSON { // one stored key can be used any number of times
			return errTooLong
		}
		b.Next(to, string(key))
		if err := b.copyValue(d, value, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// end puts the header of a container before its data.
func (b *Builder) end(c *Container, isObject bool) error {
	size, members := len(b.value)-c.start, c.members
	if size > MaxJSON {
		return errTooLong
	}
	large, offsetWidth := min(len(members)>>8, 1), widthOf(size)
	header := appendUnsigned([]byte{byte(large<<4 | (offsetWidth-1)<<2 | basicArray)}, len(members), 1+3*large)
	if isObject {
		if b.ids == nil {
			b.ids = map[string]int{}
		}
		slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
		for i, m := range members {
			if i > 0 && m.key == members[i-1].key {
				return fmt.Errorf("VARIANT object has the key %q twice", m.key)
			}
			if _, known := b.ids[m.key]; !known {
				b.ids[m.key], b.keys = len(b.keys), append(b.keys, m.key)
			}
		}
		idWidth := widthOf(len(b.keys))
		header[0] = byte(large<<6 | (idWidth-1)<<4 | (offsetWidth-1)<<2 | basicObject)
		for _, m := range members {
			header = appendUnsigned(header, b.ids[m.key], idWidth)
		}
	}
	for _, m := range members {
		header = appendUnsigned(header, m.offset, offsetWidth)
	}
	b.value = slices.Insert(b.value, c.start, appendUnsigned(header, size, offsetWidth)...)
	return nil
}

func (b *Builder) encodeKeys() []byte {
	text := strings.Join(b.keys, "")
	width, offset := widthOf(max(len(text), len(b.keys))), 0
	metadata := appendUnsigned([]byte{byte(1 | (width-1)<<6)}, len(b.keys), width)
	for _, key := range b.keys {
		metadata, offset = appendUnsigned(metadata, offset, width), offset+len(key)
	}
	return append(appendUnsigned(metadata, offset, width), text...)
}

func widthOf(n int) int { return max((bits.Len(uint(n))+7)/8, 1) }

func appendUnsigned(dst []byte, n, width int) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(n))[:len(dst)+width]
}

// addPrimitive adds a header, and as many low bytes of n as its type takes.
func (b *Builder) addPrimitive(kind int, n int64) {
	b.value = appendUnsigned(append(b.value, byte(kind<<2)), int(n), primitiveSizes[kind])
}

// AddNull adds JSON's null.
func (b *Builder) AddNull() { b.addPrimitive(typeNull, 0) }

// AddBool adds true or false.
func (b *Builder) AddBool(value bool) {
	if value {
		b.addPrimitive(typeTrue, 0)
	} else {
		b.addPrimitive(typeFalse, 0)
	}
}

// AddInt adds an integer.
func (b *Builder) AddInt(n int64) { b.addPrimitive(typeInt64, n) }

// AddFloat adds a float of 32 bits.
func (b *Builder) AddFloat(f float32) { b.addPrimitive(typeFloat, int64(math.Float32bits(f))) }

// AddDouble adds a float of 64 bits.
func (b *Builder) AddDouble(f float64) { b.addPrimitive(typeDouble, int64(math.Float64bits(f))) }

// AddDecimal adds an unscaled number of 128 bits.
func (b *Builder) AddDecimal(high int64, low uint64, scale int) {
	b.value = append(b.value, typeDecimal16<<2, byte(scale))
	b.value = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b.value, low), uint64(high))
}

// AddDate adds a day since the epoch.
func (b *Builder) AddDate(days int64) { b.addPrimitive(typeDate, days) }

// AddTimestamp adds a time with no zone.
func (b *Builder) AddTimestamp(micros int64) { b.addPrimitive(typeTimestampMicros, micros) }

// AddInstant adds a time in UTC.
func (b *Builder) AddInstant(micros int64) { b.addPrimitive(typeInstantMicros, micros) }

// AddString adds text.
func (b *Builder) AddString(text []byte) {
	b.addPrimitive(typeString, int64(len(text)))
	b.value = append(b.value, text...)
}

// AddBinary adds bytes.
func (b *Builder) AddBinary(data []byte) {
	b.addPrimitive(typeBinary, int64(len(data)))
	b.value = append(b.value, data...)
}
