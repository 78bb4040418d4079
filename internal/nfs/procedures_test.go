package nfs

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/nfstest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

func TestSizesAreExactAtAnyOffset(t *testing.T) {
	s := mounted(t, noTTL, Config{})
	want, rows := "id,name\n", []string{}
	for i := range 60_000 {
		rows = append(rows, fmt.Sprint(i, ",café"))
	}
	s.commit(rows...)
	want += strings.Join(rows, "\n") + "\n"
	file := must.Get(s.Walk("partitions/name=café/data.csv"))
	if must.Get(s.ReadAll(file)) != want {
		t.Fatal("the rows differ")
	}
	size := uint64(len(want))
	for _, offset := range []uint64{0, size - 1, size, size + 1, math.MaxUint64} {
		data, eof, err := s.Read(file, offset, math.MaxUint32)
		must.Succeed(t, err)
		rest := want[min(offset, size):]
		if string(data) != rest[:min(len(rest), maxTransfer)] || eof != (len(rest) <= maxTransfer) {
			t.Errorf("at %d: %d bytes, end %v", offset, len(data), eof)
		}
	}
	wantEqual(t, must.Get(s.Readlink(must.Get(s.Walk("at/latest")))), "snapshot=2")
}

func TestAVolatileFileIsFrozenByItsLookup(t *testing.T) {
	s := mounted(t, 0, Config{})
	before := must.Get(s.Walk("sys/status.json"))
	s.ReadFile("data.csv")
	after := must.Get(s.Walk("sys/status.json"))
	for renders, file := range []nfstest.File{before, after} {
		wantEqual(t, must.Get(status.Parse([]byte(must.Get(s.ReadAll(file))))).Renders.Started, int64(renders))
	}
	wantEqual(t, before.Fileid, after.Fileid)
}

func TestAFailureIsNeverNoSuchFile(t *testing.T) {
	s := mounted(t, noTTL, Config{})
	dir := must.Get(s.Walk("snapshots"))
	wantError(t, second(s.Walk("nothing")), nfstest.NoEntry)
	for cause, want := range map[error]error{errors.New("the disk is on fire"): nfstest.IO, fs.ErrPermission: nfstest.Denied} {
		s.store.Set(storetest.Fail(cause))
		wantError(t, second(s.Walk("data.csv")), want)
		_, _, err := s.Page(dir, true, 0, 4096)
		wantError(t, err, want)
		if log := s.ReadFile("sys/errors"); !strings.Contains(log, "data.csv") || !strings.Contains(log, cause.Error()) {
			t.Errorf("sys/errors: %s", log)
		}
	}
	s.store.Set(nil)
	wantEqual(t, s.ReadFile("data.csv"), "id,name\n1,a\n")
	for _, name := range must.Get(filepath.Glob(s.table.Dir + "/*/*/*.parquet")) {
		must.Succeed(t, os.Remove(name))
	}
	wantError(t, second(s.Walk("data.jsonl")), nfstest.IO)
}

func TestANameIsFoundInTheOtherNormalForm(t *testing.T) {
	s := mounted(t, noTTL, Config{Nodes: 2})
	s.commit("2,caf\u00e9", "2,caf\u00e9")
	s.commit("3,the\u0301")
	s.commit("4,\u00f1")
	s.commit("5,n\u0303")
	for asked, stored := range map[string]string{"cafe\u0301": "caf\u00e9", "th\u00e9": "the\u0301"} {
		got, want := must.Get(s.Walk("partitions/name="+asked+"/data.csv")), must.Get(s.Walk("partitions/name="+stored+"/data.csv"))
		wantEqual(t, string(got.Handle), string(want.Handle))
		wantEqual(t, strings.HasSuffix(must.Get(s.ReadAll(got)), stored+"\n"), true)
	}
	wantEqual(t, s.ReadFile("partitions/name=\u00f1/data.csv"), "id,name\n4,\u00f1\n")
	wantEqual(t, s.ReadFile("partitions/name=n\u0303/data.csv"), "id,name\n5,n\u0303\n")
	wantError(t, second(s.Walk("partitions/name=\u00e5")), nfstest.NoEntry)
}

func TestEachRequestIsObservedUnderFUSEsName(t *testing.T) {
	s := mounted(t, 0, Config{})
	file := must.Get(s.Walk("data.csv"))
	must.Get(s.Getattr(file))
	must.Get(s.Access(file))
	must.Get(s.ReadAll(file))
	_, _, err := s.Page(s.Root, true, 0, 4096)
	must.Succeed(t, err)
	wantError(t, second(s.Walk("nothing")), nfstest.NoEntry)
	wantError(t, second(s.Call(procRmdir, s.Root.Handle)), nfstest.ReadOnly)
	wantError(t, second(s.Getattr(nfstest.File{})), nfstest.Stale)
	wantEqual(t, s.requests(), "lookup: getattr: open: read: readdir: lookup:ENOENT remove:EROFS getattr:ESTALE")
}

func readsAs[T any](read func(io.Reader) (T, int64, error)) func(io.Reader) error {
	return func(r io.Reader) error {
		_, _, err := read(r)
		return err
	}
}

func TestEveryChangeIsRefused(t *testing.T) {
	s := mounted(t, 0, Config{})
	for number, decode := range map[uint32]func(io.Reader) error{
		procSetattr: readsAs(nfsv3.ReadSetattr3res), procWrite: readsAs(nfsv3.ReadWrite3res), procCreate: readsAs(nfsv3.ReadCreate3res),
		procMkdir: readsAs(nfsv3.ReadMkdir3res), procSymlink: readsAs(nfsv3.ReadSymlink3res), procMknod: readsAs(nfsv3.ReadMknod3res),
		procRemove: readsAs(nfsv3.ReadRemove3res), procRmdir: readsAs(nfsv3.ReadRmdir3res), procRename: readsAs(nfsv3.ReadRename3res),
		procLink: readsAs(nfsv3.ReadLink3res), procCommit: readsAs(nfsv3.ReadCommit3res),
	} {
		result, err := s.Call(number, s.Root.Handle, make([]byte, 100_000))
		wantError(t, err, nfstest.ReadOnly)
		must.Get(result.Seek(-4, io.SeekCurrent))
		must.Succeed(t, decode(result))
		wantEqual(t, result.Len(), 0)
	}
	wantEqual(t, must.Get(s.Access(s.Root)), nfsv3.ACCESS3_READ|nfsv3.ACCESS3_LOOKUP)
}

func TestBadRequestsAreRefusedAndTheConnectionGoesOn(t *testing.T) {
	s := mounted(t, 0, Config{})
	file := must.Get(s.Walk("README"))
	for name, want := range map[string]error{
		"": nfstest.Invalid, "sys/errors": nfstest.Invalid, "a\x00": nfstest.Invalid,
		"\xff": nfstest.NoEntry, strings.Repeat("x", 256): nfstest.NameTooLong, strings.Repeat("x", 5000): nfstest.Invalid,
	} {
		wantError(t, second(s.Lookup(s.Root, name)), want)
	}
	wantError(t, second(s.Lookup(file, "..")), nfstest.NotDir)
	wantError(t, second(s.Readlink(file)), nfstest.Invalid)
	wantError(t, second(s.ReadAll(s.Root)), nfstest.Invalid)
	wantError(t, second(s.Call(procRead, file.Handle)), nfstest.Invalid)
	wantError(t, second(s.Call(procGetattr)), nfstest.Rejection(rpcv2.GARBAGE_ARGS))
	wantError(t, second(s.Call(99)), nfstest.Rejection(rpcv2.PROC_UNAVAIL))
	wantError(t, second(s.RPC(nfsProgram, 4, procNull)), nfstest.Rejection(rpcv2.PROG_MISMATCH))
	_, _, err := s.Page(s.Root, true, 0, 20)
	wantError(t, err, nfstest.TooSmall)
	if top := must.Get(s.Walk("at/./../..")); !bytes.Equal(top.Handle, s.Root.Handle) {
		t.Error(".. leads out of the tree")
	}
}

// fuzzed returns a server of an empty catalog, which has been mounted.
func fuzzed(f *testing.F) *Server {
	c := must.Get(cache.New(cache.Config{TTL: time.Hour}))
	f.Cleanup(func() { c.Close() })
	config := tree.Config{Catalog: catalogtest.Local(f, f.TempDir()), Cache: c}
	s := must.Get(Start(f.Context(), Config{Tree: config, Listen: netip.MustParseAddrPort("127.0.0.1:0")}))
	f.Cleanup(func() { must.Succeed(f, s.Close(context.Background())) })
	(&connection{server: s}).mount(s.Export(false))
	return s
}

// script is a connection whose client sends some bytes and hangs up.
type script struct {
	net.Conn
	sent     io.Reader
	received bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)       { return s.sent.Read(p) }
func (s *script) Write(p []byte) (int, error)      { return s.received.Write(p) }
func (s *script) SetWriteDeadline(time.Time) error { return nil }
func (s *script) Close() error                     { return nil }

func FuzzStream(f *testing.F) {
	s := fuzzed(f)
	for _, program := range []uint32{nfsProgram, mountProgram} {
		// A call of procedure 1 with AUTH_SYS, and 4 bytes for a handle or a path.
		words := []uint32{1<<31 | 68, 7, 0, 2, program, version, 1, 1, 20, 0, 0, 0, 0, 0, 0, 0, 4, '/'}
		f.Add(must.Get(binary.Append(nil, binary.BigEndian, append(words, words...))))
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		conn := &script{sent: bytes.NewReader(sent)}
		_ = newConnection(s, conn, netip.Addr{}, firstFreePort).serve() // most streams are malformed
		for rest := conn.received.Bytes(); len(rest) > 0; {
			record := bytes.NewReader(rest[4:][:binary.BigEndian.Uint32(rest)&^(1<<31)])
			must.Get(new(rpcv2.RpcMsg).ReadFrom(record))
			rest = rest[4+record.Size():]
		}
		if bytes.Contains(conn.received.Bytes(), s.nodes.root.handle[:]) {
			t.Error("a reply has the root's handle")
		}
	})
}

func FuzzArguments(f *testing.F) {
	s := fuzzed(f)
	conn := &connection{server: s}
	f.Add(uint8(procLookup), []byte("\x00\x00\x00\x03sys\x00"))
	f.Add(uint8(procReaddirplus), bytes.Repeat([]byte{0xff}, 24))
	f.Fuzz(func(t *testing.T, number uint8, rest []byte) {
		var arguments encoder
		arguments.value(&nfsv3.NfsFh3{Data: s.nodes.root.handle[:]})
		result, stat := conn.callNFS(0, uint32(number), append(arguments.Bytes(), rest...))
		if stat != rpcv2.SUCCESS {
			return
		}
		var out bytes.Buffer
		wantEqual(t, int(must.Get(result.WriteTo(&out))), result.GetEncodedSizeBytes())
		if bytes.HasPrefix(out.Bytes(), []byte{0, 0, 0, byte(nfstest.IO)}) {
			t.Error("a request failed as a panic does")
		}
	})
}
