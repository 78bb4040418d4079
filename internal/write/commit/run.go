package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

const (
	maxAttempts = 25
	// maxFailures is low because stores and catalogs retry by themselves.
	maxFailures = 2
)

// Request is one commit.
type Request struct {
	Table  catalog.Table
	Policy *access.Policy // for reading the table; may be nil

	// User names the writer, and Identifier rises with each of its commits. A
	// commit that is run again, after an error or a restart, keeps both and stands
	// for the same work.
	User       string
	Identifier int64

	// Changes is called on every attempt with the latest view, and returns the
	// changes against that view. Its error ends the Run and is returned as it is,
	// unless it is a missing file and the table has moved on.
	Changes func(ctx context.Context, view *plan.View) (Changes, error)

	// Record, if set, is called just before each publication. A writer that must
	// commit exactly once makes the receipt durable here, in place of the last.
	// Its error ends the Run with nothing published.
	Record func(*Receipt) error

	// Previous is the last receipt that Record got for this commit in an earlier
	// Run, if any. If that attempt has landed, Run returns it and does no more.
	Previous *Receipt

	// Early has uploads that may be some of the commit's files.
	Early []*Early
}

// Fixed returns a Request.Changes that gives the same changes on every attempt.
// Row ids can be reassigned, so it suits appends, and a table's only writer.
func Fixed(changes Changes) func(context.Context, *plan.View) (Changes, error) {
	return func(context.Context, *plan.View) (Changes, error) { return changes, nil }
}

// Run commits, and returns the receipt of the snapshot. If there turn out to be
// no changes, it publishes nothing and returns a nil receipt and a nil error.
//
// After an error the commit may or may not have landed if Record was called: run
// it again with Previous set, or ask Landed. A table or change that can never be
// written gives a *refusal.Error.
func Run(ctx context.Context, request Request) (*Receipt, error) {
	return run(ctx, request, func(ctx context.Context, p *commitPlan) error {
		changes, err := request.Changes(ctx, p.view)
		if err != nil {
			return err
		}
		return p.addChanges(ctx, changes)
	})
}

// run commits whatever fill adds to the plan of an attempt.
func run(ctx context.Context, request Request, fill func(context.Context, *commitPlan) error) (*Receipt, error) {
	if info := request.Table.Info(); info.Unwritable != "" {
		return nil, unsupported("cannot commit to %s: %s", info.ID, info.Unwritable)
	}
	c := &committer{
		Request:  request,
		fill:     fill,
		uploader: newUploader(request.Table.Files().Store(), request.Previous),
		pending:  request.Previous,
	}
	c.uploader.early = request.Early
	defer func() { c.uploader.removeAllBut(ctx, slices.Concat(c.pendingFiles, c.doubtfulFiles)) }()

	for attempts := 1; ; attempts++ {
		receipt, err := c.attempt(ctx)
		if !errors.Is(err, errTryAgain) {
			return receipt, err
		}
		if attempts == maxAttempts || c.failures == maxFailures {
			// Even the last attempt may have landed.
			if c.pending != nil {
				if landed, _ := Landed(ctx, c.Table, c.pending); landed {
					return c.pending, nil
				}
			}
			return nil, fmt.Errorf("commit to %s: gave up after %d attempts: %w", c.Table.Info().ID, attempts, c.setback)
		}
		if err := pause(ctx, attempts); err != nil {
			return nil, err
		}
	}
}

// pause waits for a random, growing time, so that rivals fall out of step.
var pause = func(ctx context.Context, attempts int) error {
	limit := min(5*time.Millisecond<<attempts, time.Second)
	select {
	case <-time.After(rand.N(limit)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// committer is the state that the attempts of one Run share.
type committer struct {
	Request
	fill     func(context.Context, *commitPlan) error
	uploader *uploader

	// pending is the last attempt that was recorded. Its files are kept whatever
	// happens: it may have landed, and if not, they show that and can be used again.
	pending      *Receipt
	pendingFiles []string
	// doubtfulFiles belong to attempts that got no answer, and so may yet land.
	doubtfulFiles []string

	failures int   // attempts that got no answer
	setback  error // why the last attempt must be repeated
}

var errTryAgain = errors.New("try again")

func (c *committer) tryAgain(cause error) error {
	c.setback = cause
	return errTryAgain
}

// attempt builds a snapshot on the latest one and publishes it. Everything is
// planned afresh against that base, and the publication fails if it is no longer
// the latest, so no conflict can slip in between.
func (c *committer) attempt(ctx context.Context) (*Receipt, error) {
	c.Table.Refresh()
	view, err := plan.Latest(ctx, c.Table, c.Policy)
	if err != nil {
		return nil, err
	}
	if c.pending != nil {
		if landed, err := landedBy(ctx, c.Table, view.Snapshot, c.pending); err != nil {
			return nil, err
		} else if landed {
			return c.pending, nil
		}
	}

	p, err := newPlan(view)
	if err != nil {
		return nil, err
	}
	var draft *draft
	switch err = c.fill(ctx, p); {
	case err == nil && len(p.files()) > 0:
		warnOfSkippedHooks(c.Table.Info(), view.Schema)
		draft, err = c.prepare(ctx, p)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}

	// Publishing cannot tell a free snapshot id from one that was taken and has
	// expired, so look again after the slow part. A table that has moved on may
	// also be why that part failed: the files that it read can be gone.
	moved, checkErr := movedOn(ctx, view)
	switch {
	case moved && (err == nil || errors.Is(err, fs.ErrNotExist)):
		return nil, c.tryAgain(cmp.Or(err, catalog.ErrConflict))
	case err != nil || checkErr != nil:
		return nil, cmp.Or(err, checkErr)
	}
	return c.publish(ctx, p, draft)
}

func (c *committer) prepare(ctx context.Context, p *commitPlan) (*draft, error) {
	files := p.files()
	if err := c.uploader.upload(ctx, files); err != nil {
		return nil, err
	}
	// While one file was slow, orphan cleaning may have taken another.
	stale := slices.DeleteFunc(slices.Clone(files), func(f *newFile) bool { return !f.stale() })
	for _, file := range stale {
		if _, err := c.uploader.store.Stat(ctx, file.Location); err != nil {
			return nil, err
		}
	}
	return writeMetadata(ctx, p, c.uploader)
}

func movedOn(ctx context.Context, view *plan.View) (bool, error) {
	view.Table.Refresh()
	latest, err := view.Table.LatestSnapshot(ctx) // first, since it may list the schemas again
	if err != nil {
		return false, err
	}
	schema, _, err := view.Table.LatestSchema(ctx)
	if err != nil {
		return false, err
	}
	return !reflect.DeepEqual(schema, view.Schema) || !reflect.DeepEqual(latest, view.Snapshot), nil
}

func (c *committer) publish(ctx context.Context, p *commitPlan, d *draft) (*Receipt, error) {
	d.Snapshot.CommitUser, d.Snapshot.CommitIdentifier = c.User, c.Identifier
	receipt := &Receipt{
		User:              c.User,
		Identifier:        c.Identifier,
		SnapshotID:        d.Snapshot.ID,
		RowIDs:            p.rowIDs,
		DeltaManifestList: d.Snapshot.DeltaManifestList,
	}
	locations := d.metadata
	for _, file := range p.files() {
		receipt.Files, locations = append(receipt.Files, file.Upload), append(locations, file.Location)
		for _, move := range file.moves {
			move.To = file.name()
			receipt.Moves = append(receipt.Moves, move)
		}
	}
	if c.Record != nil {
		if err := c.Record(receipt); err != nil {
			return nil, err
		}
	}
	c.pending, c.pendingFiles = receipt, locations

	err := c.Table.Publish(ctx, d.Commit)
	if err == nil {
		return receipt, nil
	}
	if !errors.Is(err, catalog.ErrConflict) {
		c.failures++
		c.doubtfulFiles = append(c.doubtfulFiles, locations...)
	}
	return nil, c.tryAgain(err)
}
