package tree

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/storage"
)

// rawDir is a table's storage directory, or one below it.
type rawDir struct {
	scope
	relative string
	modTime  time.Time
}

func (d *rawDir) Attr() node.Attr { return node.Attr{ModTime: d.modTime} }

func (d *rawDir) timeKey() string { return path.Join(d.path, d.relative) }

// ModTime is the storage's own, where that has one. An object store has none.
func (d *rawDir) ModTime(ctx context.Context) (time.Time, error) {
	if !d.modTime.IsZero() {
		return d.modTime, nil
	}
	return d.tree.times.recheck(d.timeKey(), func() error {
		_, err := d.infos(ctx)
		return err
	})
}

// locate finds a child, or with an empty name the directory itself, if the caller may read it.
func (d *rawDir) locate(ctx context.Context, name string) (*cache.Files, string, error) {
	table, err := d.table(ctx)
	if err != nil {
		return nil, "", err
	}
	if err := table.Authorize(ctx); err != nil {
		return nil, "", err
	}
	// A symbolic link among the table's files must not lead out of it.
	location, err := d.tree.policy.Descriptor(ctx, table, storage.Join(table.Info().Location, d.relative, name))
	return table.Files(), location, err
}

func (d *rawDir) child(info storage.Info) node.Node {
	if info.IsDir {
		return &rawDir{scope: d.scope, relative: storage.Join(d.relative, info.Name), modTime: info.ModTime}
	}
	return rawFile{d, info}
}

// infos lists the directory, and notes its time.
func (d *rawDir) infos(ctx context.Context) ([]storage.Info, error) {
	files, location, err := d.locate(ctx, "")
	if err != nil {
		return nil, err
	}
	infos, err := files.List(ctx, location)
	// A table that a server has registered has no directory until it is written to.
	if errors.Is(err, fs.ErrNotExist) && d.relative == "" {
		err = nil
	}
	if err == nil && d.modTime.IsZero() {
		names := make([]string, len(infos))
		for i, info := range infos {
			names[i] = info.Name
		}
		d.tree.times.observe(d.timeKey(), versionOf(names...), time.Time{})
	}
	return infos, missingFile(err)
}

func (d *rawDir) List(ctx context.Context) (node.Listing, error) {
	infos, err := d.infos(ctx)
	d.tree.times.listed(d.timeKey(), len(infos))
	return listEach(infos, func(info storage.Info) node.Entry {
		return node.Entry{Name: info.Name, Node: d.child(info)}
	}), err
}

func (d *rawDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	files, location, err := d.locate(ctx, name)
	if err != nil {
		return nil, missingFile(err)
	}
	info, err := files.Stat(ctx, location)
	info.Name = name
	return d.child(info), missingFile(err)
}

func missingFile(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return refusal.ErrNotFound
	}
	return err
}

// rawFile is a file in storage, byte for byte.
type rawFile struct {
	dir  *rawDir
	info storage.Info
}

func (f rawFile) Attr() node.Attr {
	return node.Attr{Size: f.info.Size, ModTime: f.info.ModTime, Identity: "raw/" + f.info.Version}
}

func (f rawFile) Open(ctx context.Context) (node.Reader, error) {
	files, location, err := f.dir.locate(ctx, f.info.Name)
	if err != nil {
		return nil, err
	}
	return rawReader{files.Open(location, f.info.Size, f.info.Version)}, nil
}

type rawReader struct{ *cache.File }

func (r rawReader) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	if offset >= r.Size() {
		return 0, nil
	}
	return r.File.ReadAt(ctx, p[:min(int64(len(p)), r.Size()-offset)], offset)
}
