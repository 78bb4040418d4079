package nfs

import (
	"context"
	"math"
	"time"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/cespare/xxhash/v2"

	"github.com/paimonfs/paimonfs/internal/tree/node"
)

var absent nfsv3.PostOpAttr = &nfsv3.PostOpAttr_FALSE{}

func present(attributes nfsv3.Fattr3) nfsv3.PostOpAttr {
	return &nfsv3.PostOpAttr_TRUE{Attributes: attributes}
}

func typeOf(n node.Node) nfsv3.Ftype3 {
	switch n.(type) {
	case node.Dir:
		return nfsv3.NF3DIR
	case node.Symlink:
		return nfsv3.NF3LNK
	default:
		return nfsv3.NF3REG
	}
}

// fileID is the inode number. It is the same on every mount, and tells nothing of the handle.
func fileID(path, identity string) uint64 {
	return max(xxhash.Sum64String(path+"\x00"+identity)>>1, 1)
}

// currentAttributes may make requests, for the time of a directory.
func (s *Server) currentAttributes(ctx context.Context, o *object) nfsv3.Fattr3 {
	if o == s.nodes.root {
		s.refreshRoot(ctx)
	} else if _, isDir := o.node.(node.Dir); isDir {
		s.refreshDir(ctx, o)
	}
	return s.lastAttributes(o)
}

// fixedAttributes leaves out those of a directory, which the client would take for current.
func (s *Server) fixedAttributes(o *object) nfsv3.PostOpAttr {
	if _, isDir := o.node.(node.Dir); isDir {
		return absent
	}
	return present(s.lastAttributes(o))
}

// lastAttributes makes no request.
func (s *Server) lastAttributes(o *object) nfsv3.Fattr3 {
	attr := o.node.Attr()
	if attr.ModTime.IsZero() {
		attr.ModTime = s.started
	}
	out := nfsv3.Fattr3{
		Type: typeOf(o.node), Mode: 0o444, Uid: s.config.UID, Gid: s.config.GID,
		// On a directory, 1 tells find that the number of subdirectories is unknown.
		Nlink: 1, Size: uint64(attr.Size), Used: uint64(attr.Size), Fsid: 1, Fileid: fileID(o.path, attr.Identity),
	}
	switch out.Type {
	case nfsv3.NF3DIR:
		out.Mode, attr.ModTime = 0o555, s.times.shown(o.path, attr.ModTime)
	case nfsv3.NF3LNK:
		out.Mode = 0o777
	}
	if o == s.nodes.root && !s.config.AllowOther {
		out.Mode = 0o500
	}
	out.Mtime = timeOf(attr.ModTime)
	out.Atime, out.Ctime = out.Mtime, out.Mtime
	return out
}

// timeOf gives the nearest time that NFSv3 has, which is from 1970 to 2106.
func timeOf(t time.Time) nfsv3.Nfstime3 {
	return nfsv3.Nfstime3{Seconds: uint32(min(max(t.Unix(), 0), math.MaxUint32)), Nseconds: uint32(t.Nanosecond())}
}
