package create

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/spec"
)

// undoTimeout bounds the drop of a table that could not be filled, which goes on after an interrupt.
const undoTimeout = time.Minute

// Table creates a table and calls fill, which must have stopped writing when it returns. If that
// fails, the table is dropped unless it has rows, and the error says which. It returns the latest snapshot.
func Table(ctx context.Context, c catalog.Catalog, id catalog.Identifier, schema *spec.Schema, fill func() error) (*spec.Snapshot, error) {
	if err := c.CreateTable(ctx, id, schema, false); err != nil {
		return nil, err
	}
	var identity string
	table, err := c.Table(ctx, id)
	if err == nil {
		identity, err = table.Identity(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\ntable %s was created, and is empty", err, id)
	}
	if err = fill(); err == nil {
		table.Refresh()
		return table.LatestSnapshot(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	if kept := dropIfEmpty(ctx, c, table, identity); kept != nil {
		return nil, fmt.Errorf("%w\ntable %s was created, and is still there: %w", err, id, kept)
	}
	return nil, fmt.Errorf("%w\ntable %s was not created", err, id)
}

func dropIfEmpty(ctx context.Context, c catalog.Catalog, table catalog.Table, identity string) error {
	table.Refresh()
	now, err := table.Identity(ctx)
	if err != nil {
		return err
	}
	switch snapshot, err := table.LatestSnapshot(ctx); {
	case err != nil:
		return err
	case now != identity:
		return errors.New("someone has made it again")
	case snapshot != nil:
		return errors.New("it has a commit")
	}
	return c.DropTable(ctx, table.Info().ID, true)
}
