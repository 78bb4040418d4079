package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestFstabOptionsBecomeFlags(t *testing.T) {
	for line, want := range map[string]string{
		"/wh /mnt": "-- /wh /mnt",
		"/wh /mnt -n -t paimonfs -o rw,noauto,_netdev,x-systemd.automount,comment=x": "-- /wh /mnt",
		"none /mnt -oconfig=/etc/p.yaml":                                             "--config=/etc/p.yaml -- /mnt",
		"/wh /mnt -o writable,allow_delete,state_dir=/s":                             "--writable --allow-delete --state-dir=/s -- /wh /mnt",
		"/wh /mnt -o writable,allow_delete -o ro":                                    "-- /wh /mnt",
		`/wh /mnt -o list_data="csv,jsonl",allow_other`:                              "--list-data=csv,jsonl --allow-other -- /wh /mnt",
		"/wh /mnt -o s3.path_style=true":                                             "--option=s3.path_style=true -- /wh /mnt",
		`/wh /mnt -o noexec,context="system_u:s0:c1,c2"`:                             `--kernel-option=noexec --kernel-option=context="system_u:s0:c1,c2" -- /wh /mnt`,
	} {
		same(t, line, strings.Join(must.Get(helperArgs(strings.Fields(line))), " "), "paimonfs mount --daemon "+want)
	}
	same(t, "a fake mount", must.Get(helperArgs([]string{"/wh", "/mnt", "-fv"})), nil)
}

func TestRefusedFstabLines(t *testing.T) {
	for line, want := range map[string]string{
		"/wh":                 "usage: mount.paimonfs",
		"/wh /mnt -x":         "has no flag -x",
		"/wh /mnt -o remount": "cannot be remounted",
	} {
		_, err := helperArgs(strings.Fields(line))
		if _, misused := errors.AsType[usageError](err); !misused || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
