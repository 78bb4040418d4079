package app

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/storage"
)

// CleanLocation gives one spelling to a place: absolute, with no trailing slash.
func CleanLocation(location string) string {
	if scheme, _, path := storage.Split(location); scheme != "" {
		if scheme == "file" && path == "/" {
			return location
		}
		return strings.TrimRight(location, "/")
	}
	return Absolute(location)
}

// Absolute resolves a local path, so that it survives the daemon's change of directory.
func Absolute(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(homeDir(), rest)
	}
	if resolved, err := filepath.Abs(path); err == nil && path != "" {
		return resolved
	}
	return path
}

// homeDir also works in the empty environment that mount(8) gives its helpers.
func homeDir() string {
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if current, err := user.Current(); err == nil {
		return current.HomeDir
	}
	return "/"
}

func xdgDir(variable, fallback string) string {
	base := os.Getenv(variable)
	if !filepath.IsAbs(base) {
		base = filepath.Join(homeDir(), fallback)
	}
	return filepath.Join(base, "paimonfs")
}

func cacheHome() string { return xdgDir("XDG_CACHE_HOME", ".cache") }

// StateHome is the directory of the default state directories and the logs.
func StateHome() string { return xdgDir("XDG_STATE_HOME", ".local/state") }

// defaultStateDir names a directory after what is mounted, and nothing that
// rotates, such as a credential. What is staged is found again only by this
// name, so the derivation must never change.
func defaultStateDir(options map[string]string, table, root string) string {
	location := options["warehouse"]
	if table != "" {
		location = table
	}
	if path, isLocal := storage.LocalPath(location); isLocal && options["metastore"] != "rest" {
		location = filepath.Clean(path)
	}
	parts := []string{strings.TrimRight(options["uri"], "/"), location, strings.Trim(root, "/")}
	if options["metastore"] == "jdbc" {
		// Its URI may hold a password, and one database may hold many catalogs.
		server, _, _ := strings.Cut(options["uri"], "?")
		parts[0] = server[strings.LastIndexByte(server, '@')+1:] + "\x00" + cmp.Or(options["catalog-key"], "jdbc")
	}
	if scheme, _, _ := storage.Split(location); scheme != "" {
		// One bucket name can be on two servers.
		var endpoints []string
		for key, value := range options {
			if strings.HasSuffix(key, ".endpoint") {
				endpoints = append(endpoints, strings.TrimRight(value, "/"))
			}
		}
		slices.Sort(endpoints)
		parts = append(parts, slices.Compact(endpoints)...)
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return filepath.Join(StateHome(), fmt.Sprintf("staging-%x", sum[:8]))
}

// CheckMountpoint refuses a mount on dir that would hide the warehouse, the cache or
// the state directory. Such a mount would wait on itself.
func (a *App) CheckMountpoint(dir, stateDir string) error {
	source := a.Source()
	if path, isLocal := storage.LocalPath(source); isLocal {
		source = path
	}
	needed := []string{source, a.cacheDir(), stateDir}
	if i := slices.IndexFunc(needed, func(path string) bool { return filepath.IsAbs(path) && within(path, dir) }); i >= 0 {
		return fmt.Errorf("a mount on %s would hide %s, which it needs; choose another mountpoint", dir, needed[i])
	}
	return nil
}

func within(path, dir string) bool {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
