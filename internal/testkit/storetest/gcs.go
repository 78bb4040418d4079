package storetest

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

// FakeGCS starts a server of Google Cloud Storage's JSON API, with the bucket
// "bucket". It checks conditions, checksums and the size of chunks, but no token.
func FakeGCS(t testing.TB) *Server {
	t.Helper()
	g := &fakeGCS{}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*http.Request) fakeReply{
		"GET /storage/v1/b/{bucket}/o":              g.list,
		"GET /storage/v1/b/{bucket}/o/{name...}":    g.get,
		"DELETE /storage/v1/b/{bucket}/o/{name...}": g.delete,
		"POST /upload/storage/v1/b/{bucket}/o":      g.insert,
	} {
		mux.Handle(pattern, g.handler(func(r *http.Request) fakeReply {
			if r.PathValue("bucket") != "bucket" {
				return gcsError(http.StatusNotFound, "The specified bucket does not exist.")
			}
			return serve(r)
		}))
	}
	s := &Server{Base: "gs://bucket/warehouse"}
	s.URL = s.listen(t, mux)
	s.Options = map[string]string{"fs.gs.storage.root.url": s.URL, "fs.gs.auth.type": "UNAUTHENTICATED"}
	return s
}

type fakeGCS struct {
	objects
	uploads []*gcsUpload // by upload_id
}

// gcsUpload is the metadata that starts an upload, and the bytes so far.
type gcsUpload struct {
	Name, Crc32c string
	data         []byte
	finished     *fakeReply
}

func gcsJSON(status int, value any) fakeReply {
	body, _ := json.Marshal(value)
	return fakeReply{status, map[string]string{"Content-Type": "application/json"}, body}
}

func gcsError(status int, message string) fakeReply {
	return gcsJSON(status, map[string]any{"error": map[string]any{"code": status, "message": message}})
}

func gcsResource(name string, o fakeObject) map[string]string {
	return map[string]string{
		"name": name, "size": fmt.Sprint(len(o.data)), "generation": fmt.Sprint(o.generation), "updated": o.modified.Format(time.RFC3339Nano),
	}
}

func (g *fakeGCS) list(r *http.Request) fakeReply {
	query := r.URL.Query()
	limit, _ := strconv.Atoi(query.Get("maxResults"))
	names, next := g.page(query.Get("prefix"), query.Get("delimiter"), query.Get("pageToken"), min(cmp.Or(limit, 1000), 1000))
	var items []any
	var prefixes []string
	for _, name := range names {
		if query.Get("delimiter") != "" && strings.HasSuffix(name, "/") && name != query.Get("prefix") {
			prefixes = append(prefixes, name)
		} else {
			items = append(items, gcsResource(name, g.byName[name]))
		}
	}
	return gcsJSON(http.StatusOK, map[string]any{"kind": "storage#objects", "items": items, "prefixes": prefixes, "nextPageToken": next})
}

func (g *fakeGCS) get(r *http.Request) fakeReply {
	name := r.PathValue("name")
	o, found := g.byName[name]
	switch isMedia := r.URL.Query().Get("alt") == "media"; {
	case !found && isMedia:
		return fakeReply{status: http.StatusNotFound, body: []byte("No such object: bucket/" + name)}
	case !found:
		return gcsError(http.StatusNotFound, "No such object: bucket/"+name)
	case !isMedia:
		return gcsJSON(http.StatusOK, gcsResource(name, o))
	}
	return download(o.data, r.Header.Get("Range"), map[string]string{"X-Goog-Generation": fmt.Sprint(o.generation)})
}

func (g *fakeGCS) delete(r *http.Request) fakeReply {
	if _, found := g.byName[r.PathValue("name")]; !found {
		return gcsError(http.StatusNotFound, "No such object")
	}
	delete(g.byName, r.PathValue("name"))
	return fakeReply{status: http.StatusNoContent}
}

func (g *fakeGCS) insert(r *http.Request) fakeReply {
	query, upload := r.URL.Query(), &gcsUpload{}
	if id, err := strconv.Atoi(query.Get("upload_id")); err == nil {
		return g.chunk(r, g.uploads[id])
	}
	if query.Get("uploadType") == "resumable" {
		if err := json.NewDecoder(r.Body).Decode(upload); err != nil {
			return gcsError(http.StatusBadRequest, err.Error())
		}
		g.uploads = append(g.uploads, upload)
		return fakeReply{status: http.StatusOK, headers: map[string]string{"Location": fmt.Sprint("http://", r.Host, r.URL.Path, "?upload_id=", len(g.uploads)-1)}}
	}
	if err := upload.readMultipart(r); err != nil {
		return gcsError(http.StatusBadRequest, err.Error())
	}
	if _, taken := g.byName[upload.Name]; taken && query.Get("ifGenerationMatch") == "0" {
		return gcsError(http.StatusPreconditionFailed, "At least one of the pre-conditions you specified did not hold.")
	}
	return g.finish(upload)
}

func (u *gcsUpload) readMultipart(r *http.Request) error {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	parts := multipart.NewReader(r.Body, parameters["boundary"])
	metadata, err := parts.NextPart()
	if err != nil {
		return err
	}
	if err := json.NewDecoder(metadata).Decode(u); err != nil {
		return err
	}
	content, err := parts.NextPart()
	if err == nil {
		u.data, err = io.ReadAll(content)
	}
	return err
}

// chunk takes a part of a resumable upload. One that comes again replaces itself.
func (g *fakeGCS) chunk(r *http.Request, upload *gcsUpload) fakeReply {
	if upload.finished != nil {
		return *upload.finished
	}
	data, _ := io.ReadAll(r.Body)
	span, total, _ := strings.Cut(r.Header.Get("Content-Range"), "/")
	offset := len(upload.data)
	_, _ = fmt.Sscanf(span, "bytes %d-", &offset) // an empty last chunk has a star
	if offset > len(upload.data) || total == "*" && len(data)%(256<<10) != 0 {
		return gcsError(http.StatusBadRequest, "Invalid chunk")
	}
	upload.data = append(upload.data[:offset], data...)
	if total == "*" {
		return fakeReply{status: http.StatusOK, headers: map[string]string{"X-Http-Status-Code-Override": "308"}}
	}
	upload.Crc32c = strings.TrimPrefix(r.Header.Get("X-Goog-Hash"), "crc32c=")
	upload.finished = new(g.finish(upload))
	return *upload.finished
}

func (g *fakeGCS) finish(upload *gcsUpload) fakeReply {
	sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(upload.data, crc32.MakeTable(crc32.Castagnoli)))
	if upload.Crc32c != "" && upload.Crc32c != base64.StdEncoding.EncodeToString(sum) {
		return gcsError(http.StatusBadRequest, "Provided CRC32C doesn't match calculated CRC32C")
	}
	return gcsJSON(http.StatusOK, gcsResource(upload.Name, g.put(upload.Name, fakeObject{data: upload.data})))
}
