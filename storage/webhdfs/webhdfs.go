// Package webhdfs is the store for HDFS over HTTP: a NameNode's WebHDFS, or an
// HttpFS gateway.
package webhdfs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"

	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/hadoop"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// Open is the storage.Opener for the schemes webhdfs and swebhdfs. The
// authority is HOST[:PORT], or a nameservice of the Hadoop configuration.
func Open(options map[string]string, scheme, authority string) (storage.Store, error) {
	if err := storeconf.CheckEncryption(options, scheme); err != nil {
		return nil, err
	}
	conf, err := hadoop.LoadConf(options)
	if err != nil {
		return nil, err
	}
	c := &cluster{protocol: "http", token: options["webhdfs.delegation-token"], http: remote.NewHTTPClient(nil, nil)}
	port := 9870
	if scheme == "swebhdfs" {
		c.protocol, port = "https", 9871
	}
	if c.nameNodes, err = conf.NameNodes(authority, c.protocol, port); err != nil {
		return nil, err
	}
	if c.umask, err = conf.Umask(); err != nil {
		return nil, err
	}
	if c.token == "" {
		if c.kerberos, err = hadoop.NewKerberos(options, conf); err != nil {
			return nil, err
		}
	}
	if c.token == "" && c.kerberos == nil {
		if c.user, err = conf.User(); err != nil {
			return nil, err
		}
	}
	return hadoop.NewStore(c), nil
}

type cluster struct {
	protocol  string
	nameNodes []string
	umask     fs.FileMode
	http      *http.Client

	// One of these three is set.
	user, token string
	kerberos    *hadoop.Kerberos

	active    atomic.Int32           // index of the NameNode to ask first
	cookie    atomic.Pointer[cookie] // spares a Kerberos exchange per request
	noBatches atomic.Bool            // the server lacks LISTSTATUS_BATCH
}

func (c *cluster) Close() error {
	c.http.CloseIdleConnections()
	c.kerberos.Close()
	return nil
}

type fileStatus struct {
	PathSuffix       string
	Type             string
	Length           int64
	ModificationTime int64
	FileID           uint64
}

func (s fileStatus) describe(name string) storage.Info {
	return hadoop.Describe(name, s.Type == "DIRECTORY", s.Length, s.ModificationTime, s.FileID)
}

type fileStatuses struct {
	FileStatuses *struct{ FileStatus []fileStatus }
}

var errNotWebHDFS = errors.New("the answer is not WebHDFS's; check that the port is the NameNode's HTTP port")

// query makes a request whose answer is JSON, or empty.
func (c *cluster) query(ctx context.Context, method, path string, params url.Values, answer any) error {
	response, err := c.askNameNode(ctx, method, path, params)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return remote.TransportError(ctx, err, response.Request.URL.Host, "")
	}
	if response.StatusCode >= 300 || len(data) > 0 && json.Unmarshal(data, answer) != nil {
		return errNotWebHDFS
	}
	return nil
}

// maxAnswer holds an unbatched listing of about a million files.
const maxAnswer = 256 << 20

func (c *cluster) Stat(ctx context.Context, target string) (storage.Info, error) {
	var answer struct{ FileStatus *fileStatus }
	if err := c.query(ctx, http.MethodGet, target, url.Values{"op": {"GETFILESTATUS"}}, &answer); err != nil {
		return storage.Info{}, err
	}
	if answer.FileStatus == nil {
		return storage.Info{}, errNotWebHDFS
	}
	return answer.FileStatus.describe(path.Base(target)), nil
}

func (c *cluster) List(ctx context.Context, dir string) ([]storage.Info, error) {
	var children []storage.Info
	for after := ""; ; {
		batch, more, err := c.listBatch(ctx, dir, after)
		if err != nil {
			return nil, err
		}
		for _, status := range batch {
			if status.PathSuffix == "" {
				return nil, remote.Errorf(fs.ErrNotExist, nil, "it is not a directory")
			}
			children = append(children, status.describe(status.PathSuffix))
		}
		if !more {
			return children, nil
		}
		if len(batch) == 0 || batch[len(batch)-1].PathSuffix == after {
			return nil, errors.New("the server's listing does not advance")
		}
		after = batch[len(batch)-1].PathSuffix
	}
}

func (c *cluster) listBatch(ctx context.Context, dir, after string) (batch []fileStatus, more bool, err error) {
	var answer struct {
		fileStatuses
		DirectoryListing struct {
			PartialListing   fileStatuses
			RemainingEntries int64
		}
	}
	params := url.Values{"op": {"LISTSTATUS_BATCH"}}
	if after != "" {
		params.Set("startAfter", after)
	}
	whole := after == "" && c.noBatches.Load()
	if !whole {
		err = c.query(ctx, http.MethodGet, dir, params, &answer)
		refusal, refused := errors.AsType[*RefusedError](err)
		whole = after == "" && refused && refusal.Status == http.StatusBadRequest
	}
	listing := &answer.DirectoryListing.PartialListing
	if whole {
		if err = c.query(ctx, http.MethodGet, dir, url.Values{"op": {"LISTSTATUS"}}, &answer); err == nil {
			c.noBatches.Store(true)
		}
		listing = &answer.fileStatuses
	}
	if err != nil {
		return nil, false, err
	}
	if listing.FileStatuses == nil {
		return nil, false, errNotWebHDFS
	}
	return listing.FileStatuses.FileStatus, answer.DirectoryListing.RemainingEntries > 0, nil
}

// Open asks for the status first. It gives the version, and the length by which
// a broken transfer is told from a finished one.
func (c *cluster) Open(ctx context.Context, location, target string, offset, length int64) (io.ReadCloser, error) {
	info, err := c.Stat(ctx, target)
	if err != nil {
		return nil, err
	}
	if info.IsDir {
		return nil, remote.ErrDirectory
	}
	params := url.Values{"op": {"OPEN"}, "offset": {fmt.Sprint(offset)}}
	if rest := max(info.Size-offset, 0); length < 0 || length > rest {
		length = rest
	} else {
		params.Set("length", fmt.Sprint(length))
	}
	if length == 0 {
		return remote.Empty(info.Version), nil
	}
	response, err := c.askNameNode(ctx, http.MethodGet, target, params)
	if err == nil && response.StatusCode >= 300 { // HttpFS answers by itself
		var request *http.Request
		if request, err = c.redirected(ctx, response, nil); err == nil {
			response, err = c.askDataNode(request)
		}
	}
	if err != nil {
		return nil, err
	}
	if response.ContentLength >= 0 && response.ContentLength != length {
		response.Body.Close()
		return nil, remote.Errorf(storage.ErrUnavailable, nil, "%d bytes were sent in place of %d; the file may be changing", response.ContentLength, length)
	}
	return remote.Body(ctx, response.Body, length, location, info.Version, response.Request.URL.Host), nil
}

// change makes a request that is answered by a boolean or, if it succeeds, by nothing.
func (c *cluster) change(ctx context.Context, method, target string, params url.Values) (done bool, err error) {
	var answer struct{ Boolean *bool }
	err = c.query(ctx, method, target, params, &answer)
	return err == nil && (answer.Boolean == nil || *answer.Boolean), err
}

// withMode adds the mode with and without the umask. Below a default ACL the
// NameNode takes the latter; the former would mask the ACL's entries.
func (c *cluster) withMode(params url.Values, mode fs.FileMode) url.Values {
	params.Set("permission", fmt.Sprintf("%o", mode&^c.umask))
	params.Set("unmaskedpermission", fmt.Sprintf("%o", mode))
	return params
}

func (c *cluster) Mkdir(ctx context.Context, dir string) error {
	done, err := c.change(ctx, http.MethodPut, dir, c.withMode(url.Values{"op": {"MKDIRS"}}, 0o777))
	if err == nil && !done {
		return errors.New("the cluster refused without a reason")
	}
	return err
}

// Delete is answered false if there was nothing to delete.
func (c *cluster) Delete(ctx context.Context, target string) error {
	_, err := c.change(ctx, http.MethodDelete, target, url.Values{"op": {"DELETE"}, "recursive": {"true"}})
	return err
}

// Rename always names an option, because the NameNode then gives reasons and
// never moves the source into a directory. HttpFS ignores the option.
func (c *cluster) Rename(ctx context.Context, from, to string, replace bool) error {
	params := url.Values{"op": {"RENAME"}, "destination": {to}, "renameoptions": {"NONE"}}
	if replace {
		params.Set("renameoptions", "OVERWRITE")
	}
	done, err := c.change(ctx, http.MethodPut, from, params)
	if err != nil || done {
		return err
	}
	if !replace {
		return errors.New("the cluster refused the rename without a reason")
	}
	if _, err := c.Stat(ctx, from); err != nil {
		return err
	}
	if _, err := c.change(ctx, http.MethodDelete, to, url.Values{"op": {"DELETE"}, "recursive": {"false"}}); err != nil {
		return err
	}
	return c.Rename(ctx, from, to, false)
}

// escapePath also escapes what Hadoop's servers would take for syntax: '+' for
// a space, ';' for the start of parameters.
func escapePath(target string) string {
	return strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(target))
}
