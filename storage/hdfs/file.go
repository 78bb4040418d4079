package hdfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	gohdfs "github.com/colinmarc/hdfs/v2"

	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
	"github.com/paimonfs/paimonfs/storage/internal/watch"
)

type reader struct {
	ctx               context.Context
	session           *session // nil once closed
	file              *gohdfs.FileReader
	location, version string
	remaining         int64
}

func (c *cluster) Open(ctx context.Context, location, target string, offset, length int64) (io.ReadCloser, error) {
	s, err := c.borrow(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.patience = watch.Timeout(ctx) * 3 / 4
	s.mu.Unlock()
	r := &reader{ctx: ctx, session: s, location: location}
	if err := s.run(ctx, func() error { return r.open(target, offset, length) }); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *reader) open(target string, offset, length int64) (err error) {
	client := r.session.client
	if r.file, err = client.Open(target); err != nil {
		return withReason(client, target, err)
	}
	info := describe(r.file.Stat())
	if info.IsDir {
		return remote.ErrDirectory
	}
	r.version, r.remaining = info.Version, max(info.Size-offset, 0)
	toTheEnd := length < 0 || length > r.remaining
	if !toTheEnd {
		r.remaining = length
	}
	if r.remaining == 0 {
		return nil
	}
	if err := refuseStriped(r.file.Stat()); err != nil {
		return err
	}
	if _, err := r.file.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	// An empty read fetches the block list. That is a second request by name, so
	// a file replaced in between would be read to the old one's length.
	if _, err := r.file.Read(nil); err != nil || !toTheEnd {
		return err
	}
	now, err := client.Stat(target)
	if err == nil && describe(now).Version != r.version {
		return remote.Errorf(storage.ErrUnavailable, nil, "the file is changing")
	}
	return err
}

func (r *reader) Version() string { return r.version }

func (r *reader) Read(p []byte) (n int, err error) {
	if r.remaining == 0 {
		return 0, io.EOF
	}
	defer remote.Annotate(&err, "read", r.location)
	if r.session == nil {
		return 0, fs.ErrClosed
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	err = r.session.run(r.ctx, func() (err error) {
		n, err = r.file.Read(p[:min(int64(len(p)), r.remaining)])
		return err
	})
	r.remaining -= int64(n)
	return n, err
}

func (r *reader) Close() error {
	if r.session == nil {
		return nil
	}
	if r.file != nil {
		r.file.Close()
	}
	r.session.giveBack()
	r.session = nil
	return nil
}

type writer struct {
	ctx     context.Context
	session *session // nil once finished
	file    *gohdfs.FileWriter
}

func (c *cluster) Create(ctx context.Context, target string) (storage.Writer, error) {
	s, err := c.borrow(ctx)
	if err != nil {
		return nil, err
	}
	w := &writer{ctx: ctx, session: s}
	err = s.run(ctx, func() error {
		dir := path.Dir(target)
		info, err := stat(s.client, dir)
		if errors.Is(err, fs.ErrNotExist) {
			if err = c.mkdirs(s.client, dir); err == nil {
				info, err = stat(s.client, dir)
			}
		}
		if err != nil {
			return err
		}
		if err := refuseStriped(info); err != nil {
			return err
		}
		mode, err := c.fileMode(s.client, dir, info)
		if err != nil {
			return err
		}
		defaults, err := s.client.ServerDefaults()
		if err != nil {
			return err
		}
		w.file, err = s.client.CreateFile(target, defaults.Replication, defaults.BlockSize, mode)
		return err
	})
	if err != nil {
		s.giveBack()
		return nil, err
	}
	return w, nil
}

func (w *writer) Write(p []byte) (n int, err error) {
	if len(p) == 0 { // the library would allocate a block for it
		return 0, nil
	}
	err = w.session.run(w.ctx, func() (err error) {
		n, err = w.file.Write(p)
		return err
	})
	return n, err
}

// replicationWait bounds the wait for the DataNodes to report the last block.
const replicationWait = 30 * time.Second

func (w *writer) Commit() error {
	err := w.session.run(w.ctx, func() error {
		if err := w.file.Sync(); err != nil {
			return err
		}
		deadline := time.Now().Add(replicationWait)
		for pause := 2 * time.Millisecond; ; pause = min(2*pause, time.Second) {
			err := w.file.Close()
			if !gohdfs.IsErrReplicating(err) || time.Now().After(deadline) {
				return err
			}
			select {
			case <-time.After(pause):
			case <-w.ctx.Done():
				return w.ctx.Err()
			}
		}
	})
	if err == nil {
		w.session.giveBack()
		w.session = nil
	}
	return err
}

// Abort ends the session, and with it the lease on the unfinished file.
func (w *writer) Abort() {
	if w.session == nil {
		return
	}
	w.session.kill()
	_ = w.file.Abandon() // stops the pipeline's goroutines; its request cannot succeed now
	w.session.broken = true
	w.session.giveBack()
	w.session = nil
}
