package access

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/storekind"
	"github.com/paimonfs/paimonfs/storage"
)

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
	p.store = p.scheme
	if aliases := storekind.Of(p.scheme).Schemes; len(aliases) > 0 {
		p.store = aliases[0]
	}
	if p.scheme == "" || p.scheme == "file" {
		p.store = ""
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

// sameHost is sameAuthority, except that the containers may differ.
func (p place) sameHost(other place) bool {
	return p.withoutContainer().sameAuthority(other.withoutContainer())
}

func (p place) withoutContainer() place {
	if _, host, ok := storekind.Of(p.scheme).Container(p.authority); ok {
		p.authority = host
	}
	return p
}

func (p place) sameAuthority(other place) bool {
	return p.store == other.store && strings.EqualFold(p.authority, other.authority)
}

func (p place) within(dir place) bool {
	return p.sameAuthority(dir) && (p.path == dir.path || strings.HasPrefix(p.path, strings.TrimSuffix(dir.path, "/")+"/"))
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
