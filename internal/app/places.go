package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/storage"
)

// cleanLocation gives one spelling to a place: absolute, with no trailing slash.
func cleanLocation(location string) string {
	if scheme, _, path := storage.Split(location); scheme != "" {
		if scheme == "file" && path == "/" {
			return location
		}
		return strings.TrimRight(location, "/")
	}
	return absolute(location)
}

// absolute resolves a local path, so that it survives the daemon's change of directory.
func absolute(path string) string {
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
func stateHome() string { return xdgDir("XDG_STATE_HOME", ".local/state") }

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
	return filepath.Join(stateHome(), fmt.Sprintf("staging-%x", sum[:8]))
}
