package webhdfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/paimonfs/paimonfs/storage"
)

// upload streams a file to a DataNode in one request.
type upload struct {
	body   *io.PipeWriter
	cancel context.CancelFunc
	done   chan struct{}
	err    error // of the request; set before done is closed
}

func (c *cluster) Create(ctx context.Context, target string) (storage.Writer, error) {
	// CREATE would make the parents, but without the umask. And a standby NameNode
	// redirects a CREATE as the active one does; this request moves on from it.
	if err := c.Mkdir(ctx, path.Dir(target)); err != nil {
		return nil, err
	}
	params := c.withMode(url.Values{"op": {"CREATE"}, "overwrite": {"false"}}, 0o666)
	response, err := c.askNameNode(ctx, http.MethodPut, target, params)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	ctx, cancel := context.WithCancel(ctx)
	source, sink := io.Pipe()
	request, err := c.redirected(ctx, response, source)
	if err != nil {
		cancel()
		return nil, err
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	// The transport waits for its read of the body even after a cancel.
	context.AfterFunc(ctx, func() { sink.CloseWithError(fs.ErrClosed) })

	u := &upload{body: sink, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(u.done)
		defer source.Close()
		var response *http.Response
		if response, u.err = c.askDataNode(request); u.err == nil {
			discard(response)
		}
	}()
	return u, nil
}

func (u *upload) Write(p []byte) (int, error) {
	n, err := u.body.Write(p)
	if err == nil {
		return n, nil
	}
	if <-u.done; u.err != nil {
		return n, u.err
	}
	return n, errors.New("the DataNode answered before it had the whole file")
}

func (u *upload) Commit() error {
	u.body.Close()
	<-u.done
	return u.err
}

// abortWait bounds the wait for a DataNode to finish an unwanted file.
const abortWait = 10 * time.Second

// Abort ends the upload in good order if it can. A DataNode that is merely cut
// off may create the file after its caller has deleted it.
func (u *upload) Abort() {
	u.body.Close()
	select {
	case <-u.done:
	case <-time.After(abortWait):
	}
	u.cancel()
	<-u.done
}
