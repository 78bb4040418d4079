package fs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/cache"
	metastore "github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/storage/local"
)

// mountAs serves the sample warehouse, writable, as it would be served to a kernel. This kernel would refuse another's options.
func mountAs(t *testing.T, k kernel, opts Options) *Server {
	defer func(own kernel) { thisKernel = own }(thisKernel)
	k.options = thisKernel.options
	thisKernel = k
	warehouse := t.TempDir()
	must.Succeed(t, sample.Write(t.Context(), catalogtest.Local(t, warehouse)))
	files := catalogtest.Files(t, local.New(), cache.Config{})
	opts.Catalog = must.Get(metastore.Open(t.Context(), map[string]string{"warehouse": warehouse}, files))
	opts.Cache, opts.Writable, opts.AllowDelete, opts.StateDir = files.Cache(), true, true, t.TempDir()
	server, err := Mount(t.Context(), t.TempDir(), opts)
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, server.Close(context.Background())) })
	return server
}

func (s *Server) expect(t *testing.T, script, want string) {
	t.Helper()
	if got := s.shell(t, script); got != want {
		t.Errorf("%s\n got %+q\nwant %+q", script, got, want)
	}
}

func TestMacFUSEIsToldToForgetNamesAndKeepsOneTimeout(t *testing.T) {
	options := Options{}.fuseOptions(&filesystem{kernel: macFUSE}).Options
	if !slices.Contains(options, "novncache") || strings.Contains(fmt.Sprint(options), "daemon_timeout") {
		t.Errorf("the options are %v", options)
	}
}

func TestFinderFindsANameInEitherNormalForm(t *testing.T) {
	const nfc, nfd = "caf\u00e9", "cafe\u0301"
	inDir := func(script string) string {
		return fmt.Sprintf("mkdir -p media/notes; cd media/notes/blobs; C=%s D=%s; %s", nfc, nfd, script)
	}
	mac := mountAs(t, macFUSE, Options{})
	mac.expect(t, inDir("mkdir $C.d; echo 1 > $C.d/$C; echo 2 > $D; sync .; cat $D.d/$D $C"), "1\n2\n")
	mac.expect(t, inDir("echo 3 >> $D.d/$D; cat $C.d/$C; ls $D.d"), "1\n3\n"+nfc+"\n")
	mac.expect(t, inDir("echo 4 > new; mv new $D.d/$D; cat $C.d/*"), "4\n")
	mac.expect(t, inDir("mv $C plain; rm $D.d/$D; rmdir $D.d; sync .; ls"), "plain\n")

	mountAs(t, kernel{}, Options{}).expect(t, inDir("echo 1 > $C; echo 2 > $D; cat $C $D"), "1\n2\n")
}

func TestMacFUSEGetsARowFilesSizeFromItsLookup(t *testing.T) {
	server := mountAs(t, macFUSE, Options{})
	server.shell(t, "ls shop/orders/README")
	var out fuse.EntryOut
	_, errno := server.fsys.root.GetChild("shop").GetChild("orders").Operations().(*dirInode).Lookup(t.Context(), "data.csv", &out)
	if rows := server.shell(t, "cat shop/orders/data.csv"); errno != 0 || out.Size != uint64(len(rows)) || !strings.HasPrefix(rows, "id,") {
		t.Errorf("the lookup gave %v and a size of %d, for %d bytes", errno, out.Size, len(rows))
	}
}

// A kernel sends CREATE for a name that exists when someone has made it since its LOOKUP.
func TestCreateOfANameThatWasJustMade(t *testing.T) {
	for _, c := range []struct {
		kernel kernel
		flags  uint32
		want   syscall.Errno
		holds  string
	}{
		{kernel{}, syscall.O_TRUNC, syscall.ESTALE, "first\n"},
		{macFUSE, syscall.O_EXCL, syscall.EEXIST, "first\n"},
		{macFUSE, 0, 0, "Xirst\n"},
		{macFUSE, syscall.O_TRUNC, 0, "X"},
	} {
		server := mountAs(t, c.kernel, Options{})
		server.shell(t, "echo first > media/photos/blobs/x; sync media")
		dir := server.fsys.root.GetChild("media").GetChild("photos").GetChild("blobs").Operations().(*dirInode)
		_, handle, _, errno := dir.Create(t.Context(), "x", syscall.O_WRONLY|syscall.O_CREAT|c.flags, 0o644, new(fuse.EntryOut))
		if errno != c.want {
			t.Fatalf("%+v: got %v", c, errno)
		}
		if file, opened := handle.(*writeHandle); opened {
			_, written := file.Write(t.Context(), []byte("X"), 0)
			if errnos := [...]syscall.Errno{written, file.Flush(t.Context()), file.Release(t.Context())}; errnos != [3]syscall.Errno{} {
				t.Fatal(errnos)
			}
		}
		server.expect(t, "dd status=none iflag=direct if=media/photos/blobs/x", c.holds)
	}
}

func TestShortInodeNumbersStayApart(t *testing.T) {
	short := shortNumbers{taken: map[uint64]uint64{}, given: map[uint64]uint64{}}
	const first, rival = 1 << 40, 1<<40 + shortRange
	number := short.of(first, true)
	if other := short.of(rival, true); other == number || other >= 1<<31 || short.of(first, true) != number {
		t.Errorf("two inodes have %d and %d", number, other)
	}
	short.free(first)
	short.free(rival)
	if len(short.taken)+len(short.given) > 0 || short.of(rival, false) != number {
		t.Errorf("it keeps %v and %v", short.taken, short.given)
	}

	server := mountAs(t, kernel{}, Options{Ino32: true})
	server.expect(t, `cd media/photos; echo 1 > blobs/a; mv blobs/a blobs/b; echo 2 > blobs/a; sync .; cat blobs/a blobs/b
		find . -exec stat -c %i {} + | sort -n | awk '$1 >= 2^31 || seen[$1]++ { print "bad", $1 }'
		[ "$(ls -i blobs | awk '{ print $1 }')" = "$(stat -c %i blobs/*)" ] && echo same`, "2\n1\nsame\n")
}
