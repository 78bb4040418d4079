package tablemeta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/storage"
)

// cleanupTimeout bounds the removal of a branch that could not be finished, which goes on if the caller gives up.
const cleanupTimeout = 30 * time.Second

var _ catalog.Brancher = (*Table)(nil)

// branchFile is a document that a new branch starts with.
type branchFile struct {
	kind catalog.DocumentKind
	name string
	data []byte
}

// onBranch makes no request: the branch need not exist.
func (t *Table) onBranch(name string) *Table {
	info := t.info
	info.Branch = name
	return New(info, t.files)
}

// CreateBranch implements catalog.Brancher.
func (t *Table) CreateBranch(ctx context.Context, name, fromTag string) error {
	if err := CheckBranch(name); err != nil {
		return err
	}
	if err := t.checkWritable("branch"); err != nil {
		return err
	}
	t.Refresh()
	defer t.Refresh()
	exists := fmt.Errorf("branch %q of table %s %w", name, t.info.ID, catalog.ErrExists)
	if names, err := t.Branches(ctx); err != nil {
		return err
	} else if slices.Contains(names, name) {
		return exists
	}
	files, err := t.branchFiles(ctx, fromTag)
	if err != nil {
		return err
	}
	// Of two writers that make one branch, only one can publish this. The files
	// themselves would not do: they may be equal, or have different names.
	branch, store := t.onBranch(name), t.files.Store()
	if err := branch.claim(ctx); errors.Is(err, fs.ErrExist) {
		return exists
	} else if err != nil {
		return err
	}
	for _, f := range files {
		if err := store.Publish(ctx, layout.Document(branch.root, f.kind, f.name), f.data); errors.Is(err, fs.ErrExist) {
			return exists // Java takes no claim
		} else if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
			defer cancel()
			return errors.Join(err, store.Remove(ctx, branch.root))
		}
	}
	return nil
}

// claim publishes a file that no other writer's can equal. Paimon takes a name with a leading dot for no data.
func (t *Table) claim(ctx context.Context) error {
	store := t.files.Store()
	if err := storage.CheckPublish(ctx, store, t.root); err != nil {
		return err
	}
	return store.Publish(ctx, storage.Join(t.root, ".created"), []byte(uuid.NewString()))
}

// branchFiles are in an order in which a branch that is cut short never reads
// as empty, or under an older schema than its snapshot's.
func (t *Table) branchFiles(ctx context.Context, fromTag string) ([]branchFile, error) {
	schemas, err := t.schemas(ctx)
	if err != nil {
		return nil, err
	}
	var files []branchFile
	if fromTag != "" {
		tag, err := ReadTag(ctx, t, fromTag)
		if err != nil {
			return nil, err
		}
		snapshot, err := withRetention(tag.data, 0)
		if err != nil {
			return nil, err
		}
		files = []branchFile{{catalog.TagDocument, fromTag, tag.data}, {catalog.SnapshotDocument, formatID(tag.ID), snapshot}}
		last, found := slices.BinarySearchFunc(schemas, formatID(tag.SchemaID), compareIDs)
		if !found {
			return nil, t.notFound(catalog.SchemaDocument, formatID(tag.SchemaID))
		}
		schemas = schemas[:last+1]
	}
	for _, doc := range slices.Backward(schemas) {
		data, err := t.Read(ctx, doc)
		if err != nil {
			return nil, err
		}
		files = append(files, branchFile{doc.Kind, doc.Name, data})
	}
	return files, nil
}

// DeleteBranch implements catalog.Brancher.
func (t *Table) DeleteBranch(ctx context.Context, name string) error {
	if err := t.checkWritable("delete a branch of"); err != nil {
		return err
	}
	t.Refresh()
	defer t.Refresh()
	if err := CheckDeleteBranch(ctx, t, name); err != nil {
		return err
	}
	// Schemas first: a deletion that is cut short can be repeated, and never leaves a branch that reads as empty.
	branch, store := t.onBranch(name), t.files.Store()
	if err := store.Remove(ctx, branch.schemaDir); err != nil {
		return err
	}
	return store.Remove(ctx, branch.root)
}

// CheckDeleteBranch fails unless a branch exists, and reads of the main branch can do without it.
func CheckDeleteBranch(ctx context.Context, table catalog.Table, name string) error {
	id := table.Info().ID
	if name == layout.MainBranch {
		return refuse("the branch main is table %s itself, and cannot be deleted", id)
	}
	if names, err := table.Branches(ctx); err != nil {
		return err
	} else if !slices.Contains(names, name) {
		return fmt.Errorf("branch %q of table %s %w", name, id, catalog.ErrNotFound)
	}
	main, err := table.Branch(ctx, layout.MainBranch)
	if err != nil {
		return err
	}
	schema, _, err := main.LatestSchema(ctx)
	if err != nil {
		return err
	}
	for _, option := range []options.Key{options.FallbackBranch, options.PrimaryBranch} {
		if option.Raw(schema) == name {
			return refuse("table %s reads the branch %q through %s; set that option to nothing first", id, name, option)
		}
	}
	return nil
}
