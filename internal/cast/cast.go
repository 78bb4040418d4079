package cast

import (
	"errors"

	"github.com/paimonfs/paimonfs/internal/column"
	"github.com/paimonfs/paimonfs/spec"
)

// New returns the function that casts vectors of one type to another.
func New(from, to *spec.DataType) (func(*column.Vector) (*column.Vector, error), error) {
	return nil, errors.ErrUnsupported
}
