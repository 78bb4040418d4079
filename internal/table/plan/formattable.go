package plan

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	// parallelListings is enough to hide an object store's latency.
	parallelListings = 16

	// maxFolderDepth ends a walk through symbolic links that form a loop.
	maxFolderDepth = 32
)

// listing is the files that some partitions of a format table had at one time. It
// does for such a table what a snapshot does for another.
type listing struct {
	query      string // the selection that was listed
	partitions []partitionFiles
	digest     [sha256.Size]byte
	newest     time.Time
}

// Current is Latest, but also takes a format table. The view of one has its schema
// and its partitions. For its rows, ask for Listed.
func Current(ctx context.Context, table catalog.Table, policy *access.Policy) (*View, error) {
	v, err := Latest(ctx, table, policy)
	if !errors.Is(err, errFormatTable) {
		return v, err
	}
	schema, _, err := table.LatestSchema(ctx)
	switch {
	case err != nil:
		return nil, err
	case !options.IsFormatTable(schema):
		return nil, errors.New("the table was replaced while it was being opened")
	case len(schema.PrimaryKeys) > 0:
		return nil, unsupported("a format table cannot have a primary key")
	}
	v = newView(table, schema, nil, policy)
	v.latest = true
	return v, nil
}

// IsFormatTable reports whether the table is plain files, and so has no snapshot.
func (v *View) IsFormatTable() bool { return options.IsFormatTable(v.Schema) }

// Listed returns a view that can be scanned for q. That of a format table holds the files
// that q's partitions have now, and its Key names them. Any other is v itself.
func (v *View) Listed(ctx context.Context, q Query) (*View, error) {
	if !v.IsFormatTable() || v.listing != nil {
		return v, nil
	}
	if err := fileOptions(v, v.Schema, nil).Check(""); err != nil {
		return nil, err
	}
	listed := newView(v.Table, v.Schema, nil, v.policy)
	listed.latest, listed.listing = true, &listing{}
	sel, possible := v.selection(q)
	if !possible {
		return listed, nil
	}
	query := sel.listingName(len(sel.dirs))
	var err error
	listed.listing, err = cache.Fresh(ctx, v.Table.Files(), v.Table.Info().Location, v.cacheKey(query), func(ctx context.Context) (*listing, int64, error) {
		folders, err := v.partitionFolders(ctx, sel)
		if err != nil {
			return nil, 0, err
		}
		partitions, err := v.listFolders(ctx, folders)
		l, files := newListing(query, partitions)
		return l, (1 + files) * manifest.EntrySize, err
	})
	return listed, err
}

func newListing(query string, partitions []partitionFiles) (_ *listing, files int64) {
	l, hash := &listing{query: query, partitions: partitions}, sha256.New()
	for _, p := range partitions {
		for _, e := range p.entries {
			fmt.Fprintf(hash, "%x %q %d %q %d\n", p.row, e.File.ExternalPath, e.File.Size, e.File.Version, e.File.CreationTime.UnixNano())
			if files++; e.File.CreationTime.After(l.newest) {
				l.newest = e.File.CreationTime
			}
		}
	}
	hash.Sum(l.digest[:0])
	return l, files
}

// listedFiles is liveFiles for a format table.
func (v *View) listedFiles(sel selection) ([]partitionFiles, error) {
	if v.listing == nil || v.listing.query != sel.listingName(len(sel.dirs)) {
		return nil, errFormatTable
	}
	return v.listing.partitions, nil
}

// listFolders returns the partitions that have files, given their sorted folders.
func (v *View) listFolders(ctx context.Context, folders []partitionFolder) (partitions []partitionFiles, _ error) {
	found := make([][]*manifest.Entry, len(folders))
	group, groupCtx := safe.NewGroup(ctx, parallelListings)
	for i, folder := range folders {
		group.Go(func() (err error) {
			// The catalog may place a partition anywhere.
			if folder.location != v.Table.Info().Location {
				if folder.location, err = v.Permit(groupCtx, folder.location, false); err != nil {
					return err
				}
			}
			found[i], err = v.appendFiles(groupCtx, nil, folder, "")
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, entries := range found {
		// Several folders can spell one partition, as month=1 and month=01 do.
		if last := len(partitions) - 1; last >= 0 && partitions[last].compare(folders[i].partitionID) == 0 {
			before := partitions[last].entries
			for _, e := range entries {
				e.File.MinSequence = before[len(before)-1].File.MinSequence + 1
			}
			partitions[last].entries = append(before, entries...)
		} else if len(entries) > 0 {
			partitions = append(partitions, partitionFiles{folders[i].partitionID, entries})
		}
	}
	return partitions, nil
}

// appendFiles appends the data files at any depth below a path within a partition's folder.
func (v *View) appendFiles(ctx context.Context, entries []*manifest.Entry, folder partitionFolder, below string) ([]*manifest.Entry, error) {
	dir := folder.location
	if below != "" {
		dir = storage.Join(dir, strings.TrimSuffix(below, "/"))
	}
	if strings.Count(below, "/") > maxFolderDepth {
		return nil, fmt.Errorf("%s is more than %d directories deep", dir, maxFolderDepth)
	}
	children, err := v.Table.Files().List(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return entries, nil
	} else if err != nil {
		return nil, err
	}
	for _, child := range children {
		if isHidden(child.Name) {
			continue
		}
		if !child.IsDir {
			entries = append(entries, &manifest.Entry{Partition: folder.row, TotalBuckets: -1, File: manifest.FileMeta{
				Name: below + child.Name, ExternalPath: storage.Join(dir, child.Name), Size: child.Size, Version: child.Version,
				RowCount: -1, SchemaID: v.Schema.ID, CreationTime: child.ModTime,
			}})
			continue
		}
		isMetadata, err := v.holdsSchemas(ctx, dir, child.Name)
		if err == nil && !isMetadata {
			entries, err = v.appendFiles(ctx, entries, folder, below+child.Name+"/")
		}
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// isHidden is true for what writers keep beside the data, such as _SUCCESS, _temporary and .part.crc.
func isHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// holdsSchemas reports whether a directory is that in which a filesystem catalog keeps the table's schemas.
func (v *View) holdsSchemas(ctx context.Context, parent, name string) (bool, error) {
	if name != string(catalog.SchemaDocument) || parent != v.Table.Info().Location {
		return false, nil
	}
	children, err := v.Table.Files().List(ctx, storage.Join(parent, name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return slices.ContainsFunc(children, func(child storage.Info) bool { return child.Name == fmt.Sprint(name, "-", v.Schema.ID) }), err
}

// addListed adds the files of a format table's partition, in the order of their paths.
func (p *planner) addListed(entries []*manifest.Entry) error {
	for _, e := range entries {
		if err := p.addFile(e, position(nil).number(e.File.MinSequence).text([]byte(e.File.Name))); err != nil {
			return err
		}
	}
	return nil
}
