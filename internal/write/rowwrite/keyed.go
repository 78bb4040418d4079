package rowwrite

import (
	"context"

	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// checkKeyed is the part of Check that is particular to a table with a primary key.
func checkKeyed(context.Context, *plan.View, Mode) error {
	return unsupported("the table has a primary key, and paimonfs loads rows only into append tables")
}

func newKeyedWriter(ctx context.Context, view *plan.View, j *job) (writer, error) {
	return nil, checkKeyed(ctx, view, j.Mode)
}
