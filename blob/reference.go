package blob

import "encoding/binary"

const (
	descriptorVersion = 2
	descriptorMagic   = "CSEDBOLB"
	viewVersion       = 1
	viewMagic         = "WEIVBOLB"
)

// Descriptor points at a BLOB's bytes in any file (Paimon's BlobDescriptor).
// It comes from table data, so check its URI before following it.
type Descriptor struct {
	URI    string
	Offset int64
	Length int64 // -1 means to the end of the file
}

// ParseDescriptor reads version 2, and version 1, which has no magic.
func ParseDescriptor(data []byte) (Descriptor, error) {
	var body []byte
	switch {
	case hasHeader(data, descriptorVersion, descriptorMagic):
		body = data[1+len(descriptorMagic):]
	case len(data) > 0 && data[0] == 1:
		body = data[1:]
	default:
		return Descriptor{}, corrupt("not a descriptor of version 1 or 2")
	}
	uri, rest, ok := cutText(body, 16)
	if !ok {
		return Descriptor{}, corrupt("a descriptor is cut short")
	}
	d := Descriptor{
		URI:    uri,
		Offset: int64(binary.LittleEndian.Uint64(rest)),
		Length: int64(binary.LittleEndian.Uint64(rest[8:])),
	}
	if d.Offset < 0 || d.Length < -1 || d.Length > 0 && d.Offset+d.Length < 0 {
		return Descriptor{}, corrupt("a descriptor cannot have offset %d and length %d", d.Offset, d.Length)
	}
	return d, nil
}

// Bytes serializes the descriptor as version 2.
func (d Descriptor) Bytes() []byte {
	data := appendText(append([]byte{descriptorVersion}, descriptorMagic...), d.URI)
	data = binary.LittleEndian.AppendUint64(data, uint64(d.Offset))
	return binary.LittleEndian.AppendUint64(data, uint64(d.Length))
}

// View points at a BLOB in a row of another table (Paimon's BlobViewStruct).
type View struct {
	Table   string // "database.table"
	FieldID int32
	RowID   int64
}

// ParseView reads a serialized view.
func ParseView(data []byte) (View, error) {
	if !hasHeader(data, viewVersion, viewMagic) {
		return View{}, corrupt("not a view of version %d", viewVersion)
	}
	table, rest, ok := cutText(data[1+len(viewMagic):], 12)
	if !ok {
		return View{}, corrupt("a view is cut short")
	}
	return View{Table: table, FieldID: int32(int32At(rest)), RowID: int64(binary.LittleEndian.Uint64(rest[4:]))}, nil
}

// Bytes serializes the view.
func (v View) Bytes() []byte {
	data := appendText(append([]byte{viewVersion}, viewMagic...), v.Table)
	data = binary.LittleEndian.AppendUint32(data, uint32(v.FieldID))
	return binary.LittleEndian.AppendUint64(data, uint64(v.RowID))
}

func hasHeader(data []byte, version byte, magic string) bool {
	return len(data) > len(magic) && data[0] == version && string(data[1:1+len(magic)]) == magic
}

// cutText takes a length-prefixed string that at least follow more bytes come after.
func cutText(data []byte, follow int64) (text string, rest []byte, ok bool) {
	if len(data) < 4 {
		return "", nil, false
	}
	n, data := int32At(data), data[4:]
	if n < 0 || n+follow > int64(len(data)) {
		return "", nil, false
	}
	return string(data[:n]), data[n:], true
}

func appendText(data []byte, text string) []byte {
	return append(binary.LittleEndian.AppendUint32(data, uint32(len(text))), text...)
}
