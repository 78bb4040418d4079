package nfs

import (
	"bytes"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/buildbarn/go-xdr/pkg/protocols/mount"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/nfstest"
	"github.com/paimonfs/paimonfs/internal/tree"
)

func TestTheExportIsSecretAndMountsOnce(t *testing.T) {
	s := serve(t, 0, Config{})
	name := s.server.Export(false)
	for _, wrong := range []string{"", "/", name[:len(name)-1], name + "/sys"} {
		wantError(t, s.Mount(wrong), nfstest.NoEntry)
	}
	must.Succeed(t, s.Mount(name))
	for _, procedure := range []uint32{mountDump, mountExports} {
		wantEqual(t, must.Get(s.RPC(mountProgram, 3, procedure)).Len(), 4)
	}
	must.Get(s.RPC(mountProgram, 3, mountUnmount, name))
	for _, from := range []string{"127.0.0.1:0", "127.0.0.2:0"} {
		wantError(t, s.dial(t, from).Mount(name), nfstest.Denied)
		wantError(t, s.dial(t, from).Mount(s.server.Export(true)), nfstest.Denied)
	}
	if log := s.ReadFile("sys/errors"); !strings.Contains(log, "second mount") || strings.Contains(log, name) {
		t.Errorf("sys/errors: %s", log)
	}
	// A client connects again after a pause.
	again := s.dial(t, "127.0.0.1:0")
	again.Root = s.Root
	wantEqual(t, again.ReadFile("data.csv"), "id,name\n1,a\n")

	other := must.Get(Start(t.Context(), s.server.config))
	defer other.Close(t.Context())
	if other.Export(false)[len(name)-20:] == name[len(name)-20:] || bytes.Equal(other.nodes.root.handle[:], s.Root.Handle) {
		t.Error("two servers have one secret")
	}
}

func TestAHandleThatWasNeverGivenIsStale(t *testing.T) {
	s := mounted(t, 0, Config{})
	file := must.Get(s.Walk("data.csv"))
	for i := range file.Handle {
		changed := nfstest.File{Handle: slices.Clone(file.Handle)}
		changed.Handle[i] ^= 1
		wantError(t, second(s.Getattr(changed)), nfstest.Stale)
	}
	for _, size := range []int{0, 31, 32, 64} {
		wantError(t, second(s.Getattr(nfstest.File{Handle: make([]byte, size)})), nfstest.Stale)
	}
}

func TestOnlyAllowedHostsAreServed(t *testing.T) {
	s := serve(t, 0, Config{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.2/31")}})
	name := s.server.Export(false)
	if err := s.Mount(name); err == nil || errors.As(err, new(nfstest.Status)) {
		t.Fatalf("127.0.0.1 got an answer: %v", err)
	}
	two, three := s.dial(t, "127.0.0.2:0"), s.dial(t, "127.0.0.3:0")
	must.Succeed(t, two.Mount(name))
	wantError(t, second(three.Getattr(two.Root)), nfstest.Stale)
	must.Succeed(t, three.Mount(name))
	wantError(t, three.Mount(name), nfstest.Denied)
	wantEqual(t, three.ReadFile("data.csv"), "id,name\n1,a\n")
	if log := two.ReadFile("sys/errors"); !strings.Contains(log, "refused 127.0.0.1") {
		t.Errorf("sys/errors: %s", log)
	}
}

// Check opens no socket.
func TestWhatCannotBeServedIsRefused(t *testing.T) {
	for _, address := range []string{"0.0.0.0:2049", "[::]:2049", "192.0.2.1:2049"} {
		config := Config{Listen: netip.MustParseAddrPort(address)}
		wantError(t, config.Check(), ErrNeedsAllow)
		config.Allow = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
		must.Succeed(t, config.Check())
	}
	if (Config{Listen: netip.MustParseAddrPort("127.0.0.1:0"), Tree: tree.Config{Writable: true}}).Check() == nil {
		t.Error("a writable tree is accepted")
	}
}

func TestAMountFromAReservedPortTakesCallsOnlyFromSuch(t *testing.T) {
	e, host := newExport(1, false), netip.Addr{}
	wantEqual(t, e.mount(host, true, e.path(false)), mount.MNT3_OK)
	for _, reserved := range []bool{true, false} {
		_, served := e.clientOf(host, reserved)
		wantEqual(t, served, reserved)
	}
}

func TestOnlyTheRootOfAnAllowedHostMountsAgain(t *testing.T) {
	for _, test := range []struct{ remounts, first, second, want bool }{
		{true, true, true, true}, {false, true, true, false}, {true, true, false, false}, {true, false, true, false}, {true, false, false, false},
	} {
		e := newExport(1, test.remounts)
		wantEqual(t, e.mount(netip.Addr{}, test.first, e.path(false)), mount.MNT3_OK)
		if got := e.mount(netip.Addr{}, test.second, e.path(false)); (got == mount.MNT3_OK) != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestAMacIsServedOnOneConnectionAtATime(t *testing.T) {
	s := serve(t, 0, Config{})
	must.Succeed(t, s.Mount(s.server.Export(true)))
	kernel, other := s.dial(t, "127.0.0.1:0"), s.dial(t, "127.0.0.1:0")
	wantError(t, second(other.Getattr(nfstest.File{Handle: make([]byte, 32)})), nfstest.Stale)
	kernel.Root = s.Root
	file := must.Get(kernel.Walk("data.csv"))
	wantError(t, second(other.Lookup(s.Root, "data.csv")), nfstest.TryLater)
	wantError(t, second(other.ReadAll(file)), nfstest.TryLater)
	if log := kernel.ReadFile("sys/errors"); !strings.Contains(log, "second connection") {
		t.Errorf("sys/errors: %s", log)
	}

	kernel.Close()
	again := s.dial(t, "127.0.0.1:0")
	wantEqual(t, must.Get(retried(t, func() (string, error) { return again.ReadAll(file) })), "id,name\n1,a\n")
	wantError(t, second(other.ReadAll(file)), nfstest.TryLater)
}

func TestOtherUsersReadOnlyIfAllowed(t *testing.T) {
	for name, allowed := range map[string]bool{"private": false, "allow-other": true} {
		t.Run(name, func(t *testing.T) {
			s := mounted(t, 0, Config{AllowOther: allowed})
			file := must.Get(s.Walk("data.csv"))
			s.UID = owner + 1
			wantEqual(t, must.Get(s.Access(s.Root)) != 0, allowed)
			wantEqual(t, must.Get(s.Getattr(s.Root)).FileMode == 0o555, allowed)
			_, _, listErr := s.Page(s.Root, true, 0, 4096)
			for _, err := range []error{listErr, second(s.Walk("README")), second(s.ReadAll(file))} {
				wantEqual(t, errors.Is(err, nfstest.Denied), !allowed)
			}
		})
	}
}
