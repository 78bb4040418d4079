package main

import (
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

// withMountFlags parses a command line of mount, and starts nothing.
func withMountFlags(line string, use cli.ActionFunc) error {
	return (&cli.App{Flags: mountFlags(), Action: use}).Run(strings.Fields("mount " + line))
}

func TestNFSStandsInForAMissingFUSE(t *testing.T) {
	for _, test := range []struct {
		line          string
		missing, want bool
	}{
		{"", false, false}, {"", true, true}, {"--nfs", false, true}, {"--nfs=false", true, false},
		{"--nfs-listen 127.0.0.1:0", false, true},
	} {
		err := withMountFlags(test.line, func(c *cli.Context) error {
			if got := usesNFS(c, test.missing); got != test.want {
				t.Errorf("%+v: got %v", test, got)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestFlagsThatNFSRefuses(t *testing.T) {
	for line, want := range map[string]string{
		"--writable dir":                                    "`paimonfs put`, or mount through FUSE, which on a Mac needs macFUSE",
		"--ino32 dir":                                       "enable_ino64=0",
		"--nfs-allow 127.0.0.0/8 dir":                       "needs --nfs-listen",
		"--nfs-listen 0.0.0.0:2049":                         "--nfs-allow CIDR",
		"--nfs-listen localhost":                            "IP:PORT",
		"--nfs-listen 127.0.0.1:0 --nfs-allow 127.0.0.1":    "takes a CIDR",
		"--nfs-listen 127.0.0.1:0 --nfs-allow 127.0.0.0/8,": "takes a CIDR",
		"--nfs-listen 127.0.0.1:0 warehouse dir":            "no MOUNTPOINT",
	} {
		err := withMountFlags(line, func(c *cli.Context) (err error) {
			if _, err = nfsConfig(c); err == nil {
				_, _, err = nfsArguments(c)
			}
			return err
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
