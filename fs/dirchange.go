package fs

import (
	"context"
	"syscall"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

var _ interface {
	gofs.NodeCreater
	gofs.NodeMkdirer
	gofs.NodeUnlinker
	gofs.NodeRmdirer
	gofs.NodeRenamer
	gofs.NodeSymlinker
	gofs.NodeLinker
	gofs.NodeMknoder
} = (*dirInode)(nil)

// change applies one change to a child of the directory.
func (d *dirInode) change(
	kernel context.Context, action, name string, apply func(context.Context, node.MutableDir) error,
) (*binding, syscall.Errno) {
	ctx, end := begin(kernel)
	defer end()
	bound, err := d.consult(ctx, func(ctx context.Context, dir node.Dir) error {
		mutable, ok := dir.(node.MutableDir)
		if !ok {
			return tree.ErrReadOnly
		}
		defer d.fsys.changes.Add(1)
		return apply(ctx, mutable)
	})
	return &bound, d.fsys.errno(ctx, action, &d.Inode, name, err)
}

func (d *dirInode) Create(
	kernel context.Context, name string, flags, _ uint32, out *fuse.EntryOut,
) (*gofs.Inode, gofs.FileHandle, uint32, syscall.Errno) {
	var file node.MutableFile
	var writer node.Writer
	bound, errno := d.change(kernel, "create", name, func(ctx context.Context, dir node.MutableDir) (err error) {
		create := dir.Create
		if shared, ok := dir.(node.ConditionalCreator); ok && flags&syscall.O_EXCL != 0 {
			create = shared.CreateExclusive
		} else if ok && flags&syscall.O_TRUNC == 0 {
			create = shared.CreateIfAbsent
		}
		file, writer, err = create(ctx, name)
		if err != nil && tree.Errno(err) == syscall.EEXIST && flags&syscall.O_EXCL == 0 && d.fsys.kernel.ignoresStale {
			file, writer, err = openExisting(ctx, dir, name, flags&syscall.O_TRUNC != 0)
		}
		return err
	})
	if errno == syscall.EEXIST && flags&syscall.O_EXCL == 0 && !d.fsys.kernel.ignoresStale {
		// Someone else made it since the kernel's lookup. ESTALE has it look again, and open that.
		errno = syscall.ESTALE
	}
	if errno != 0 {
		return nil, nil, 0, errno
	}
	bound.node = file
	child := d.attach(kernel, name, bound, out)
	handle := newWriteHandle(child.Operations().(*fileInode), writer, flags)
	if handle.direct {
		out.Blksize = directBlockSize
	}
	return child, handle, handle.caching(), 0
}

// openExisting does what the kernel would have, had its lookup come a moment later.
func openExisting(ctx context.Context, dir node.Dir, name string, truncate bool) (node.MutableFile, node.Writer, error) {
	found, err := dir.Lookup(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	file, isFile := found.(node.MutableFile)
	if !isFile {
		return nil, nil, refusal.Errorf(syscall.EISDIR, "someone else has just made a directory of this name")
	}
	writer, err := file.OpenWrite(ctx, truncate)
	return file, writer, err
}

func (d *dirInode) Mkdir(kernel context.Context, name string, _ uint32, out *fuse.EntryOut) (*gofs.Inode, syscall.Errno) {
	var made node.Dir
	bound, errno := d.change(kernel, "make", name, func(ctx context.Context, dir node.MutableDir) (err error) {
		made, err = dir.Mkdir(ctx, name)
		return err
	})
	if errno != 0 {
		return nil, errno
	}
	bound.node = made
	// A directory of this name that someone else removed may still have an inode.
	d.fsys.inodes.retire(d.GetChild(name))
	d.RmChild(name)
	return d.attach(kernel, name, bound, out), 0
}

func (d *dirInode) Unlink(kernel context.Context, name string) syscall.Errno {
	return d.remove(kernel, name, node.MutableDir.Unlink)
}

func (d *dirInode) Rmdir(kernel context.Context, name string) syscall.Errno {
	return d.remove(kernel, name, node.MutableDir.Rmdir)
}

func (d *dirInode) remove(kernel context.Context, name string, apply func(node.MutableDir, context.Context, string) error) syscall.Errno {
	_, errno := d.change(kernel, "remove", name, func(ctx context.Context, dir node.MutableDir) error {
		return apply(dir, ctx, d.fsys.kernel.stored(ctx, dir, name))
	})
	if errno == 0 {
		d.fsys.inodes.retire(d.GetChild(name))
	}
	return errno
}

func (d *dirInode) Rename(kernel context.Context, name string, newParent gofs.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	if flags&^renameNoReplace != 0 {
		return syscall.EINVAL
	}
	target := newParent.(*dirInode)
	_, errno := d.change(kernel, "rename", name, func(ctx context.Context, dir node.MutableDir) error {
		to, err := target.dir(ctx)
		if err != nil {
			return err
		}
		return dir.Rename(ctx, d.fsys.kernel.stored(ctx, dir, name), to, d.fsys.kernel.stored(ctx, to, newName), flags == 0)
	})
	if errno != 0 {
		return errno
	}
	moved := d.GetChild(name)
	d.fsys.inodes.retire(moved)
	d.fsys.inodes.retire(target.GetChild(newName))
	if moved != nil && moved.IsDir() {
		// go-fuse moves the inode only after we return. Until then a lookup would
		// bind the old path under the new count, so put the inode in place first.
		target.AddChild(newName, moved, true)
		d.fsys.moves.Add(1)
	}
	return 0
}

var errSpecial = refusal.Errorf(syscall.EPERM, "a table holds only files and directories, not links or devices; copy the content instead")

// refuseSpecial answers the making of anything but a file or a directory.
func (d *dirInode) refuseSpecial(kernel context.Context, name string) (*gofs.Inode, syscall.Errno) {
	_, errno := d.change(kernel, "make", name, func(context.Context, node.MutableDir) error { return errSpecial })
	return nil, errno
}

func (d *dirInode) Symlink(kernel context.Context, target, name string, out *fuse.EntryOut) (*gofs.Inode, syscall.Errno) {
	var made node.Symlink
	bound, errno := d.change(kernel, "make", name, func(ctx context.Context, dir node.MutableDir) (err error) {
		linker, ok := dir.(node.Linker)
		if !ok {
			return errSpecial
		}
		made, err = linker.Symlink(ctx, target, name)
		return err
	})
	if errno != 0 {
		return nil, errno
	}
	bound.node = made
	return d.attach(kernel, name, bound, out), 0
}

func (d *dirInode) Link(kernel context.Context, _ gofs.InodeEmbedder, name string, _ *fuse.EntryOut) (*gofs.Inode, syscall.Errno) {
	return d.refuseSpecial(kernel, name)
}

func (d *dirInode) Mknod(kernel context.Context, name string, _, _ uint32, _ *fuse.EntryOut) (*gofs.Inode, syscall.Errno) {
	return d.refuseSpecial(kernel, name)
}
