package scan

import (
	"github.com/paimonfs/paimonfs/internal/column"
	"github.com/paimonfs/paimonfs/spec"
)

type pendingMerger struct{}

func newPendingMerger(*spec.Schema, []string) (*pendingMerger, error) {
	return nil, unsupported("primary-key tables are not supported")
}
func (*pendingMerger) Inputs() []spec.Field               { return nil }
func (*pendingMerger) Read([]column.Reader) column.Reader { return nil }
