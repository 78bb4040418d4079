package hdfs_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"io/fs"
	"net"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

// The suite runs against a real cluster in integration/stores. These tests need
// only a NameNode that answers as it is told.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// answer is a Java exception's class, or else a response message.
type answer struct {
	exception string
	message   []byte
}

var (
	success = &answer{}
	// directory is a GetFileInfoResponseProto with its required fields.
	directory = &answer{message: protowire.AppendBytes([]byte{0x0a},
		[]byte{0x08, 1, 0x12, 0, 0x18, 0, 0x22, 2, 0x08, 0, 0x2a, 0, 0x32, 0, 0x38, 0, 0x40, 0})}
)

// nameNode serves Hadoop RPC. A nil answer is never sent.
func nameNode(t *testing.T, respond func(method string, request []byte) *answer) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait() // until the store has closed every connection
	})
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { serve(conn, respond) })
		}
	})
	return listener.Addr().String()
}

func serve(conn net.Conn, respond func(string, []byte) *answer) {
	defer conn.Close()
	_, err := io.CopyN(io.Discard, conn, 7) // "hrpc" and three settings
	for callID := 0; err == nil; callID++ {
		var size uint32
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		packet := make([]byte, size)
		if _, err = io.ReadFull(conn, packet); err != nil || callID == 0 { // the first is the connection's context
			continue
		}
		var parts [3][]byte
		for i := range parts {
			part, n := protowire.ConsumeBytes(packet)
			parts[i], packet = part, packet[n:]
		}
		method, _ := protowire.ConsumeString(parts[1][1:])
		reply := success
		if method != "renewLease" {
			reply = respond(method, parts[2])
		}
		if reply == nil {
			_, _ = io.Copy(io.Discard, conn)
			return
		}
		header := append(protowire.AppendVarint([]byte{0x08}, uint64(callID)), 0x10)
		if reply.exception == "" {
			packet = protowire.AppendBytes(protowire.AppendBytes(nil, append(header, 0)), reply.message)
		} else {
			packet = protowire.AppendBytes(nil, protowire.AppendString(append(header, 1, 0x22), reply.exception))
		}
		_, err = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(packet))), packet...))
	}
}

func always(reply *answer) func(string, []byte) *answer {
	return func(string, []byte) *answer { return reply }
}

func connect(t *testing.T, timeout time.Duration, first, second string) storage.Store {
	return NewRouter(t, storage.RouterConfig{Timeout: timeout, Backoff: time.Millisecond}).Store(map[string]string{
		"hadoop.user.name":                "tester",
		"dfs.ha.namenodes.lake":           "a,b",
		"dfs.namenode.rpc-address.lake.a": first,
		"dfs.namenode.rpc-address.lake.b": second,
	})
}

func closedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	listener.Close()
	return listener.Addr().String()
}

// This fails if an upgrade of the library breaks the reflection in rpc.go.
func TestRenameAsksNotToOverwrite(t *testing.T) {
	address := nameNode(t, func(method string, request []byte) *answer {
		switch {
		case method == "rename2":
			if want := "\x0a\x05/from\x12\x03/to\x18\x00"; string(request) != want {
				t.Errorf("rename2 was %q, want %q", request, want)
			}
			return &answer{exception: "org.apache.hadoop.fs.FileAlreadyExistsException"}
		case bytes.HasSuffix(request, []byte("/to")):
			return success // no such file yet
		}
		return directory
	})
	WantError(t, connect(t, 0, address, address).Rename(t.Context(), "hdfs://lake/from", "hdfs://lake/to"), fs.ErrExist)
}

func TestFindsTheActiveNameNode(t *testing.T) {
	active := nameNode(t, always(directory))
	standby := nameNode(t, always(&answer{exception: "org.apache.hadoop.ipc.StandbyException"}))
	for _, first := range []string{standby, closedPort(t), nameNode(t, always(nil))} {
		if info, err := connect(t, 2*time.Second, first, active).Stat(t.Context(), "hdfs://lake/dir"); err != nil || !info.IsDir {
			t.Errorf("got %+v, %v", info, err)
		}
	}
	_, err := connect(t, 0, standby, standby).Stat(t.Context(), "hdfs://lake/dir")
	WantError(t, err, storage.ErrUnavailable, "is active")
	_, err = connect(t, 0, closedPort(t), closedPort(t)).Stat(t.Context(), "hdfs://lake/dir")
	WantError(t, err, storage.ErrUnavailable, "could not connect", "RPC port")
}

func TestCallsAreParallelAndCancellable(t *testing.T) {
	arrived := make(chan struct{})
	address := nameNode(t, func(_ string, request []byte) *answer {
		if bytes.HasSuffix(request, []byte("/hang")) {
			close(arrived)
			return nil
		}
		return directory
	})
	store := connect(t, time.Hour, address, address)
	ctx, cancel := context.WithCancel(t.Context())
	hung := make(chan error)
	go func() {
		_, err := store.Stat(ctx, "hdfs://lake/hang")
		hung <- err
	}()
	<-arrived
	_, err := store.Stat(t.Context(), "hdfs://lake/other")
	cancel()
	WantError(t, <-hung, context.Canceled)
	must.Succeed(t, err)
}

// Hadoop 3.4.1 reports no policy for such a directory, but the protocol has an id for it.
func TestTheReplicationPolicyIsNoErasureCoding(t *testing.T) {
	for id, says := range map[byte]string{0: "the write went on", 1: "erasure-coded"} {
		status, _ := protowire.ConsumeBytes(directory.message[1:])
		const ecPolicyField = 17
		status = protowire.AppendBytes(protowire.AppendTag(bytes.Clone(status), ecPolicyField, protowire.BytesType), []byte{0x20, id})
		address := nameNode(t, func(method string, _ []byte) *answer {
			if method == "getFileInfo" {
				return &answer{message: protowire.AppendBytes([]byte{0x0a}, status)}
			}
			return &answer{exception: "the write went on"}
		})
		store := NewRouter(t, storage.RouterConfig{}).Store(map[string]string{"hadoop.user.name": "tester"})
		WantError(t, WriteFile(t.Context(), store, "hdfs://"+address+"/dir/file", nil), nil, says)
	}
}
