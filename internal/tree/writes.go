package tree

import (
	"context"

	"github.com/paimonfs/paimonfs/catalog"
	blobdir "github.com/paimonfs/paimonfs/internal/blobs/dir"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/rows/inbox"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// openWrites sets up each kind of write and, if the tree is writable, the outbox that they share.
func (t *Tree) openWrites() (err error) {
	config := t.config
	if config.Writable {
		t.outbox, err = outbox.Open(outbox.Config{
			Dir: config.StateDir, Size: config.StagingSize, Temporary: config.TemporaryState,
			Policy: t.policy, Resolve: t.resolve,
			OnCommit: func(table catalog.Table) { t.pins.release(table.Info().ID) },
			OnError:  func(path string, err error) { t.Report("commit", path, err) },
		})
		if err != nil {
			return err
		}
	}
	t.blobs = blobdir.New(blobdir.Config{
		Sources: blobindex.Sources{Policy: t.policy, Resolve: t.resolve},
		Outbox:  t.outbox, AllowDelete: config.AllowDelete, HoldFinderFiles: config.HoldFinderFiles,
		Process: func(ctx context.Context) int { return callerOf(ctx).Process() },
	})
	t.loads = inbox.New(inbox.Config{
		Policy: t.policy, Outbox: t.outbox, AllowDelete: config.AllowDelete,
		IsHeldBack: t.blobs.HoldsBack, Job: t.renders.Job, CommitBlobs: t.blobs.Commit,
	})
	if t.outbox == nil {
		return nil
	}
	if err = t.outbox.Recover(t.blobs.Loader(), t.loads.Loader()); err != nil {
		t.outbox.Stop()
	}
	return err
}
