package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/cast"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/partition"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// partitionFolder is where a format table keeps a partition, or those with some leading values.
type partitionFolder struct {
	partitionID
	location string
	values   []*column.Vector // of one value each
	modTime  time.Time
}

// partitionFolders returns the folders of a format table's selected partitions, in
// order. A table without partition keys has one.
func (v *View) partitionFolders(ctx context.Context, sel selection) ([]partitionFolder, error) {
	folders, err := v.registeredFolders(ctx, sel)
	if errors.Is(err, errors.ErrUnsupported) {
		folders, err = v.walkFolders(ctx, sel)
	}
	for i := range folders {
		folders[i].row = column.EncodeRow(folders[i].values, 0)
	}
	slices.SortFunc(folders, func(a, b partitionFolder) int {
		return cmp.Or(a.compare(b.partitionID), strings.Compare(a.location, b.location))
	})
	return folders, err
}

// passing keeps the folders whose values, for the first levels keys, pass the selection's filter.
func (sel selection) passing(folders []partitionFolder, levels int) []partitionFolder {
	fields := sel.fields[:levels]
	condition := sel.filter.Restrict(fieldNames(fields))
	return slices.DeleteFunc(folders, func(f partitionFolder) bool {
		return condition != nil && len(condition.Select(fields, &column.Batch{Len: 1, Columns: f.values})) == 0
	})
}

// walkFolders lists a level of directories for each partition key, and enters only those that are selected.
func (v *View) walkFolders(ctx context.Context, sel selection) ([]partitionFolder, error) {
	folders := []partitionFolder{{location: v.Table.Info().Location}}
	for level := range sel.fields {
		found := make([][]partitionFolder, len(folders))
		group, groupCtx := safe.NewGroup(ctx, parallelListings)
		for i, parent := range folders {
			group.Go(func() (err error) {
				if found[i], err = v.subfolders(groupCtx, parent); err == nil && level < len(sel.dirs) {
					from := sort.Search(len(found[i]), func(n int) bool { return found[i][n].dirs[level] >= sel.dirs[level] })
					to := sort.Search(len(found[i]), func(n int) bool { return found[i][n].dirs[level] > sel.dirs[level] })
					found[i] = found[i][from:to]
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		folders = sel.passing(slices.Concat(found...), level+1)
	}
	return folders, nil
}

// subfolders returns the directories that give the next key a value, by readable name. The slice is shared.
func (v *View) subfolders(ctx context.Context, parent partitionFolder) ([]partitionFolder, error) {
	hasSchemas, err := v.holdsSchemas(ctx, parent.location, string(catalog.SchemaDocument))
	if err != nil {
		return nil, err
	}
	type result struct {
		folders []partitionFolder
		err     error
	}
	level := len(parent.values)
	found, err := cache.Derive(ctx, v.Table.Files(), parent.location, v.cacheKey("folders"), func(children []storage.Info) (r result) {
		for _, child := range children {
			text, isPartition := v.valueInName(level, child.Name)
			if !child.IsDir || !isPartition || hasSchemas && child.Name == string(catalog.SchemaDocument) {
				continue
			}
			folder := partitionFolder{location: storage.Join(parent.location, child.Name), modTime: child.ModTime}
			value, err := v.partitionValue(level, text)
			if err != nil {
				return result{err: fmt.Errorf("the directory %s: %w", folder.location, err)}
			}
			folder.values = append(slices.Clip(parent.values), value)
			folder.dirs = v.Layout.DirsOf(folder.values, 0)
			r.folders = append(r.folders, folder)
		}
		slices.SortFunc(r.folders, func(a, b partitionFolder) int { return strings.Compare(a.dirs[level], b.dirs[level]) })
		return r
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return found.folders, cmp.Or(err, found.err)
}

// valueInName returns the unescaped value that a directory's name gives a key.
func (v *View) valueInName(level int, name string) (text string, isPartition bool) {
	if options.OnlyValuesInPaths.Of(v.Schema) {
		return partition.Unescape(name), !isHidden(name) || name == v.Layout.DefaultName
	}
	at := strings.LastIndexByte(name[:len(name)-1], '=')
	if at < 0 || isHidden(name) || partition.Unescape(name[:at]) != v.Layout.Fields[level].Name {
		return "", false
	}
	return partition.Unescape(name[at+1:]), true
}

// partitionValue casts a value from text, as Java does for a format table.
func (v *View) partitionValue(level int, text string) (*column.Vector, error) {
	key := v.Layout.Fields[level]
	value := column.New(key.Type, 1)
	switch parse := cast.Parser(key.Type, v.Zone()); {
	case text == v.Layout.DefaultName:
		value.AppendNull()
	case value.Layout == column.Bytes:
		value.AppendString(text)
	case parse == nil:
		return nil, unsupported("a format table's partition key cannot have the type %s", key.Type)
	case isInteger(key.Type.Kind) && strings.Contains(text, ".") || parse(value, text) != nil:
		return nil, fmt.Errorf("%q is not a value of type %s for the partition key %s, nor the table's partition.default-name", text, key.Type, key.Name)
	}
	return value, nil
}

// registeredFolders asks the catalog, which alone says what partitions a table with
// metastore.partitioned-table has. For another it fails with errors.ErrUnsupported.
func (v *View) registeredFolders(ctx context.Context, sel selection) ([]partitionFolder, error) {
	if len(sel.fields) == 0 || !options.MetastorePartitioned.Of(v.Schema) {
		return nil, errors.ErrUnsupported
	}
	prefix, predicate := sel.filter.Pushdown(sel.fields)
	if named := v.catalogPrefix(sel); len(named) > len(prefix) {
		prefix = named
	}
	// A prefix is matched as text, and a number may be registered as 01.
	if other := slices.IndexFunc(sel.fields, func(f spec.Field) bool { return f.Type.Kind != spec.VarChar }); other >= 0 {
		prefix = prefix[:min(len(prefix), other)]
	}
	registered, err := v.Table.Partitions(ctx, prefix, predicate)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, unsupported("a format table with metastore.partitioned-table=true needs a REST catalog, which says what partitions it has")
	} else if err != nil {
		return nil, err
	}
	folders, locations := make([]partitionFolder, 0, len(registered)), map[string]bool{}
	for _, r := range registered {
		folder, err := v.registeredFolder(r)
		if err != nil {
			return nil, fmt.Errorf("the catalog's partition %v: %w", r.Spec, err)
		}
		if !slices.Equal(folder.dirs[:len(sel.dirs)], sel.dirs) {
			continue
		}
		if locations[folder.location] {
			return nil, fmt.Errorf("the catalog has two partitions at %s", folder.location)
		}
		folders, locations[folder.location] = append(folders, folder), true
	}
	return sel.passing(folders, len(sel.fields)), nil
}

func (v *View) registeredFolder(r catalog.Partition) (partitionFolder, error) {
	folder := partitionFolder{location: v.Table.Info().Location}
	for level, key := range v.Layout.Fields {
		text := r.Spec[key.Name]
		name := partition.Escape(text)
		if !options.OnlyValuesInPaths.Of(v.Schema) {
			name = partition.Escape(key.Name) + "=" + name
		}
		if text == "" || name == "." || name == ".." {
			return folder, fmt.Errorf("%q cannot name a directory", text)
		}
		value, err := v.partitionValue(level, text)
		if err != nil {
			return folder, err
		}
		folder.location, folder.values = storage.Join(folder.location, name), append(folder.values, value)
	}
	if own, elsewhere := r.Options[options.Path.String()]; elsewhere {
		folder.location = strings.TrimRight(partition.Unescape(own), "/")
	}
	if r.LastFileCreationTime > 0 {
		folder.modTime = time.UnixMilli(r.LastFileCreationTime).UTC()
	}
	folder.dirs = v.Layout.DirsOf(folder.values, 0)
	return folder, nil
}

// folderPartitions is Partitions for a format table. It lists files only if one
// partition is selected by name. Otherwise their totals are -1, as Records always is.
func (v *View) folderPartitions(ctx context.Context, sel selection) (partitions []Partition, _ error) {
	if err := v.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	folders, err := v.partitionFolders(ctx, sel)
	if err != nil {
		return nil, err
	}
	for _, f := range slices.CompactFunc(slices.Clone(folders), func(a, b partitionFolder) bool { return slices.Equal(a.dirs, b.dirs) }) {
		partitions = append(partitions, Partition{
			Dirs: f.dirs, Spec: v.Layout.Values(f.dirs), Files: -1, Bytes: -1, Records: -1, TotalBuckets: -1, LastFileTime: f.modTime,
		})
	}
	if len(partitions) != 1 || len(sel.dirs) < len(sel.fields) {
		return partitions, nil
	}
	listed, err := v.listFolders(ctx, folders)
	only := &partitions[0]
	only.Files, only.Bytes = 0, 0
	for _, p := range listed {
		for _, e := range p.entries {
			only.Files, only.Bytes = only.Files+1, only.Bytes+e.File.Size
		}
	}
	return partitions, err
}
