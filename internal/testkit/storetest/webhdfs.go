package storetest

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// FakeWebHDFS starts a NameNode and, on another port, a DataNode. The
// interceptor sees the requests of both; see IsDataNodeRequest.
func FakeWebHDFS(t testing.TB) *Server {
	t.Helper()
	s := &Server{Options: map[string]string{"hadoop.user.name": "tester"}}
	fake := &fakeHDFS{files: map[string]*fakeFile{"/": {dir: true}}}
	fake.dataNode = s.listen(t, http.HandlerFunc(fake.serveData))
	s.URL = s.listen(t, http.HandlerFunc(fake.serveNames))
	s.Base = "webhdfs" + strings.TrimPrefix(s.URL, "http") + "/warehouse"
	return s
}

// IsDataNodeRequest tells the second hop of a WebHDFS transfer from the first.
func IsDataNodeRequest(r *http.Request) bool { return r.URL.Query().Has("namenoderpcaddress") }

// fakeBatch is the NameNode's default dfs.ls.limit.
const fakeBatch = 1000

type fakeFile struct {
	dir      bool
	data     []byte
	id       int
	modified time.Time
}

type fakeHDFS struct {
	dataNode string

	mu     sync.Mutex
	files  map[string]*fakeFile // by path
	lastID int
}

type object = map[string]any

// WriteException answers as WebHDFS does for a Java exception.
func WriteException(w http.ResponseWriter, status int, exception, message string) {
	w.WriteHeader(status)
	reply(w, object{"RemoteException": object{"exception": exception, "message": message}})
}

func reply(w http.ResponseWriter, answer object) { _ = json.NewEncoder(w).Encode(answer) }

func hdfsPath(r *http.Request) string {
	return path.Clean(strings.TrimPrefix(r.URL.Path, "/webhdfs/v1"))
}

func (f *fakeFile) status(suffix string) object {
	kind := "FILE"
	if f.dir {
		kind = "DIRECTORY"
	}
	return object{"pathSuffix": suffix, "type": kind, "length": len(f.data), "modificationTime": f.modified.UnixMilli(), "fileId": f.id}
}

func (h *fakeHDFS) serveNames(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	name, query := hdfsPath(r), r.URL.Query()
	file := h.files[name]
	op := r.Method + " " + query.Get("op")
	if file == nil && r.Method == http.MethodGet {
		WriteException(w, http.StatusNotFound, "FileNotFoundException", "File does not exist: "+name)
		return
	}
	switch op {
	case "GET GETFILESTATUS":
		reply(w, object{"FileStatus": file.status("")})
	case "GET LISTSTATUS":
		reply(w, object{"FileStatuses": object{"FileStatus": h.list(name, "")}})
	case "GET LISTSTATUS_BATCH":
		rest := h.list(name, query.Get("startAfter"))
		batch := rest[:min(len(rest), fakeBatch)]
		reply(w, object{"DirectoryListing": object{
			"partialListing":   object{"FileStatuses": object{"FileStatus": batch}},
			"remainingEntries": len(rest) - len(batch),
		}})
	case "GET OPEN", "PUT CREATE":
		w.Header().Set("Location", h.dataNode+r.URL.RequestURI()+"&namenoderpcaddress=fake")
		w.WriteHeader(http.StatusTemporaryRedirect)
	case "PUT MKDIRS":
		if slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return len(part) > 255 }) {
			WriteException(w, http.StatusForbidden, "PathComponentTooLongException", "limit=255")
		} else if h.makeDirs(w, name) {
			reply(w, object{"boolean": true})
		}
	case "PUT RENAME":
		h.rename(w, name, query.Get("destination"), query.Get("renameoptions"))
	case "DELETE DELETE":
		tree := h.tree(name)
		if len(tree) > 1 && query.Get("recursive") != "true" {
			WriteException(w, http.StatusForbidden, "PathIsNotEmptyDirectoryException", name)
			return
		}
		for _, each := range tree {
			delete(h.files, each)
		}
		reply(w, object{"boolean": file != nil})
	default:
		WriteException(w, http.StatusBadRequest, "IllegalArgumentException", "Invalid value for webhdfs parameter \"op\"")
	}
}

func (h *fakeHDFS) tree(root string) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(h.files)), func(name string) bool {
		return name != root && !strings.HasPrefix(name, strings.TrimSuffix(root, "/")+"/")
	})
}

func (h *fakeHDFS) list(dir, after string) []object {
	if file := h.files[dir]; !file.dir {
		return []object{file.status("")}
	}
	statuses := []object{}
	for _, name := range slices.Sorted(slices.Values(h.tree(dir))) {
		if name != dir && path.Dir(name) == dir && path.Base(name) > after {
			statuses = append(statuses, h.files[name].status(path.Base(name)))
		}
	}
	return statuses
}

func (h *fakeHDFS) add(name string, dir bool) *fakeFile {
	h.lastID++
	h.files[name] = &fakeFile{dir: dir, id: h.lastID, modified: time.Now()}
	return h.files[name]
}

// makeDirs answers the request if it fails.
func (h *fakeHDFS) makeDirs(w http.ResponseWriter, name string) bool {
	if file := h.files[name]; file != nil {
		if !file.dir {
			WriteException(w, http.StatusForbidden, "FileAlreadyExistsException", "Path is not a directory: "+name)
		}
		return file.dir
	}
	return h.makeDirs(w, path.Dir(name)) && h.add(name, true) != nil
}

// rename without options is the old form: it gives no reasons, and moves the
// source into a target that is a directory.
func (h *fakeHDFS) rename(w http.ResponseWriter, from, to, options string) {
	if target := h.files[to]; options == "" && target != nil && target.dir {
		to = path.Join(to, path.Base(from))
	}
	exception := ""
	switch source, target := h.files[from], h.files[to]; {
	case source == nil || h.files[path.Dir(to)] == nil:
		exception = "FileNotFoundException"
	case target != nil && target.dir != source.dir:
		exception = "IOException"
	case target != nil && options != "OVERWRITE":
		exception = "FileAlreadyExistsException"
	default:
		for _, name := range h.tree(from) {
			h.files[to+strings.TrimPrefix(name, from)] = h.files[name]
			delete(h.files, name)
		}
	}
	if options == "" {
		reply(w, object{"boolean": exception == ""})
	} else if exception != "" {
		WriteException(w, http.StatusForbidden, exception, "cannot rename "+from+" to "+to)
	}
}

func (h *fakeHDFS) serveData(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPut {
		h.create(w, r)
		return
	}
	var data []byte
	h.mu.Lock()
	file := h.files[hdfsPath(r)]
	if file != nil {
		data = file.data
	}
	h.mu.Unlock()
	offset, _ := strconv.Atoi(r.URL.Query().Get("offset"))
	switch {
	case file == nil:
		WriteException(w, http.StatusNotFound, "FileNotFoundException", "File does not exist")
	case offset > len(data):
		WriteException(w, http.StatusForbidden, "EOFException", "Cannot seek after EOF")
	default:
		data = data[offset:]
		if length, err := strconv.Atoi(r.URL.Query().Get("length")); err == nil {
			data = data[:min(length, len(data))]
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data)
	}
}

// create shows the file, empty, from the start of the upload, as HDFS does.
func (h *fakeHDFS) create(w http.ResponseWriter, r *http.Request) {
	name := hdfsPath(r)
	var file *fakeFile
	h.mu.Lock()
	if h.files[name] != nil {
		WriteException(w, http.StatusForbidden, "FileAlreadyExistsException", name+" already exists")
	} else if h.makeDirs(w, path.Dir(name)) {
		file = h.add(name, false)
	}
	h.mu.Unlock()
	if file == nil {
		return
	}
	data, err := io.ReadAll(r.Body)
	h.mu.Lock()
	file.data, file.modified = data, time.Now()
	h.mu.Unlock()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(http.StatusCreated)
}
