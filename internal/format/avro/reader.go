package avro

import (
	"errors"
	"io"

	"github.com/paimonfs/paimonfs/internal/column"
	"github.com/paimonfs/paimonfs/spec"
)

// Open reads the given fields of a file.
func Open(r io.ReaderAt, size int64, fields []spec.Field) (column.Reader, error) {
	return nil, errors.ErrUnsupported
}

// Fields returns the file's own schema.
func Fields(r io.ReaderAt, size int64) ([]spec.Field, error) {
	return nil, errors.ErrUnsupported
}
