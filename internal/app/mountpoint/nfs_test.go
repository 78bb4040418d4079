package mountpoint

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestASourceNamesItsServer(t *testing.T) {
	for _, server := range []string{"127.0.0.1:2049", "[::1]:40000"} {
		address := netip.MustParseAddrPort(server)
		if got := nfsServer(NFS{address, ExportName(address.Port(), "SECRET") + "-macos"}.Source()); got != server {
			t.Errorf("got %q, want %q", got, server)
		}
	}
	for _, source := range []string{"filer:/home", "s3://paimonfs-1-lake", "/data/paimonfs-1-a", "filer:/paimonfs-1-a/b"} {
		if got := nfsServer(source); got != "" {
			t.Errorf("%s is taken for an export of %s", source, got)
		}
	}
}

func TestEachSystemWaitsForASlowServerButNotForADeadOne(t *testing.T) {
	export := NFS{Server: netip.MustParseAddrPort("127.0.0.1:7")}
	for system, own := range map[string]string{"linux": "soft lookupcache=none", "darwin": "hard intr deadtimeout=45 mutejukebox nonegnamecache"} {
		options := strings.Split(export.Options(system), ",")
		if slices.Contains(options, "soft") == slices.Contains(options, "hard") {
			t.Errorf("%s has %v", system, options)
		}
		for _, want := range strings.Fields(own + " ro nosuid acdirmax=0 port=7 mountport=7") {
			if !slices.Contains(options, want) {
				t.Errorf("%s lacks %s", system, want)
			}
		}
	}
}

func TestAnNFSMountIsDeadOnceNothingListens(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	before := nfsDead(listener.Addr().String())
	listener.Close()
	if after := nfsDead(listener.Addr().String()); before || !after {
		t.Errorf("dead while it listens: %v; afterwards: %v", before, after)
	}
}
