package committest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

// ByName returns a Request.Edit that finds the row whose STRING column has a
// value, on every attempt, and edits it.
func ByName(t testing.TB, column, name string, edit func(rowID int64) Edit) func(context.Context, *plan.View) (*commit.Edit, error) {
	return func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
		for _, row := range readPlain(t, view, []string{column, plan.RowID}) {
			if string(row[column].(json.RawMessage)) == strconv.Quote(name) {
				return rowedit.Plan(ctx, view, edit(rowID(t, row)).Changes(t, view.Schema), nil)
			}
		}
		return nil, fmt.Errorf("no row is named %q", name)
	}
}

var errStopped = errors.New("stopped before publishing")

type unpublishable struct{ catalog.Table }

func (unpublishable) Publish(context.Context, catalog.Commit) error { return errStopped }

// StopBeforePublishing runs a request as a process would that dies just after it
// has recorded its receipt, and returns that receipt as a restart would find it.
func StopBeforePublishing(t testing.TB, request commit.Request) *commit.Receipt {
	t.Helper()
	var recorded []byte
	request.Table = unpublishable{request.Table}
	request.Record = func(receipt *commit.Receipt) (err error) {
		recorded, err = json.Marshal(receipt)
		return err
	}
	if _, err := commit.Run(t.Context(), request); !errors.Is(err, errStopped) {
		t.Fatalf("the commit ended with %v", err)
	}
	var receipt commit.Receipt
	must.Succeed(t, json.Unmarshal(recorded, &receipt))
	return &receipt
}
