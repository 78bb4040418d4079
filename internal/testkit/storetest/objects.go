package storetest

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// objects is the content of a fake bucket or container.
type objects struct {
	mu         sync.Mutex
	byName     map[string]fakeObject
	generation int64
}

type fakeObject struct {
	data       []byte
	isFolder   bool // Azure's hdi_isfolder
	generation int64
	modified   time.Time
}

func (o *objects) put(name string, object fakeObject) fakeObject {
	if o.byName == nil {
		o.byName = map[string]fakeObject{}
	}
	o.generation++
	object.generation, object.modified = o.generation, time.Now()
	o.byName[name] = object
	return object
}

// page returns up to limit names after the given one. With a delimiter, names
// that have it after the prefix are cut there.
func (o *objects) page(prefix, delimiter, after string, limit int) (names []string, next string) {
	found := map[string]bool{}
	for name := range o.byName {
		rest, matches := strings.CutPrefix(name, prefix)
		if dir, _, isBelow := strings.Cut(rest, delimiter); isBelow && delimiter != "" {
			name = prefix + dir + delimiter
		}
		if matches && name > after {
			found[name] = true
		}
	}
	if names = slices.Sorted(maps.Keys(found)); len(names) > limit {
		return names[:limit], names[limit-1]
	}
	return names, ""
}

type fakeReply struct {
	status  int
	headers map[string]string
	body    []byte
}

// handler calls serve with the lock held, and does its reading and writing without.
func (o *objects) handler(serve func(*http.Request) fakeReply) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		o.mu.Lock()
		reply := serve(r)
		o.mu.Unlock()
		w.Header().Set("Content-Length", fmt.Sprint(len(reply.body)))
		for name, value := range reply.headers {
			w.Header().Set(name, value)
		}
		w.WriteHeader(reply.status)
		_, _ = w.Write(reply.body)
	})
}

// download answers a read, whose Range header may be empty.
func download(data []byte, ranges string, headers map[string]string) fakeReply {
	if ranges == "" {
		return fakeReply{http.StatusOK, headers, data}
	}
	first, last := 0, len(data)-1
	_, _ = fmt.Sscanf(ranges, "bytes=%d-%d", &first, &last) // the last may be left out
	if last = min(last, len(data)-1); first > last {
		return fakeReply{status: http.StatusRequestedRangeNotSatisfiable}
	}
	headers["Content-Range"] = fmt.Sprintf("bytes %d-%d/%d", first, last, len(data))
	return fakeReply{http.StatusPartialContent, headers, data[first : last+1]}
}
