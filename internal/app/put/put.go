// Package put copies local files, URIs and the targets of descriptors into a blob
// directory, or loads them as rows. Each arrives whole or not at all.
package put

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	parallelCopies = 4
	bufferSize     = 1 << 20
)

// Request is one copy.
type Request struct {
	Sources []string // see SourceHelp
	Target  node.MutableDir
	Name    string // if set, the name that the only source gets

	Store   storage.Store     // reads URIs other than http(s)
	Timeout time.Duration     // how long an HTTP server may stay silent; default 30 s
	Options map[string]string // override the table's NullOnMissingFile and NullOnFetchFailure

	// Progress and Warn may be nil. Their calls never overlap. Warn is told of each
	// NULL that is written; by default it logs.
	Progress func(Progress)
	Warn     func(error)
}

// Progress is how far a copy has come.
type Progress struct {
	Name              string // of the file that moved last
	Files, TotalFiles int
	Bytes, TotalBytes int64 // the total grows as sizes become known
}

// Dir is what a blob directory offers beyond an ordinary one.
type Dir interface {
	node.MutableDir

	// CreateNull stages a NULL value, or a NULL element, under a name.
	CreateNull(ctx context.Context, name string) error
	// Describe returns the table's schema, the BLOB column and, if the directory is
	// a row of an ARRAY<BLOB> column, that row's name. The schema is nil if it cannot be read.
	Describe() (schema *spec.Schema, column, row string)
	// Elements returns the names of an ARRAY row's committed elements in order, NULL ones included.
	Elements(ctx context.Context) ([]string, error)
	// Canonical returns one path for all the names that lead to one file, whether or not it exists yet.
	Canonical(ctx context.Context, name string) (string, error)
	// Hold keeps the directory from being committed by a timer, until release is called.
	Hold() (release func())
}

// Writer is what a Dir's writers offer beyond ordinary ones.
type Writer interface {
	node.Writer

	// Discard takes the place of Close, and leaves the name as it was before the open.
	Discard() error
}

// Copy stages the sources in the target, as cp -r would; the caller commits them.
// It stops at the first failure. Values that were whole by then stay staged.
func Copy(ctx context.Context, request Request) error {
	target, ok := request.Target.(Dir)
	if !ok {
		return refusal.Errorf(syscall.EINVAL, "the target is not a blob directory, such as DB/TABLE/blobs")
	}
	c := &copier{Request: request, claimed: map[string]*item{}}
	items, err := c.resolveAll(ctx)
	if err != nil {
		return err
	}
	c.count(items)

	c.group, ctx = errgroup.WithContext(ctx)
	c.group.SetLimit(parallelCopies + 1) // one more for the walk of the sources
	c.group.Go(func() error { return c.copyChildren(ctx, target, "", items, func() error { return nil }) })
	return c.group.Wait()
}

type copier struct {
	Request
	group *errgroup.Group

	mu       sync.Mutex // also held while Progress and Warn run
	progress Progress
	claimed  map[string]*item // by Dir.Canonical
}

func (c *copier) resolveAll(ctx context.Context) (items []*item, err error) {
	if c.Name != "" && len(c.Sources) != 1 {
		return nil, fmt.Errorf("%d sources cannot all be named %q; give a directory as the target", len(c.Sources), c.Name)
	}
	for _, source := range c.Sources {
		it, err := c.resolve(ctx, source)
		if err != nil {
			return nil, err
		}
		if c.Name != "" {
			it.name = c.Name
		}
		if it.isDir && (it.name == "." || it.name == ".." || it.name == "/") {
			items = append(items, it.children...)
		} else {
			items = append(items, it)
		}
	}
	named := map[string]*item{}
	for _, it := range items {
		if it.name == "." || it.name == ".." || strings.ContainsAny(it.name, "/\x00") {
			return nil, fmt.Errorf("%s cannot be named %q; add #name=NAME to it", it.label, it.name)
		}
		if other := named[it.name]; other != nil {
			return nil, fmt.Errorf("%s and %s would both be named %q; add #name=NAME to a URI, or copy them one at a time", other.label, it.label, it.name)
		}
		named[it.name] = it
	}
	return items, nil
}

func (c *copier) count(items []*item) {
	for _, it := range items {
		if it.isDir {
			c.count(it.children)
		} else {
			c.progress.TotalFiles++
			c.progress.TotalBytes += max(it.size, 0)
		}
	}
}

func (c *copier) advance(name string, files int, bytes, moreExpected int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &c.progress
	p.Name, p.Files, p.Bytes, p.TotalBytes = name, p.Files+files, p.Bytes+bytes, p.TotalBytes+moreExpected
	if c.Progress != nil {
		c.Progress(*p)
	}
}

func (c *copier) warn(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Warn != nil {
		c.Warn(err)
	} else {
		slog.Warn(err.Error())
	}
}

// copyInto copies items into a directory, whose path from the target is prefix.
func (c *copier) copyInto(ctx context.Context, dir Dir, prefix string, items []*item) error {
	for _, it := range items {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !it.isDir {
			c.group.Go(func() error { return c.copyValue(ctx, dir, prefix, []*item{it}) })
			continue
		}
		child, made, err := subdirectory(ctx, dir, it.name)
		if err != nil {
			return fmt.Errorf("copy %s: %w", it.label, err)
		}
		undo := func() error { return nil }
		if made {
			undo = func() error { return dir.Rmdir(context.WithoutCancel(ctx), it.name) }
		}
		if err := c.copyChildren(ctx, child, prefix+it.name+"/", it.children, undo); err != nil {
			return err
		}
	}
	return nil
}

// copyChildren is copyInto for a directory that may be an ARRAY row. If its elements
// cannot be copied, undo keeps a new row from staying behind as an empty array.
func (c *copier) copyChildren(ctx context.Context, dir Dir, prefix string, items []*item, undo func() error) error {
	schema, _, row := dir.Describe()
	if schema == nil {
		return errors.New("cannot read the schema of the target's table")
	}
	if row == "" {
		return c.copyInto(ctx, dir, prefix, items)
	}
	defer dir.Hold()()
	if err := number(ctx, dir, items); err != nil {
		return errors.Join(err, undo())
	}
	if err := c.copyValue(ctx, dir, prefix, items); err != nil {
		return errors.Join(err, undo())
	}
	return nil
}

// number gives each item its index in the row's array: that of the element
// which it replaces, or else the next one, in the natural order of names.
func number(ctx context.Context, row Dir, items []*item) error {
	names, err := row.Elements(ctx)
	indexes := make(map[string]int, len(names))
	for i, name := range names {
		indexes[name] = i
	}
	next := len(names)
	for _, it := range slices.SortedFunc(slices.Values(items), func(a, b *item) int { return paths.CompareNaturally(a.name, b.name) }) {
		var replaces bool
		if it.index, replaces = indexes[it.name]; !replaces {
			it.index, next = next, next+1
		}
	}
	return err
}

func subdirectory(ctx context.Context, parent Dir, name string) (dir Dir, made bool, err error) {
	found, err := parent.Lookup(ctx, name)
	if made = errors.Is(err, refusal.ErrNotFound); made {
		found, err = parent.Mkdir(ctx, name)
	}
	if err != nil {
		return nil, false, err
	}
	dir, ok := found.(Dir)
	if !ok {
		return nil, false, refusal.Errorf(syscall.ENOTDIR, "%q is there already, and is not a directory that takes files", name)
	}
	return dir, made, nil
}

// staged is a file that has been copied but not yet kept.
type staged struct {
	*item
	file     node.MutableFile
	writer   Writer
	replaces bool  // an older file
	null     error // why it is to be NULL instead, if it is
}

// copyValue copies one BLOB, or elements of one ARRAY. None is kept until all have arrived.
func (c *copier) copyValue(ctx context.Context, dir Dir, prefix string, items []*item) (err error) {
	var files []*staged
	defer func() {
		for _, file := range files {
			err = errors.Join(err, file.writer.Discard())
		}
	}()
	for _, it := range items {
		file, err := c.create(ctx, dir, it)
		if err == nil {
			files = append(files, file)
			err = c.fill(ctx, dir, prefix+it.name, file)
		}
		if err != nil {
			return locate(dir, prefix, it, err)
		}
	}

	// From here on, an interrupt would only split the value.
	ctx = context.WithoutCancel(ctx)
	// NULL in place of a file is a removal, which the directory may refuse. Try one first, before anything is kept.
	if i := slices.IndexFunc(files, func(f *staged) bool { return f.null != nil && f.replaces }); i > 0 {
		files[0], files[i] = files[i], files[0]
	}
	for len(files) > 0 {
		file := files[0]
		files = files[1:]
		if err := file.keep(ctx, dir); err != nil {
			return locate(dir, prefix, file.item, err)
		}
		if file.null != nil {
			c.warn(fmt.Errorf("%w; wrote NULL", locate(dir, prefix, file.item, file.null)))
		}
		c.advance(prefix+file.name, 1, 0, 0)
	}
	return nil
}

// locate says which value an error is about.
func locate(dir Dir, prefix string, it *item, err error) error {
	_, column, row := dir.Describe()
	if row != "" {
		return fmt.Errorf("field %q, row %q, element %q at index %d: copy %s: %w", column, row, it.name, it.index, it.label, err)
	}
	return fmt.Errorf("field %q, row %q: copy %s: %w", column, prefix+it.name, it.label, err)
}

// claim refuses an item that would replace another of the same copy.
func (c *copier) claim(ctx context.Context, dir Dir, it *item) error {
	path, err := dir.Canonical(ctx, it.name)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if other := c.claimed[path]; other != nil {
		return refusal.Errorf(syscall.EEXIST, "it and %s would be one file in the table; rename one of them", other.label)
	}
	c.claimed[path] = it
	return nil
}

func (c *copier) create(ctx context.Context, dir Dir, it *item) (*staged, error) {
	if it.isDir {
		return nil, refusal.Errorf(syscall.EISDIR, "an element of an array cannot be a directory")
	}
	if err := c.claim(ctx, dir, it); err != nil {
		return nil, err
	}
	s := &staged{item: it}
	var writer node.Writer
	found, err := dir.Lookup(ctx, it.name)
	if errors.Is(err, refusal.ErrNotFound) {
		s.file, writer, err = dir.Create(ctx, it.name)
	} else if file, ok := found.(node.MutableFile); ok && err == nil {
		s.file, s.replaces = file, true
		writer, err = file.OpenWrite(ctx, true)
		if stale, ok := errors.AsType[*refusal.Error](err); ok && stale.Errno == syscall.ESTALE { // the name no longer leads to that file
			s.replaces = false
			s.file, writer, err = dir.Create(ctx, it.name)
		}
	} else if err == nil {
		err = refusal.Errorf(syscall.EEXIST, "%q is there already, and is not a file that can be written", it.name)
	}
	if err != nil {
		return nil, err
	}
	var ok bool
	if s.writer, ok = writer.(Writer); !ok {
		return nil, errors.Join(errors.New("the target cannot discard a failed file"), writer.Close())
	}
	return s, nil
}

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// fill copies the bytes, or decides on NULL.
func (c *copier) fill(ctx context.Context, dir Dir, name string, file *staged) error {
	expected := max(file.size, 0) // in the total so far
	r, size, err := file.open(ctx)
	if err != nil {
		if schema, _, _ := dir.Describe(); file.remote && ctx.Err() == nil && c.becomesNull(schema, err) {
			file.null = err
			c.advance(name, 0, 0, -expected)
			return nil
		}
		return err
	}
	defer r.Close()
	source := io.Reader(r)
	if size >= 0 {
		source = io.LimitReader(r, size)
	}

	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	for copied := int64(0); ctx.Err() == nil; {
		n, readErr := source.Read(buffer[:])
		if n > 0 {
			if err := file.writer.WriteAt(ctx, buffer[:n], copied); err != nil {
				return err
			}
			copied += int64(n)
			more := max(size, copied) - expected
			expected += more
			c.advance(name, 0, int64(n), more)
		}
		switch {
		case readErr == io.EOF && copied < size:
			return fmt.Errorf("it ended after %d of its %d bytes: %w", copied, size, io.ErrUnexpectedEOF)
		case readErr == io.EOF:
			return nil
		case readErr != nil:
			return fmt.Errorf("read at byte %d: %w", copied, readErr)
		}
	}
	return ctx.Err()
}

// keep stages the file or its NULL. It closes or discards the writer, even on failure.
func (s *staged) keep(ctx context.Context, dir Dir) (err error) {
	if s.null != nil {
		if err := s.writer.Discard(); err != nil {
			return err
		}
		return dir.CreateNull(ctx, s.name)
	}
	if !s.modTime.IsZero() {
		err = s.file.SetModTime(ctx, s.modTime)
	}
	if err == nil {
		err = s.writer.Flush(ctx)
	}
	if err != nil {
		return errors.Join(err, s.writer.Discard())
	}
	return s.writer.Close()
}
