package object

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// maxSinglePut is the largest file that is held back, and sent in one request.
const maxSinglePut = 4 << 20

// upload holds a small file until Commit, and streams a larger one to Client.Upload.
type upload struct {
	client        Client
	location, key string
	ctx           context.Context
	cancel        context.CancelCauseFunc // its cause is the writer's first failure

	buffer []byte
	stream *io.PipeWriter // nil while the file is small
	done   chan struct{}  // closed when Client.Upload has returned result
	result error
}

// Create implements storage.Store.
func (s *Store) Create(ctx context.Context, location string) (_ storage.Writer, err error) {
	defer remote.Annotate(&err, "write", location)
	key, err := s.fileKey(location)
	if err = errors.Join(err, ctx.Err(), remote.CheckKey(key)); err != nil {
		return nil, err
	}
	u := &upload{client: s.client, location: location, key: key}
	u.ctx, u.cancel = context.WithCancelCause(ctx)
	return u, nil
}

func (u *upload) Write(p []byte) (written int, err error) {
	defer remote.Annotate(&err, "write", u.location)
	if err := context.Cause(u.ctx); err != nil {
		return 0, err
	}
	if u.stream == nil {
		if len(u.buffer)+len(p) <= maxSinglePut {
			u.buffer = append(u.buffer, p...)
			return len(p), nil
		}
		u.startStream()
	}
	if written, err = u.stream.Write(p); err != nil {
		return written, context.Cause(u.ctx)
	}
	return written, nil
}

func (u *upload) startStream() {
	rest, stream := io.Pipe()
	content := io.MultiReader(bytes.NewReader(u.buffer), rest)
	u.buffer, u.stream, u.done = nil, stream, make(chan struct{})
	// Both ends then get io.ErrClosedPipe, which no SDK takes for the end of the file.
	context.AfterFunc(u.ctx, func() { rest.Close() })
	go func() {
		defer close(u.done)
		if u.result = u.client.Upload(u.ctx, u.key, content); u.result != nil {
			u.cancel(u.result)
		}
	}()
}

func (u *upload) Commit() (err error) {
	defer remote.Annotate(&err, "write", u.location)
	defer u.Abort()
	if err := context.Cause(u.ctx); err != nil {
		return err
	}
	if u.stream == nil {
		return Repeat(u.ctx, func() error { return u.client.Put(u.ctx, u.key, u.buffer, false) })
	}
	u.stream.Close()
	<-u.done
	return u.result
}

// Abort leaves the parts that were sent to the service, which drops them after a week.
func (u *upload) Abort() {
	u.cancel(fs.ErrClosed)
	u.buffer = nil
	if u.stream != nil {
		<-u.done
	}
}
