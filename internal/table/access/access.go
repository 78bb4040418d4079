// Package access decides which of the locations that table data names may be
// read. Whoever can write a table must not gain what only the mount can reach.
package access

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/storage"
)

// Policy says where table data may point, besides into its own table's location.
// A nil Policy allows nothing else.
type Policy struct {
	Roots   []string          // the warehouse, or the part of it that is mounted
	Allow   []string          // further prefixes that the user trusts
	Options map[string]string // the catalog's

	// WriterZone is the zone of the JVMs that write the tables; nil for UTC. It is
	// here because every reader and writer of a table is handed the policy.
	WriterZone *time.Location
}

// Zone returns the writers' zone, which is never nil.
func (p *Policy) Zone() *time.Location {
	if p == nil || p.WriterZone == nil {
		return time.UTC
	}
	return p.WriterZone
}

// Descriptor checks the URI of a BLOB descriptor, and returns the location to
// read, with no ".." or symbolic link left in it. A refusal is EACCES.
func (p *Policy) Descriptor(_ context.Context, table catalog.Table, uri string) (string, error) {
	return p.check(table, uri, false)
}

// External is Descriptor for the external path of a data or index file, which
// may also be anywhere on the catalog's own object store or HDFS.
func (p *Policy) External(_ context.Context, table catalog.Table, uri string) (string, error) {
	return p.check(table, uri, true)
}

func (p *Policy) check(table catalog.Table, uri string, external bool) (string, error) {
	home := table.Info().Location
	prefixes := []string{home}
	if p != nil {
		prefixes = slices.Concat(prefixes, p.Roots, p.Allow)
	}
	if target, ok := parse(uri).resolved(); ok {
		if target.isUnder(prefixes...) || external && p != nil && p.isCatalogStore(target, parse(home)) {
			return target.String(), nil
		}
	}
	if _, authority, _ := storage.Split(uri); authority != "" {
		uri = mask.URI(uri)
	}
	return "", refusal.Errorf(syscall.EACCES, "table %s points to %q, which is outside the warehouse; to follow it, pass %s with a prefix of it",
		table.Info().ID, uri, setting.AllowURI)
}

// optionPrefixes start the options that configure a kind of store.
var optionPrefixes = map[string][]string{
	"s3":  {"s3.", "s3a.", "fs.s3.", "fs.s3a."},
	"oss": {"fs.oss."},
}

// isCatalogStore reports whether target is on a store that the catalog is set up for.
func (p *Policy) isCatalogStore(target, home place) bool {
	warehouse := parse(p.Options["warehouse"])
	if target.store == "" || warehouse.store != "" && target.within(warehouse) {
		return false // of the warehouse, only Roots count
	}
	if prefixes, isObjectStore := optionPrefixes[target.store]; isObjectStore {
		for option := range p.Options {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(option, prefix) }) {
				return true
			}
		}
		return target.store == home.store || target.store == warehouse.store
	}
	// Elsewhere the authority is a host, and table data must not choose whom we connect to.
	if target.sameServer(home) || target.sameServer(warehouse) {
		return true
	}
	for option, value := range p.Options {
		if strings.HasSuffix(option, "fs.defaultFS") && target.sameServer(parse(value)) {
			return true
		}
		if strings.HasSuffix(option, "dfs.nameservices") && target.store == "hdfs" && target.authority != "" &&
			slices.Contains(strings.Split(strings.ReplaceAll(value, " ", ""), ","), target.authority) {
			return true
		}
	}
	return false
}

// place is a location in a form that can be compared.
type place struct {
	scheme    string
	store     string // the same for all schemes of one store; empty for the local disk
	authority string
	path      string // clean
}

func parse(location string) place {
	var p place
	p.scheme, p.authority, p.path = storage.Split(location)
	p.path = path.Clean(p.path)
	switch p.store = p.scheme; p.scheme {
	case "file":
		p.store = ""
	case "s3a", "s3n":
		p.store = "s3"
	}
	return p
}

func (p place) String() string {
	if p.store == "" {
		return p.path
	}
	return p.scheme + "://" + p.authority + p.path
}

// resolved follows the symbolic links of a local path, as far as it exists. It
// fails for a path that is relative, or whose end cannot be known.
func (p place) resolved() (place, bool) {
	if !path.IsAbs(p.path) || strings.ContainsRune(p.path, 0) {
		return p, false
	}
	if p.store != "" {
		return p, true
	}
	for dir, rest := p.path, ""; p.authority == ""; dir, rest = path.Dir(dir), path.Join(path.Base(dir), rest) {
		actual, err := filepath.EvalSymlinks(dir)
		if err == nil {
			p.path = path.Join(actual, rest)
			return p, true
		}
		if _, err := os.Lstat(dir); dir == "/" || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			break
		}
	}
	return p, false
}

func (p place) sameServer(other place) bool {
	return p.store == other.store && strings.EqualFold(p.authority, other.authority)
}

func (p place) within(dir place) bool {
	return p.sameServer(dir) && (p.path == dir.path || strings.HasPrefix(p.path, strings.TrimSuffix(dir.path, "/")+"/"))
}

// isUnder reports whether p, which is resolved, is at or below one of the prefixes.
func (p place) isUnder(prefixes ...string) bool {
	if slices.ContainsFunc(prefixes, func(prefix string) bool { return p.within(parse(prefix)) }) {
		return true
	}
	return p.store == "" && slices.ContainsFunc(prefixes, func(prefix string) bool {
		dir, isLocal := storage.LocalPath(prefix)
		if !isLocal || dir == "" {
			return false
		}
		dir, err := filepath.Abs(dir)
		actual, ok := parse(dir).resolved()
		return err == nil && ok && p.within(actual)
	})
}
