package tree

import (
	"strings"
	"syscall"
	"testing"
)

func TestANearMissSaysWhatThereIs(t *testing.T) {
	x := openTree(t, sampleWarehouse(t), Config{})
	for path, words := range map[string]string{
		"shop/orders/data.txt":         "the rows open as data.csv",
		"shop/orders/orders.csv":       "the rows open as data.csv",
		"shop/orders/snapshot":         "there is snapshots",
		"shop/orders/Branch":           "there is branches",
		"shop/orders/blobs":            "only in a table that has a BLOB column",
		"shop/orders/dt=2026-01-29":    "partitions are in partitions/",
		"shop/orders/select/id/where":  "nest in that order",
		"shop/orders/snapshots/9.json": "no snapshot 9; it has 1 to 3",
		"shop/orders/snapshots/1":      "ends in .json",
		"shop/orders/tags/v2.json":     "no tag v2; it has v1",
		"shop/orders/branches/main":    "main is the table's own directory",
		"sys/tables":                   "sys/ opens",
	} {
		_, err := x.Walk(t.Context(), path)
		wantRefusal(t, path, err, syscall.ENOENT, words)
		if !strings.Contains(x.read("sys/errors"), "cannot look up /"+path+": ") {
			t.Errorf("sys/errors lacks %s", path)
		}
	}
}

func TestAnOrdinaryMissIsNotRecorded(t *testing.T) {
	x := openTree(t, sampleWarehouse(t), Config{})
	for _, path := range []string{
		"nothing", "shop/nothing", "shop/orders/nothing", "media/photos/blobs/nothing",
		"shop/orders/.git", "shop/orders/TAGS", "shop/orders/snapshots/.DS_Store", "sys/desktop.ini",
	} {
		_, err := x.Walk(t.Context(), path)
		wantRefusal(t, path, err, syscall.ENOENT, path+": no such file")
	}
	if got := x.read("sys/errors"); got != "" {
		t.Errorf("sys/errors has %q", got)
	}
}
