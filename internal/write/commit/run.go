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
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	maxAttempts = 25
	// maxUnanswered is low because stores and catalogs retry by themselves.
	maxUnanswered = 2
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

	// Edit is called on every attempt with the latest view, and returns the edit of
	// that view. Its error ends the Run and is returned as it is, except that a missing
	// file leads to another attempt if the table has changed in the meantime.
	Edit func(ctx context.Context, view *plan.View) (*Edit, error)

	// Record, if set, is called just before each publication. A writer that must
	// commit exactly once makes the receipt durable here, in place of the last.
	// Its error ends the Run with nothing published.
	Record func(*Receipt) error

	// Previous is the last receipt that Record got for this commit in an earlier
	// Run, if any. If that attempt has landed, Run returns it and does no more.
	Previous *Receipt
}

// Run commits, and returns the receipt of the snapshot. If the edit is nil or has no
// files, it publishes nothing and returns a nil receipt and a nil error.
//
// After an error the commit may or may not have landed if Record was called: run
// it again with Previous set, or ask Landed. A table that can never be written
// gives a *refusal.Error.
func Run(ctx context.Context, request Request) (*Receipt, error) {
	if info := request.Table.Info(); info.Unwritable != "" {
		return nil, refusal.Errorf(syscall.ENOTSUP, "cannot commit to %s: %s", info.ID, info.Unwritable)
	}
	var earlier []datafile.Upload
	if request.Previous != nil {
		earlier = request.Previous.Files
	}
	c := &committer{Request: request, uploader: datafile.NewUploader(request.Table.Files().Store(), earlier), recorded: request.Previous}
	defer func() { c.uploader.RemoveAllBut(ctx, slices.Concat(c.recordedFiles, c.unansweredFiles)) }()

	for attempts := 1; ; attempts++ {
		receipt, err := c.attempt(ctx)
		if !errors.Is(err, errTryAgain) {
			return receipt, err
		}
		if attempts == maxAttempts || c.unanswered == maxUnanswered {
			// Even the last attempt may have landed.
			if c.recorded != nil {
				if landed, _ := Landed(ctx, c.Table, c.recorded); landed {
					return c.recorded, nil
				}
			}
			return nil, fmt.Errorf("commit to %s: gave up after %d attempts: %w", c.Table.Info().ID, attempts, c.retryCause)
		}
		if err := pause(ctx, attempts); err != nil {
			return nil, err
		}
	}
}

// pause waits for a random, growing time, so that rivals do not retry at the same moment.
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
	uploader *datafile.Uploader

	// recorded is the last attempt that was recorded. Its files are always kept. If it
	// landed, the table needs them. If not, they prove so, and can be used again.
	recorded      *Receipt
	recordedFiles []string
	// unansweredFiles belong to attempts that got no answer, and so may yet land.
	unansweredFiles []string

	unanswered int   // attempts that got no answer
	retryCause error // why the last attempt must be repeated
}

var errTryAgain = errors.New("try again")

func (c *committer) tryAgain(cause error) error {
	c.retryCause = cause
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
	if c.recorded != nil {
		if landed, err := landedBy(ctx, c.Table, view.Snapshot, c.recorded); err != nil {
			return nil, err
		} else if landed {
			return c.recorded, nil
		}
	}

	d, err := c.prepare(ctx, view)
	if d == nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	// Publishing cannot tell a free snapshot id from one that was taken and has expired,
	// so check the table again after the uploads. A changed table also explains a missing
	// file: a rival may have removed one that the edit reads.
	changed, checkErr := changedSince(ctx, view)
	switch {
	case changed:
		return nil, c.tryAgain(cmp.Or(err, catalog.ErrConflict))
	case err != nil || checkErr != nil:
		return nil, cmp.Or(err, checkErr)
	}
	return c.publish(ctx, d)
}

// prepare gets the edit of a view and writes all its files. It returns no draft after
// an error, or for an empty edit.
func (c *committer) prepare(ctx context.Context, view *plan.View) (*draft, error) {
	settings, err := readSettings(view.Schema)
	if err != nil {
		return nil, err
	}
	edit, err := c.Edit(ctx, view)
	if err != nil || edit.empty() {
		return nil, err
	}
	if err := Check(view.Schema); err != nil {
		return nil, err
	}
	if err := edit.check(ctx, view); err != nil {
		return nil, err
	}
	warnOfSkippedHooks(c.Table, view.Schema)
	return writeDraft(ctx, view, edit, settings, c.uploader)
}

// changedSince reports whether the table has another schema or snapshot than the view.
func changedSince(ctx context.Context, view *plan.View) (bool, error) {
	view.Table.Refresh()
	var latest *spec.Snapshot
	var schema *spec.Schema
	readSnapshot := func() (err error) {
		latest, err = view.Table.LatestSnapshot(ctx)
		return err
	}
	readSchema := func() (err error) {
		schema, _, err = view.Table.LatestSchema(ctx)
		return err
	}
	var err error
	if view.Snapshot != nil { // no other table has that snapshot, so the order does not matter
		err = safe.Both(readSnapshot, readSchema)
	} else if err = readSnapshot(); err == nil { // only the schema tells an empty table from its successor
		err = readSchema()
	}
	if err != nil {
		return false, err
	}
	return !reflect.DeepEqual(schema, view.Schema) || !reflect.DeepEqual(latest, view.Snapshot), nil
}

func (c *committer) publish(ctx context.Context, d *draft) (*Receipt, error) {
	d.Snapshot.CommitUser, d.Snapshot.CommitIdentifier = c.User, c.Identifier
	receipt, locations := d.receipt(), d.locations()
	if c.Record != nil {
		if err := c.Record(receipt); err != nil {
			return nil, err
		}
	}
	c.recorded, c.recordedFiles = receipt, locations

	err := c.Table.Publish(ctx, d.Commit)
	if err == nil {
		return receipt, nil
	}
	if !errors.Is(err, catalog.ErrConflict) {
		c.unanswered++
		c.unansweredFiles = append(c.unansweredFiles, locations...)
	}
	return nil, c.tryAgain(err)
}
