package put

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/blob"
)

const defaultTimeout = 30 * time.Second

// errHTTPNotFound is the one missing file that blob-write-null-on-fetch-failure does not cover.
const errHTTPNotFound = httpStatus(http.StatusNotFound)

// httpStatus is a reply that has no content for us.
type httpStatus int

func (s httpStatus) Error() string { return fmt.Sprintf("HTTP %d %s", int(s), http.StatusText(int(s))) }

// openHTTP starts a download, which fails once it has made no progress for c.Timeout.
func (c *copier) openHTTP(ctx context.Context, d blob.Descriptor) (_ io.ReadCloser, size int64, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	body := &download{ctx: ctx, cancel: cancel, timeout: cmp.Or(c.Timeout, defaultTimeout), body: http.NoBody}
	body.watchdog = time.AfterFunc(body.timeout, func() { cancel(fmt.Errorf("the server sent nothing for %v", body.timeout)) })
	defer func() {
		if err != nil {
			body.Close()
		}
		// Its text would show the query, which can be a credential.
		if withURL := new(*url.Error); errors.As(err, withURL) {
			err = (*withURL).Err
		}
	}()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.URI, nil)
	if err != nil {
		return nil, 0, err
	}
	// Offsets count the bytes as they are stored.
	request.Header.Set("Accept-Encoding", "identity")
	if d.Length > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", d.Offset, d.Offset+d.Length-1))
	} else if d.Offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.Offset))
	}
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // closed with body
	body.watchdog.Stop()
	if err != nil {
		return nil, 0, err
	}
	body.body = response.Body

	size, contentRange := response.ContentLength, response.Header.Get("Content-Range")
	switch response.StatusCode {
	case http.StatusOK: // the server ignores ranges
		if size >= 0 && size < d.Offset {
			return nil, 0, errPastEnd
		}
		body.skip, size = d.Offset, max(size-d.Offset, -1)
	case http.StatusPartialContent:
		var first, last, total int64
		n, _ := fmt.Sscanf(contentRange, "bytes %d-%d/%d", &first, &last, &total)
		if n < 2 || first != d.Offset || last < first {
			return nil, 0, fmt.Errorf("asked for bytes from %d, and got %q", d.Offset, contentRange)
		}
		// A server that sends less than the rest must not pass for a shorter file.
		size = max(last+1, total) - first
	case http.StatusRequestedRangeNotSatisfiable:
		if d.Length > 0 || strings.TrimPrefix(contentRange, "bytes */") != fmt.Sprint(d.Offset) {
			return nil, 0, errPastEnd
		}
		size = 0
	default:
		return nil, 0, httpStatus(response.StatusCode)
	}
	if d.Length >= 0 {
		size = d.Length
	}
	return body, size, nil
}

type download struct {
	body io.ReadCloser
	skip int64 // bytes of body that come before the range

	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer // runs only while the server is waited for
	timeout  time.Duration
}

func (d *download) Read(p []byte) (int, error) {
	for d.skip > 0 {
		n, err := d.read(p[:min(int64(len(p)), d.skip)])
		if d.skip -= int64(n); errors.Is(err, io.EOF) && d.skip > 0 {
			return 0, errPastEnd
		} else if err != nil {
			return 0, err
		}
	}
	return d.read(p)
}

func (d *download) read(p []byte) (int, error) {
	d.watchdog.Reset(d.timeout)
	defer d.watchdog.Stop()
	n, err := d.body.Read(p)
	if err != nil && d.ctx.Err() != nil {
		err = context.Cause(d.ctx)
	}
	return n, err
}

func (d *download) Close() error {
	d.watchdog.Stop()
	defer d.cancel(nil)
	return d.body.Close()
}
