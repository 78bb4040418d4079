// Package access decides which of the locations that table data names may be
// read. Whoever can write a table must not gain what only the mount can reach.
package access

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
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
	return p.check(table.Info(), uri, false)
}

// External is Descriptor for the external path of a data or index file, which
// may also be anywhere on the catalog's own object store or HDFS.
func (p *Policy) External(_ context.Context, table catalog.Table, uri string) (string, error) {
	return p.check(table.Info(), uri, true)
}

// Location is External for the directory that a metastore gives for a table. Whoever can create a table chooses it.
func (p *Policy) Location(id catalog.Identifier, uri string) (string, error) {
	return p.check(catalog.TableInfo{ID: id}, uri, true)
}

// Trusted returns a location as Descriptor does, if it is below Roots or Allow; or else "".
func (p *Policy) Trusted(uri string) string {
	location, _ := p.check(catalog.TableInfo{}, uri, false)
	return location
}

func (p *Policy) check(table catalog.TableInfo, uri string, external bool) (string, error) {
	home := table.Location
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
		table.ID, uri, setting.AllowURI)
}

// isCatalogStore reports whether target is on a store that the catalog is set up for.
func (p *Policy) isCatalogStore(target, home place) bool {
	warehouse := parse(p.Options["warehouse"])
	if target.store == "" || warehouse.store != "" && target.within(warehouse) {
		return false // of the warehouse, only Roots count
	}
	if kind := storekind.Of(target.scheme); kind.Authority == storekind.Bucket {
		for option := range p.Options {
			if kind.OwnsOption(option) {
				return true
			}
		}
		return target.store == home.store || target.store == warehouse.store
	}
	// Elsewhere the authority names a host, and table data must not choose whom we connect to.
	if target.sameHost(home) || target.sameHost(warehouse) {
		return true
	}
	for option, value := range p.Options {
		if strings.HasSuffix(option, "fs.defaultFS") && target.sameHost(parse(value)) {
			return true
		}
		if strings.HasSuffix(option, "dfs.nameservices") && target.store == "hdfs" && target.authority != "" &&
			slices.Contains(strings.Split(strings.ReplaceAll(value, " ", ""), ","), target.authority) {
			return true
		}
	}
	return false
}
