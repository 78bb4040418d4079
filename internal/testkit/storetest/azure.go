package storetest

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"html"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"testing"
)

// FakeAzure starts a Blob service with a flat namespace, for wasb://. It has the
// container "box", and checks conditions and checksums, but no signature.
func FakeAzure(t testing.TB) *Server {
	t.Helper()
	return startAzure(t, "wasb", "account.blob.core.windows.net", false)
}

// FakeDataLake is FakeAzure with a hierarchical namespace, for abfs://: directories
// are real, outlive their last file, and cannot be deleted unless they are empty.
func FakeDataLake(t testing.TB) *Server {
	t.Helper()
	return startAzure(t, "abfs", "account.dfs.core.windows.net", true)
}

func startAzure(t testing.TB, scheme, host string, hierarchical bool) *Server {
	a := &fakeAzure{hierarchical: hierarchical, blocks: map[[2]string][]byte{}}
	s := &Server{Base: scheme + "://box@" + host + "/warehouse"}
	s.URL = s.listen(t, a.handler(a.serve))
	s.Options = map[string]string{
		"fs.azure.abfs.endpoint":       strings.TrimPrefix(s.URL, "http://"),
		"fs.azure.always.use.https":    "false",
		"fs.azure.account.key." + host: base64.StdEncoding.EncodeToString([]byte("fake-account-key")),
	}
	return s
}

type fakeAzure struct {
	objects
	hierarchical bool
	blocks       map[[2]string][]byte // by blob and id
}

func azureError(status int, code string) fakeReply {
	return fakeReply{status, map[string]string{"X-Ms-Error-Code": code}, fmt.Appendf(nil, "<Error><Code>%s</Code></Error>", code)}
}

func (a *fakeAzure) serve(r *http.Request) fakeReply {
	container, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/account/"), "/")
	name = strings.TrimRight(strings.ReplaceAll(name, `\`, "/"), ".")
	o, found := a.byName[name]
	switch {
	case container != "box":
		return azureError(http.StatusNotFound, "ContainerNotFound")
	case r.URL.Query().Get("comp") == "list":
		return a.list(r)
	case r.Method == http.MethodPut:
		return a.write(r, name)
	case !found:
		return azureError(http.StatusNotFound, "BlobNotFound")
	case r.Method == http.MethodDelete:
		if below, _ := a.page(name+"/", "", "", 1); a.hierarchical && len(below) > 0 {
			return azureError(http.StatusConflict, "DirectoryIsNotEmpty")
		}
		delete(a.byName, name)
		return fakeReply{status: http.StatusAccepted}
	}
	headers := map[string]string{"Etag": fmt.Sprintf(`"0x%X"`, o.generation), "Last-Modified": o.modified.UTC().Format(http.TimeFormat), "X-Ms-Blob-Type": "BlockBlob"}
	if o.isFolder {
		headers["X-Ms-Meta-Hdi_isfolder"] = "true"
	}
	return download(o.data, r.Header.Get("X-Ms-Range"), headers)
}

func (a *fakeAzure) list(r *http.Request) fakeReply {
	query := r.URL.Query()
	limit, _ := strconv.Atoi(query.Get("maxresults"))
	shallow := query.Get("delimiter") != ""
	names, next := a.page(query.Get("prefix"), query.Get("delimiter"), query.Get("marker"), cmp.Or(limit, 5000))
	body := bytes.NewBufferString("<EnumerationResults><Blobs>")
	for _, name := range names {
		switch o := a.byName[name]; {
		case shallow && strings.HasSuffix(name, "/") && name != query.Get("prefix"):
			if !a.hierarchical { // there the directory itself is listed, even if it is empty
				fmt.Fprintf(body, "<BlobPrefix><Name>%s</Name></BlobPrefix>", html.EscapeString(name))
			}
		case shallow && a.hierarchical && o.isFolder:
			fmt.Fprintf(body, "<BlobPrefix><Name>%s/</Name></BlobPrefix>", html.EscapeString(name))
		default:
			fmt.Fprintf(body, "<Blob><Name>%s</Name><Properties><Last-Modified>%s</Last-Modified><Etag>0x%X</Etag><Content-Length>%d</Content-Length></Properties>",
				html.EscapeString(name), o.modified.UTC().Format(http.TimeFormat), o.generation, len(o.data))
			if o.isFolder && query.Get("include") == "metadata" {
				body.WriteString("<Metadata><hdi_isfolder>true</hdi_isfolder></Metadata>")
			}
			body.WriteString("</Blob>")
		}
	}
	fmt.Fprintf(body, "</Blobs><NextMarker>%s</NextMarker></EnumerationResults>", html.EscapeString(next))
	return fakeReply{http.StatusOK, map[string]string{"Content-Type": "application/xml"}, body.Bytes()}
}

func (a *fakeAzure) write(r *http.Request, name string) fakeReply {
	data, _ := io.ReadAll(r.Body)
	if sum, want := md5.Sum(data), r.Header.Get("Content-Md5"); want != "" && want != base64.StdEncoding.EncodeToString(sum[:]) {
		return azureError(http.StatusBadRequest, "Md5Mismatch")
	}
	switch query := r.URL.Query(); query.Get("comp") {
	case "block":
		a.blocks[[2]string{name, query.Get("blockid")}] = data
		return fakeReply{status: http.StatusCreated}
	case "blocklist":
		var list struct{ Latest []string }
		if err := xml.Unmarshal(data, &list); err != nil {
			return azureError(http.StatusBadRequest, "InvalidXmlDocument")
		}
		data = nil
		for _, id := range list.Latest {
			block, staged := a.blocks[[2]string{name, id}]
			if !staged || len(id) != len(list.Latest[0]) {
				return azureError(http.StatusBadRequest, "InvalidBlockList")
			}
			data = append(data, block...)
		}
	}
	if _, taken := a.byName[name]; taken && r.Header.Get("If-None-Match") == "*" {
		return azureError(http.StatusConflict, "BlobAlreadyExists")
	}
	for dir := path.Dir(name); a.hierarchical && dir != "."; dir = path.Dir(dir) {
		if parent, found := a.byName[dir]; !found {
			a.put(dir, fakeObject{isFolder: true})
		} else if !parent.isFolder {
			return azureError(http.StatusConflict, "PathConflict")
		}
	}
	a.put(name, fakeObject{data: data, isFolder: r.Header.Get("X-Ms-Meta-Hdi_isfolder") == "true"})
	return fakeReply{status: http.StatusCreated}
}
