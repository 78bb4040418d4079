package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The parts of the footer that are used here. They take a fraction of the memory
// of parquet-go's, and can tell a field id or an offset of 0 from none.

type footer struct {
	Version      int32                     `thrift:"1,required"`
	Schema       []schemaElement           `thrift:"2,required"`
	NumRows      int64                     `thrift:"3,required"`
	RowGroups    []rowGroup                `thrift:"4,required"`
	CreatedBy    string                    `thrift:"6,optional"`
	ColumnOrders thrift.Slice[columnOrder] `thrift:"7,optional"`
}

type schemaElement struct {
	Type          thrift.Null[format.Type]                `thrift:"1,optional"`
	TypeLength    thrift.Null[int32]                      `thrift:"2,optional"`
	Repetition    thrift.Null[format.FieldRepetitionType] `thrift:"3,optional"`
	Name          string                                  `thrift:"4,required"`
	NumChildren   thrift.Null[int32]                      `thrift:"5,optional"`
	ConvertedType thrift.Null[deprecated.ConvertedType]   `thrift:"6,optional"`
	Scale         thrift.Null[int32]                      `thrift:"7,optional"`
	Precision     thrift.Null[int32]                      `thrift:"8,optional"`
	FieldID       thrift.Null[int32]                      `thrift:"9,optional"`
	LogicalType   format.LogicalType                      `thrift:"10,optional"`
}

type rowGroup struct {
	Columns       []columnChunk `thrift:"1,required"`
	TotalByteSize int64         `thrift:"2,required"`
	NumRows       int64         `thrift:"3,required"`
}

type columnChunk struct {
	FilePath   string                 `thrift:"1,optional"`
	FileOffset int64                  `thrift:"2,required"`
	MetaData   thrift.Null[chunkMeta] `thrift:"3,optional"`

	OffsetIndexOffset int64 `thrift:"4,optional"`
	OffsetIndexLength int32 `thrift:"5,optional"`
	ColumnIndexOffset int64 `thrift:"6,optional"`
	ColumnIndexLength int32 `thrift:"7,optional"`

	Crypto thrift.Null[struct{}] `thrift:"8,optional"`
}

type chunkMeta struct {
	Type              format.Type             `thrift:"1,required"`
	Encodings         []format.Encoding       `thrift:"2,required"`
	Path              []string                `thrift:"3,required"`
	Codec             format.CompressionCodec `thrift:"4,required"`
	NumValues         int64                   `thrift:"5,required"`
	UncompressedBytes int64                   `thrift:"6,required"`
	CompressedBytes   int64                   `thrift:"7,required"`
	DataOffset        int64                   `thrift:"9,required"`
	DictionaryOffset  int64                   `thrift:"11,optional"`
	Statistics        *statistics             `thrift:"12,optional"`
}

type statistics struct {
	SignedMax thrift.Null[string] `thrift:"1,optional"` // deprecated: by signed comparison, whatever the type
	SignedMin thrift.Null[string] `thrift:"2,optional"`
	NullCount thrift.Null[int64]  `thrift:"3,optional"`
	Max       thrift.Null[string] `thrift:"5,optional"`
	Min       thrift.Null[string] `thrift:"6,optional"`
}

type columnOrder struct {
	TypeDefined thrift.Null[struct{}] `thrift:"1,optional"`
}

type pageHeader struct {
	Type              format.PageType                          `thrift:"1,required"`
	UncompressedBytes int32                                    `thrift:"2,required"`
	CompressedBytes   int32                                    `thrift:"3,required"`
	CRC               thrift.Null[int32]                       `thrift:"4,optional"`
	Data              thrift.Null[dataPageHeader]              `thrift:"5,optional"`
	Dictionary        thrift.Null[format.DictionaryPageHeader] `thrift:"7,optional"`
	DataV2            thrift.Null[dataPageHeaderV2]            `thrift:"8,optional"`
}

type dataPageHeader struct {
	NumValues   int32           `thrift:"1,required"`
	Encoding    format.Encoding `thrift:"2,required"`
	DefEncoding format.Encoding `thrift:"3,required"`
	RepEncoding format.Encoding `thrift:"4,required"`
	Statistics  *statistics     `thrift:"5,optional"`
}

type dataPageHeaderV2 struct {
	NumValues    int32             `thrift:"1,required"`
	NumNulls     int32             `thrift:"2,required"`
	NumRows      int32             `thrift:"3,required"`
	Encoding     format.Encoding   `thrift:"4,required"`
	DefBytes     int32             `thrift:"5,required"`
	RepBytes     int32             `thrift:"6,required"`
	IsCompressed thrift.Null[bool] `thrift:"7,optional"`
	Statistics   *statistics       `thrift:"8,optional"`
}

type offsetIndex struct {
	Pages []format.PageLocation `thrift:"1,required"`
}

type columnIndex struct {
	NullPages  []bool   `thrift:"1,required"`
	Min        []string `thrift:"2,required"`
	Max        []string `thrift:"3,required"`
	NullCounts []int64  `thrift:"5,optional"`
}

var compact = new(thrift.CompactProtocol)

// decodeThrift decodes the structure at the start of data and returns its size.
// Strings in v share the memory of data.
func decodeThrift(data []byte, v any) (size int, err error) {
	if err := checkThrift(compact.NewReaderFromBytes(data), thrift.STRUCT, 0); err != nil {
		return 0, err
	}
	r := compact.NewReaderFromBytes(data)
	err = thrift.NewDecoder(r).Decode(v)
	return r.BytesRead(), err
}

// checkThrift walks a value before it is decoded, because the decoder allocates
// whatever length a list claims and recurses without limit.
func checkThrift(r thrift.Reader, t thrift.Type, depth int) (err error) {
	if depth > 32 {
		return errors.New("structures nest too deeply")
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = r.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = r.ReadInt64()
	case thrift.DOUBLE:
		_, err = r.ReadFloat64()
	case thrift.BINARY:
		_, err = r.ReadBytes()
	case thrift.LIST, thrift.SET:
		var list thrift.List
		list, err = r.ReadList()
		for i := int32(0); i < list.Size && err == nil; i++ {
			err = checkThrift(r, list.Type, depth+1)
		}
	case thrift.STRUCT:
		for err == nil {
			var field thrift.Field
			if field, err = r.ReadField(); err != nil || field.Type == thrift.STOP {
				break
			}
			if field.Type != thrift.TRUE && field.Type != thrift.FALSE { // these are their own value
				err = checkThrift(r, field.Type, depth+1)
			}
		}
	default:
		err = fmt.Errorf("unexpected Thrift type %d", t)
	}
	return err
}
