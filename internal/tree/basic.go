package tree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// bytesFile is a small file that is made whole when it is looked up.
type bytesFile struct {
	attr node.Attr
	data []byte
}

func newBytesFile(data []byte, modTime time.Time) *bytesFile {
	sum := sha256.Sum256(data)
	return &bytesFile{node.Attr{Size: int64(len(data)), ModTime: modTime, Identity: string(sum[:16])}, data}
}

func (f *bytesFile) Attr() node.Attr                           { return f.attr }
func (f *bytesFile) Open(context.Context) (node.Reader, error) { return bytesReader(f.data), nil }

type bytesReader []byte

func (r bytesReader) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return copy(p, r[min(offset, int64(len(r))):]), nil
}

func (bytesReader) Close() error { return nil }

// indentJSON formats a value of our own, which always has a JSON form.
func indentJSON(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// volatileFile is made anew, without waiting, for each stat and open.
type volatileFile struct {
	content func() []byte
	modTime func() time.Time
	prepare func() // if set, is called before each open
}

func (f volatileFile) Attr() node.Attr {
	return node.Attr{Size: int64(len(f.content())), ModTime: f.modTime(), Identity: "volatile", Volatile: true}
}

func (f volatileFile) Open(context.Context) (node.Reader, error) {
	if f.prepare != nil {
		f.prepare()
	}
	return bytesReader(f.content()), nil
}

// link is a symbolic link to a sibling.
type link struct {
	target           string
	modTime, expires time.Time
}

func (l link) Attr() node.Attr {
	return node.Attr{Size: int64(len(l.target)), ModTime: l.modTime, Identity: l.target, Expires: l.expires}
}

func (l link) Target() string { return l.target }

// readOnly is the Attr of a directory that has no time of its own.
type readOnly struct{}

func (readOnly) Attr() node.Attr { return node.Attr{} }

// listedDir is a directory that is cheap to list, and has no other children.
type listedDir struct {
	readOnly
	entries func(context.Context) (node.Entries, error)
}

func (d listedDir) List(ctx context.Context) (node.Listing, error) { return d.entries(ctx) }

func (d listedDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	entries, err := d.entries(ctx)
	if err != nil {
		return nil, err
	}
	return findEntry(entries, name)
}

func findEntry(entries node.Entries, name string) (node.Node, error) {
	if i := slices.IndexFunc(entries, func(e node.Entry) bool { return e.Name == name }); i >= 0 {
		return entries[i].Node, nil
	}
	return nil, refusal.ErrNotFound
}

// onDemandDir lists nothing, but opens its children by name.
type onDemandDir func(ctx context.Context, name string) (node.Node, error)

func (onDemandDir) Attr() node.Attr                            { return node.Attr{} }
func (onDemandDir) List(context.Context) (node.Listing, error) { return node.Entries{}, nil }

func (d onDemandDir) Lookup(ctx context.Context, name string) (node.Node, error) { return d(ctx, name) }

// lazyListing makes its entries as they are read.
type lazyListing struct {
	length int
	at     func(i int) node.Entry
}

func (l lazyListing) Len() int            { return l.length }
func (l lazyListing) At(i int) node.Entry { return l.at(i) }

// listEach lists one entry for each item.
func listEach[T any](items []T, entry func(T) node.Entry) node.Listing {
	return lazyListing{len(items), func(i int) node.Entry { return entry(items[i]) }}
}

// followedBy lists first and then rest.
func followedBy(first node.Listing, rest ...node.Entry) node.Listing {
	n := first.Len()
	return lazyListing{n + len(rest), func(i int) node.Entry {
		if i < n {
			return first.At(i)
		}
		return rest[i-n]
	}}
}
