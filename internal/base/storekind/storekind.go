// Package storekind holds what each store says about itself, so that no other
// package needs a table of schemes. A store's package calls Register from init.
package storekind

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Kind describes the locations of one scheme and its aliases. The zero value
// promises nothing, and stands for any scheme that is not registered.
type Kind struct {
	// Schemes are lower-case, and name the same files: s3://b/k is s3a://b/k.
	Schemes []string
	// Backend is the name of the package under storage/ that opens them, if one does.
	Backend   string
	Authority Authority

	// ObjectStore says that a directory is only a prefix, and need not be made before use.
	ObjectStore bool
	Publish     Publish
	// SnapshotsAreFinal says that Java and pypaimon also publish here only if the
	// name is free, so no other writer can overwrite a snapshot.
	SnapshotsAreFinal bool
	// AtomicRename is false where Store.Rename fails with errors.ErrUnsupported.
	AtomicRename bool

	// OptionPrefixes start the catalog options that configure this store.
	OptionPrefixes []string
	// ReadsOption reports whether the store acts on an option. It is nil for a
	// store that has none, or whose options package storeconf parses.
	ReadsOption func(key string) bool
}

// Authority is what stands between "://" and the path.
type Authority int

const (
	Host            Authority = iota // a server, or nothing
	Bucket                           // a name on the server that the options choose
	ContainerAtHost                  // as in abfs://container@account.dfs.core.windows.net
)

// Publish is how a store makes a file appear only if its name is free.
type Publish int

const (
	// ByRename writes a temporary file, and renames it without replacing.
	ByRename Publish = iota + 1
	// ByConditionalPut leaves it to the server. Some servers ignore the condition,
	// so such a store must have the method that storage.CheckPublish calls.
	ByConditionalPut
)

// kinds is written only while packages are initialised.
var kinds = map[string]Kind{}

// Register adds a kind. It must be called from init, and once for each scheme.
func Register(kind Kind) {
	for _, scheme := range kind.Schemes {
		if _, taken := kinds[scheme]; taken {
			panic("storekind: the scheme " + scheme + " is registered twice")
		}
		kinds[scheme] = kind
	}
}

// Of returns the kind of a lower-case scheme; "" is a bare path.
func Of(scheme string) Kind { return kinds[scheme] }

// Schemes returns every registered scheme, sorted.
func Schemes() []string { return slices.Sorted(maps.Keys(kinds)) }

// OwnsOption reports whether an option is meant for this store.
func (k Kind) OwnsOption(key string) bool {
	return slices.ContainsFunc(k.OptionPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// A colon can only start a port, so user:password@host never matches.
var containerAtHost = regexp.MustCompile(`^([\w$.-]+)@([\w.-]+(?::\d+)?)$`)

// Container splits an authority of the form container@host. ok is false if this
// kind has no such form; an '@' in the authority then follows a user or password.
func (k Kind) Container(authority string) (container, host string, ok bool) {
	if k.Authority != ContainerAtHost {
		return "", "", false
	}
	parts := containerAtHost.FindStringSubmatch(authority)
	if parts == nil {
		return "", "", false
	}
	return parts[1], parts[2], true
}
