package fs

import (
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// observed times the requests that can wait or fail.
type observed struct {
	fuse.RawFileSystem
	observe func(op string, took time.Duration, errno syscall.Errno)
}

type interrupt = <-chan struct{}

func (o observed) end(op string, start time.Time, status *fuse.Status) {
	o.observe(op, time.Since(start), syscall.Errno(max(*status, 0)))
}

func (o observed) Lookup(c interrupt, in *fuse.InHeader, name string, out *fuse.EntryOut) (s fuse.Status) {
	defer o.end("lookup", time.Now(), &s)
	return o.RawFileSystem.Lookup(c, in, name, out)
}

func (o observed) GetAttr(c interrupt, in *fuse.GetAttrIn, out *fuse.AttrOut) (s fuse.Status) {
	defer o.end("getattr", time.Now(), &s)
	return o.RawFileSystem.GetAttr(c, in, out)
}

func (o observed) SetAttr(c interrupt, in *fuse.SetAttrIn, out *fuse.AttrOut) (s fuse.Status) {
	defer o.end("setattr", time.Now(), &s)
	return o.RawFileSystem.SetAttr(c, in, out)
}

func (o observed) Open(c interrupt, in *fuse.OpenIn, out *fuse.OpenOut) (s fuse.Status) {
	defer o.end("open", time.Now(), &s)
	return o.RawFileSystem.Open(c, in, out)
}

func (o observed) Read(c interrupt, in *fuse.ReadIn, buf []byte) (_ fuse.ReadResult, s fuse.Status) {
	defer o.end("read", time.Now(), &s)
	return o.RawFileSystem.Read(c, in, buf)
}

func (o observed) ReadDir(c interrupt, in *fuse.ReadIn, out *fuse.DirEntryList) (s fuse.Status) {
	defer o.end("readdir", time.Now(), &s)
	return o.RawFileSystem.ReadDir(c, in, out)
}

func (o observed) ReadDirPlus(c interrupt, in *fuse.ReadIn, out *fuse.DirEntryList) (s fuse.Status) {
	defer o.end("readdir", time.Now(), &s)
	return o.RawFileSystem.ReadDirPlus(c, in, out)
}

func (o observed) Create(c interrupt, in *fuse.CreateIn, name string, out *fuse.CreateOut) (s fuse.Status) {
	defer o.end("create", time.Now(), &s)
	return o.RawFileSystem.Create(c, in, name, out)
}

func (o observed) Write(c interrupt, in *fuse.WriteIn, data []byte) (_ uint32, s fuse.Status) {
	defer o.end("write", time.Now(), &s)
	return o.RawFileSystem.Write(c, in, data)
}

func (o observed) Writev(c interrupt, in *fuse.WriteIn, data [][]byte) (_ uint32, s fuse.Status) {
	defer o.end("write", time.Now(), &s)
	return o.RawFileSystem.Writev(c, in, data)
}

func (o observed) Flush(c interrupt, in *fuse.FlushIn) (s fuse.Status) {
	defer o.end("close", time.Now(), &s)
	return o.RawFileSystem.Flush(c, in)
}

func (o observed) Fsync(c interrupt, in *fuse.FsyncIn) (s fuse.Status) {
	defer o.end("fsync", time.Now(), &s)
	return o.RawFileSystem.Fsync(c, in)
}

func (o observed) FsyncDir(c interrupt, in *fuse.FsyncIn) (s fuse.Status) {
	defer o.end("fsync", time.Now(), &s)
	return o.RawFileSystem.FsyncDir(c, in)
}

func (o observed) Mkdir(c interrupt, in *fuse.MkdirIn, name string, out *fuse.EntryOut) (s fuse.Status) {
	defer o.end("mkdir", time.Now(), &s)
	return o.RawFileSystem.Mkdir(c, in, name, out)
}

func (o observed) Unlink(c interrupt, in *fuse.InHeader, name string) (s fuse.Status) {
	defer o.end("remove", time.Now(), &s)
	return o.RawFileSystem.Unlink(c, in, name)
}

func (o observed) Rmdir(c interrupt, in *fuse.InHeader, name string) (s fuse.Status) {
	defer o.end("remove", time.Now(), &s)
	return o.RawFileSystem.Rmdir(c, in, name)
}

func (o observed) Rename(c interrupt, in *fuse.RenameIn, from, to string) (s fuse.Status) {
	defer o.end("rename", time.Now(), &s)
	return o.RawFileSystem.Rename(c, in, from, to)
}
