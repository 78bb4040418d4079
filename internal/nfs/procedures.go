package nfs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	procNull = iota
	procGetattr
	procSetattr
	procLookup
	procAccess
	procReadlink
	procRead
	procWrite
	procCreate
	procMkdir
	procSymlink
	procMknod
	procRemove
	procRmdir
	procRename
	procLink
	procReaddir
	procReaddirplus
	procFsstat
	procFsinfo
	procPathconf
	procCommit
)

const (
	maxTransfer = 512 << 10 // bytes of one READ or READDIR
	maxName     = 255
)

// procedure is one call of the NFS program. The arguments of each begin with a handle.
type procedure struct {
	op     string // for metrics, which know FUSE's names
	action string // for sys/errors
	// serve is nil for a change.
	serve func(*call, context.Context) (reply, error)
	// public procedures tell no more than the mountpoint's stat and df do, and answer any user.
	public bool
	// optionals is how many optional attributes follow the status of a failure. We leave them all out.
	optionals int
}

var procedures = map[uint32]procedure{
	procGetattr:     {op: "getattr", action: "stat", serve: (*call).getattr, public: true},
	procLookup:      {op: "lookup", action: "look up", serve: (*call).lookup, optionals: 1},
	procAccess:      {op: "open", action: "open", serve: (*call).access, public: true, optionals: 1},
	procReadlink:    {op: "read", action: "read", serve: (*call).readlink, optionals: 1},
	procRead:        {op: "read", action: "read", serve: (*call).read, optionals: 1},
	procReaddir:     {op: "readdir", action: "list", serve: (*call).readdir, optionals: 1},
	procReaddirplus: {op: "readdir", action: "list", serve: (*call).readdirplus, optionals: 1},
	procFsstat:      {op: "getattr", action: "stat", serve: (*call).fsstat, public: true, optionals: 1},
	procFsinfo:      {op: "getattr", action: "stat", serve: (*call).fsinfo, public: true, optionals: 1},
	procPathconf:    {op: "getattr", action: "stat", serve: (*call).pathconf, public: true, optionals: 1},

	procSetattr: {op: "setattr", optionals: 2},
	procWrite:   {op: "write", optionals: 2},
	procCreate:  {op: "create", optionals: 2},
	procMkdir:   {op: "mkdir", optionals: 2},
	procSymlink: {op: "create", optionals: 2},
	procMknod:   {op: "create", optionals: 2},
	procRemove:  {op: "remove", optionals: 2},
	procRmdir:   {op: "remove", optionals: 2},
	procRename:  {op: "rename", optionals: 4},
	procLink:    {op: "create", optionals: 3},
	procCommit:  {op: "fsync", optionals: 2},
}

func (p procedure) failure(status nfsv3.Nfsstat3) reply {
	out := make(encoded, 4+4*p.optionals)
	binary.BigEndian.PutUint32(out, uint32(status))
	return out
}

// statuses has the errnos that NFSv3 can carry. Any other is NFS3ERR_IO.
var statuses = map[syscall.Errno]nfsv3.Nfsstat3{
	syscall.EPERM: nfsv3.NFS3ERR_PERM, syscall.ENOENT: nfsv3.NFS3ERR_NOENT, syscall.EACCES: nfsv3.NFS3ERR_ACCES,
	syscall.ENOTDIR: nfsv3.NFS3ERR_NOTDIR, syscall.EISDIR: nfsv3.NFS3ERR_ISDIR, syscall.EINVAL: nfsv3.NFS3ERR_INVAL,
	syscall.EFBIG: nfsv3.NFS3ERR_FBIG, syscall.ENOSPC: nfsv3.NFS3ERR_NOSPC, syscall.EROFS: nfsv3.NFS3ERR_ROFS,
	syscall.ENAMETOOLONG: nfsv3.NFS3ERR_NAMETOOLONG, syscall.ESTALE: nfsv3.NFS3ERR_STALE,
	syscall.ENOBUFS: nfsv3.NFS3ERR_TOOSMALL,
	// Not ENOTSUP: Linux shows NFS3ERR_NOTSUPP as "Unknown error 524".
}

var (
	errArguments        = refusal.Errorf(syscall.EINVAL, "the client's request is malformed")
	errSecondConnection = errors.New("held back a second connection: a Mac's mount is served on one at a time")
)

// call is one request that is being served.
type call struct {
	*Server
	client    client
	began     time.Time
	permitted bool // the user may read the tree
	arguments []byte
	object    *object // of the handle
	name      string  // below it, if the call has one
}

func (c *connection) callNFS(uid, number uint32, arguments []byte) (reply, rpcv2.AcceptStat) {
	if number == procNull {
		return encoded{}, rpcv2.SUCCESS
	}
	p, found := procedures[number]
	if !found {
		return nil, rpcv2.PROC_UNAVAIL
	}
	var first nfsv3.NfsFh3
	if _, err := first.ReadFrom(bytes.NewReader(arguments)); err != nil {
		return nil, rpcv2.GARBAGE_ARGS
	}
	s := c.server
	client, mounted := s.export.clientOf(c.host, c.reserved)
	call := &call{Server: s, client: client, began: time.Now(), arguments: arguments, permitted: s.config.AllowOther || uid == s.config.UID || uid == 0}
	switch {
	case !mounted || len(first.Data) != len(handle{}):
		return call.fail(p, syscall.ESTALE), rpcv2.SUCCESS
	case client.exclusive() && !s.export.claim(c, func() bool { return s.nodes.gave(handle(first.Data)) }):
		// No error, since the client may have connected again before we have seen its last connection end.
		s.tree.Report("serve", "", errSecondConnection)
		return p.failure(nfsv3.NFS3ERR_JUKEBOX), rpcv2.SUCCESS
	case p.serve == nil:
		return call.fail(p, syscall.EROFS), rpcv2.SUCCESS
	case !call.permitted && !p.public:
		return call.fail(p, syscall.EACCES), rpcv2.SUCCESS
	}
	result, done := s.slow.do(callKey{number, string(arguments), call.permitted}, func(ctx context.Context) reply {
		return call.run(ctx, p, handle(first.Data))
	})
	if !done {
		result = p.failure(nfsv3.NFS3ERR_JUKEBOX)
	}
	return result, rpcv2.SUCCESS
}

func (c *call) run(ctx context.Context, p procedure, h handle) reply {
	result, err := func() (_ reply, err error) {
		defer safe.Recover(&err)
		if c.object, err = c.nodes.find(ctx, h); err != nil {
			return nil, err
		}
		return p.serve(c, ctx)
	}()
	if err == nil {
		c.observe(p, 0)
		return result
	}
	return c.fail(p, c.tree.Fail(ctx, p.action, func() string {
		name, _ := c.nodes.paths.find(h.pathID()) // the root has none
		return strings.TrimPrefix(path.Join(name, c.name), "/")
	}, err))
}

func (c *call) fail(p procedure, errno syscall.Errno) reply {
	c.observe(p, errno)
	return p.failure(cmp.Or(statuses[errno], nfsv3.NFS3ERR_IO))
}

// observe counts a slow call once, for its whole time: "try later" is no failure.
func (c *call) observe(p procedure, errno syscall.Errno) {
	if observe := c.tree.Observer(); observe != nil {
		observe(p.op, time.Since(c.began), errno)
	}
}

func (c *call) decode(into io.ReaderFrom) error {
	if _, err := into.ReadFrom(bytes.NewReader(c.arguments)); err != nil {
		return errArguments
	}
	return nil
}

func (c *call) getattr(ctx context.Context) (reply, error) {
	return &nfsv3.Getattr3res_NFS3_OK{Resok: nfsv3.Getattr3resok{ObjAttributes: c.currentAttributes(ctx, c.object)}}, nil
}

func (c *call) lookup(ctx context.Context) (reply, error) {
	var args lookupArgs
	if err := c.decode(&args); err != nil {
		return nil, err
	}
	c.name = args.name
	child, err := c.child(ctx)
	if err != nil {
		return nil, err
	}
	if c.name == tree.BookmarkName {
		c.slow.outdate(procLookup)
		c.times.outdate(func(r *dirRecord) bool { return r.named })
	}
	c.gaveName(child)
	return &nfsv3.Lookup3res_NFS3_OK{Resok: nfsv3.Lookup3resok{
		Object:        nfsv3.NfsFh3{Data: child.handle[:]},
		ObjAttributes: present(c.currentAttributes(ctx, child)),
		DirAttributes: absent,
	}}, nil
}

func (c *call) child(ctx context.Context) (*object, error) {
	_, isDir := c.object.node.(node.Dir)
	switch {
	case c.name == "" || strings.ContainsAny(c.name, "/\x00"):
		c.name = ""
		return nil, errArguments
	case len(c.name) > maxName:
		return nil, refusal.Errorf(syscall.ENAMETOOLONG, "over NFS, a name has at most %d bytes", maxName)
	case isDir && c.name == ".":
		return c.object, nil
	case isDir && c.name == "..":
		return c.nodes.dirAt(ctx, path.Dir(c.object.path))
	}
	return c.nodes.lookup(ctx, c.object, c.name)
}

// gaveName notes that the client may now cache a child's name. That of a directory always leads to one handle.
func (c *call) gaveName(child *object) {
	if _, isDir := child.node.(node.Dir); c.client.cachesNames && !isDir {
		c.times.named(c.object.path, child.term)
	}
}

// access is the nearest that NFSv3 has to an open.
func (c *call) access(context.Context) (reply, error) {
	var args nfsv3.Access3args
	if err := c.decode(&args); err != nil {
		return nil, err
	}
	var granted uint32
	if c.permitted {
		granted = nfsv3.ACCESS3_READ
		if _, isDir := c.object.node.(node.Dir); isDir {
			granted |= nfsv3.ACCESS3_LOOKUP
		}
		c.nodes.keep(c.object)
	}
	return &nfsv3.Access3res_NFS3_OK{Resok: nfsv3.Access3resok{ObjAttributes: c.fixedAttributes(c.object), Access: args.Access & granted}}, nil
}

func (c *call) readlink(context.Context) (reply, error) {
	link, ok := c.object.node.(node.Symlink)
	if !ok {
		return nil, refusal.Errorf(syscall.EINVAL, "not a symbolic link")
	}
	var out encoder
	out.uint32(uint32(nfsv3.NFS3_OK))
	out.value(c.fixedAttributes(c.object))
	out.text(link.Target())
	return encoded(out.Bytes()), nil
}

func (c *call) read(ctx context.Context) (reply, error) {
	var args nfsv3.Read3args
	if err := c.decode(&args); err != nil {
		return nil, err
	}
	file, ok := c.object.node.(node.File)
	if !ok {
		return nil, refusal.Errorf(syscall.EINVAL, "not a file")
	}
	c.nodes.keep(c.object)
	size := file.Attr().Size
	offset := int64(min(args.Offset, uint64(size)))
	count := min(int64(args.Count), maxTransfer, size-offset)
	data, err := c.readers.read(ctx, c.object.handle, file, offset, count)
	if err != nil {
		return nil, err
	}
	if int64(len(data)) < count {
		return nil, errors.New("the file is shorter than its size")
	}
	return &nfsv3.Read3res_NFS3_OK{Resok: nfsv3.Read3resok{
		FileAttributes: c.fixedAttributes(c.object), Count: uint32(count), Eof: offset+count == size, Data: data,
	}}, nil
}

// fsstat shows a petabyte, since storage has no size that we can know.
func (c *call) fsstat(context.Context) (reply, error) {
	const capacity, files = 1 << 50, 1 << 40
	return &nfsv3.Fsstat3res_NFS3_OK{Resok: nfsv3.Fsstat3resok{
		ObjAttributes: absent, Tbytes: capacity, Fbytes: capacity, Abytes: capacity, Tfiles: files, Ffiles: files, Afiles: files,
	}}, nil
}

func (c *call) fsinfo(context.Context) (reply, error) {
	return &nfsv3.Fsinfo3res_NFS3_OK{Resok: nfsv3.Fsinfo3resok{
		ObjAttributes: absent,
		Rtmax:         maxTransfer, Rtpref: maxTransfer, Rtmult: 4096,
		Wtmax: maxTransfer, Wtpref: maxTransfer, Wtmult: 4096, // stat shows this as the best size of any I/O
		Dtpref: 64 << 10, Maxfilesize: math.MaxInt64, TimeDelta: nfsv3.Nfstime3{Nseconds: 1},
		Properties: nfsv3.FSF3_SYMLINK | nfsv3.FSF3_HOMOGENEOUS,
	}}, nil
}

func (c *call) pathconf(context.Context) (reply, error) {
	return &nfsv3.Pathconf3res_NFS3_OK{Resok: nfsv3.Pathconf3resok{
		ObjAttributes: absent, Linkmax: 1, NameMax: maxName, NoTrunc: true, ChownRestricted: true, CasePreserving: true,
	}}, nil
}
