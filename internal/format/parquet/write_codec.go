package parquet

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
)

// compressors has the codecs that DuckDB, Arrow, polars and parquet-mr all read with
// no library added. Each may use the memory of buffer.
var compressors = map[format.CompressionCodec]func(buffer, src []byte) ([]byte, error){
	format.Uncompressed: func(buffer, src []byte) ([]byte, error) { return append(buffer[:0], src...), nil },
	format.Snappy:       func(buffer, src []byte) ([]byte, error) { return s2.EncodeSnappy(buffer[:cap(buffer)], src), nil },
	format.Gzip:         compressGzip,
	format.Zstd:         compressZstd,
}

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
})

func compressZstd(buffer, src []byte) ([]byte, error) {
	encoder, err := zstdEncoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(src, buffer[:0]), nil
}

var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compressGzip(buffer, src []byte) ([]byte, error) {
	out, w := bytes.NewBuffer(buffer[:0]), gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(out)
	if _, err := w.Write(src); err != nil {
		return nil, err
	}
	err := w.Close()
	return out.Bytes(), err
}
