package blobdir

import (
	"runtime"
	"weak"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
)

// registry gives each committed value one file object, and so one inode.
type registry struct {
	// files has those objects by version, for as long as anyone holds them.
	files map[string]weak.Pointer[file]
	// superseded has the versions that no longer lead to the file that is named after
	// them, for as long as anyone holds it. The kernel may have other bytes under that name.
	superseded map[string]weak.Pointer[file]
}

func newRegistry() registry {
	return registry{files: map[string]weak.Pointer[file]{}, superseded: map[string]weak.Pointer[file]{}}
}

// The methods below need overlay.mu.

// intern returns the file object of a committed value. current says that value
// comes from an index that fits the entries as they are now.
func (o *overlay) intern(path string, value *blobindex.File, current bool) *file {
	version := value.Version()
	known := o.files[version].Value()
	if known != nil && !current {
		return known
	}
	if known != nil && known.stale == nil && !known.unlinked && known.entry() == nil && known.origin != nil && known.origin.Version == version {
		known.follow(path, value)
		return known
	}
	f := o.newFile()
	if known == nil && o.superseded[version].Value() == nil { // otherwise the kernel may have other bytes under this identity
		f.identity = o.identityOf(version)
	}
	f.current = content{size: value.Size(), modTime: value.Row.ModTime(), serial: o.m.outbox.NextSerial()}
	f.closed = new(f.current)
	f.origin = &blobplan.Origin{Version: version, Serial: f.current.serial}
	f.follow(path, value)
	o.register(f)
	return f
}

// identityOf names a committed file. Its version alone will not do: branches and copies of a table share blob files.
func (o *overlay) identityOf(version string) string { return o.key + version }

// supersede is called before a version stops leading to the file that it leads to now.
func (o *overlay) supersede(version string) {
	pointer := o.files[version]
	f := pointer.Value()
	if f == nil || f.identity != o.identityOf(version) || o.superseded[version] == pointer {
		return
	}
	o.superseded[version] = pointer
	runtime.AddCleanup(f, func(version string) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.superseded[version] == pointer {
			delete(o.superseded, version)
		}
	}, version)
}

// keptVersions is how many of a file's versions lead to it. The older ones serve
// listings that were made before a commit.
const keptVersions = 3

// registration is one of the versions that lead to a file.
type registration struct {
	version string
	cleanup runtime.Cleanup
}

// register makes a file the object of the value that it came from.
func (o *overlay) register(f *file) {
	pointer := weak.Make(f)
	if o.files[f.origin.Version] == pointer {
		return
	}
	forget := func(version string) {
		if o.files[version] == pointer {
			delete(o.files, version)
		}
	}
	if len(f.versions) == keptVersions {
		f.versions[0].cleanup.Stop()
		o.supersede(f.versions[0].version)
		forget(f.versions[0].version)
		f.versions = f.versions[1:]
	}
	o.supersede(f.origin.Version)
	o.files[f.origin.Version] = pointer
	f.versions = append(f.versions, registration{f.origin.Version, runtime.AddCleanup(f, func(version string) {
		o.mu.Lock()
		defer o.mu.Unlock()
		forget(version)
	}, f.origin.Version)})
}
