package fs

import (
	gofs "github.com/hanwen/go-fuse/v2/fs"

	"github.com/paimonfs/paimonfs/internal/tree"
)

// refresh has the kernel ask again about all that it knows. It drops only the names of files: dropping a
// directory's would break getcwd in it, and the mounts on it. Directories are looked up again by dirInode.dir.
func (fsys *filesystem) refresh() {
	fsys.moves.Add(1)
	fsys.changes.Add(1)
	var forget func(dir *gofs.Inode)
	forget = func(dir *gofs.Inode) {
		_ = dir.NotifyContent(-1, 0) // only its attributes; it fails if the kernel has forgotten it
		for name, child := range dir.Children() {
			switch {
			case !child.IsDir():
				_ = dir.NotifyEntry(name)
			case !tree.IsSys(child.Operations().(*dirInode).node()): // the kernel holds a lock there for the request that asks for this
				forget(child)
			}
		}
	}
	forget(&fsys.root.Inode)
}
