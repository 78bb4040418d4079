package put

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/storage"
)

// SourceHelp describes the forms of a source, for a command's help.
const SourceHelp = `A SOURCE is one of:
  PATH                    a local file or directory
  URI                     a file or directory in any store, as s3://, gs://, abfss:// or hdfs://; or an http(s):// file
  descriptor:PATH         a local file that holds one serialized BlobDescriptor
  descriptor-hex:DIGITS   a serialized BlobDescriptor
A URI may end in #offset=N&length=N&name=NAME, or any part of that, and a descriptor in #name=NAME.`

const maxDescriptorSize = 1 << 20

// item is a file or directory to copy.
type item struct {
	name  string // in the target
	label string // the source, as messages show it
	index int    // in its array, if it is an element

	isDir    bool
	children []*item

	size    int64 // -1 if unknown until it is read
	modTime time.Time
	// open returns the bytes and their number, or -1. It does not check that they all come.
	open func(ctx context.Context) (io.ReadCloser, int64, error)

	missing error // why open will fail, if that is known already

	// remote says that the write-null options apply: the source is a URI or a descriptor.
	remote bool
}

// errPastEnd is a range that a file does not have. Like any early end, it is never written as NULL.
var errPastEnd = fmt.Errorf("the range passes the end of the file: %w", io.ErrUnexpectedEOF)

var fragmentPattern = regexp.MustCompile(`#((?:offset|length|name)=[^#]*)$`)

// IsRemote reports whether a source is a URI or a descriptor.
func IsRemote(source string) bool {
	scheme, _, _ := storage.Split(source)
	return scheme != "" || strings.HasPrefix(source, "descriptor:") || strings.HasPrefix(source, "descriptor-hex:")
}

// resolve turns an argument into an item. A URI or descriptor that cannot be
// followed still gives an item, whose open fails, since it may be written as NULL.
func (c *copier) resolve(ctx context.Context, source string) (*item, error) {
	kind, rest, _ := strings.Cut(source, ":")
	isDescriptor := kind == "descriptor" || kind == "descriptor-hex"
	if !IsRemote(source) {
		return localItem(source, nil)
	}

	target, name := blob.Descriptor{Length: -1}, ""
	if match := fragmentPattern.FindStringSubmatch(source); match != nil {
		source, rest = strings.TrimSuffix(source, match[0]), strings.TrimSuffix(rest, match[0])
		for part := range strings.SplitSeq(match[1], "&") {
			key, value, _ := strings.Cut(part, "=")
			number, err := strconv.ParseUint(value, 10, 62)
			switch {
			case key == "name" && value != "":
				name = value
			case key == "offset" && err == nil && !isDescriptor:
				target.Offset = int64(number)
			case key == "length" && err == nil && !isDescriptor:
				target.Length = int64(number)
			default:
				return nil, fmt.Errorf("%s: %q is not valid after the #", mask.URI(source), part)
			}
		}
	}

	var it *item
	var err error
	if !isDescriptor {
		target.URI = source
		it, err = c.uriItem(ctx, target)
	} else if target, err = readDescriptor(kind, rest); err == nil {
		it, err = c.uriItem(ctx, target)
	} else if errors.Is(err, blob.ErrCorrupt) {
		// The digits may spell a signed URL, so they are not shown.
		it = &item{name: "descriptor", label: "a descriptor", remote: true, open: failing(err)}
		if err = nil; kind == "descriptor" {
			it.name, it.label = filepath.Base(rest), source
		}
	}
	if err == nil && name != "" {
		it.name = name
	}
	return it, err
}

func readDescriptor(kind, text string) (blob.Descriptor, error) {
	if kind == "descriptor-hex" {
		data, err := hex.DecodeString(text)
		if err != nil {
			return blob.Descriptor{}, fmt.Errorf("%w: %w", blob.ErrCorrupt, err)
		}
		return blob.ParseDescriptor(data)
	}
	file, err := os.Open(text)
	if err != nil {
		return blob.Descriptor{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDescriptorSize))
	if err != nil {
		return blob.Descriptor{}, err
	}
	return blob.ParseDescriptor(data)
}

func failing(err error) func(context.Context) (io.ReadCloser, int64, error) {
	return func(context.Context) (io.ReadCloser, int64, error) { return nil, 0, err }
}

// localItem follows symbolic links. parents are the directories above name.
func localItem(name string, parents []fs.FileInfo) (*item, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	it := &item{name: filepath.Base(name), label: name, size: info.Size(), modTime: info.ModTime(), isDir: info.IsDir()}
	if !it.isDir {
		if !info.Mode().IsRegular() {
			// A pipe given as a source is read to its end. One found in a directory could block for ever.
			if len(parents) > 0 {
				return nil, fmt.Errorf("%s is neither a file nor a directory", name)
			}
			it.size, it.modTime = -1, time.Time{}
		}
		it.open = func(context.Context) (io.ReadCloser, int64, error) {
			file, err := os.Open(name)
			return file, it.size, err
		}
		return it, nil
	}
	for _, parent := range parents {
		if os.SameFile(parent, info) {
			return nil, fmt.Errorf("%s links to a directory that it is in", name)
		}
	}
	entries, err := os.ReadDir(name)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		child, err := localItem(filepath.Join(name, entry.Name()), append(parents, info))
		if err != nil {
			return nil, err
		}
		it.children = append(it.children, child)
	}
	return it, nil
}

func (c *copier) uriItem(ctx context.Context, d blob.Descriptor) (*item, error) {
	scheme, _, _ := storage.Split(d.URI)
	if scheme == "http" || scheme == "https" {
		// Any query parameter can be a credential.
		address, _, _ := strings.Cut(d.URI, "?")
		it := &item{name: path.Base(address), label: mask.URI(address), size: d.Length, remote: true}
		if name, err := url.PathUnescape(it.name); err == nil {
			it.name = name
		}
		it.open = func(ctx context.Context) (io.ReadCloser, int64, error) { return c.openHTTP(ctx, d) }
		return it, nil
	}
	info, err := c.Store.Stat(ctx, d.URI)
	if err != nil {
		return &item{name: path.Base(d.URI), label: mask.URI(d.URI), remote: true, open: failing(err), missing: err}, nil
	}
	return c.storedItem(ctx, d, info)
}

func (c *copier) storedItem(ctx context.Context, d blob.Descriptor, info storage.Info) (*item, error) {
	it := &item{name: path.Base(d.URI), label: mask.URI(d.URI), modTime: info.ModTime, isDir: info.IsDir, remote: true}
	if !it.isDir {
		if it.size = d.Length; it.size < 0 {
			it.size = info.Size - d.Offset
		}
		if it.size < 0 || it.size > info.Size-d.Offset {
			it.size, it.open = 0, failing(fmt.Errorf("it has %d bytes: %w", info.Size, errPastEnd))
			return it, nil
		}
		it.open = func(ctx context.Context) (io.ReadCloser, int64, error) {
			r, err := c.Store.Open(ctx, d.URI, d.Offset, it.size)
			return r, it.size, err
		}
		return it, nil
	}
	if d.Offset != 0 || d.Length >= 0 {
		return nil, fmt.Errorf("%s is a directory, so it has no offset or length", it.label)
	}
	children, err := c.Store.List(ctx, d.URI)
	if err != nil {
		return nil, err
	}
	for _, info := range children {
		child, err := c.storedItem(ctx, blob.Descriptor{URI: storage.Join(d.URI, info.Name), Length: -1}, info)
		if err != nil {
			return nil, err
		}
		it.children = append(it.children, child)
	}
	return it, nil
}
