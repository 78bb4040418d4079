package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

func TestStatusOutput(t *testing.T) {
	s := must.Get(status.Parse([]byte(`{
		"version": "v1.2.3", "pid": 42, "writable": true,
		"catalog": {"healthy": false, "refused": true, "last_error": "401"},
		"storage": {"backends": [{"name": "s3://b", "healthy": true, "bytes_read": 2048, "bytes_written": 5, "retries": 1, "failures": 2}]},
		"renders": {"running": [{"path": "db/t/data.csv", "rows": 12345, "bytes": 1048576}]},
		"writes": {
			"pending_changes": 2, "pending": [{"table": "db.t", "changes": 2, "bytes": 10, "reason": "being committed"}],
			"last_commit": {"table": "db.t", "snapshot": 9}, "lost_and_found": ["/state/lost+found/1"]
		}
	}`)))
	s.Cache.MemoryUsed, s.Cache.MemoryLimit, s.Cache.DiskUsed, s.Cache.DiskLimit = 1, 2, 3, 4
	var out strings.Builder
	must.Succeed(t, printStatus(&out, s, "/mnt", []string{"cannot read /x"}))
	same(t, "the output", out.String(), `Mount        /mnt, writable
Daemon       pid 42, version v1.2.3, started a long while ago
Catalog      REFUSES OUR CREDENTIALS (401)
Storage      s3://b: ok; 2.0 KiB read, 5 B written, 1 retries, 2 failures
Cache        1 B of 2 B in memory, 3 B of 4 B on disk
Rendering    db/t/data.csv: 12,345 rows, 1.0 MiB so far
Pending      db.t: 2 changes, 10 B; being committed
Last commit  snapshot 9 of db.t, a long while ago
Set aside    /state/lost+found/1
Error        cannot read /x
`)
}

func TestStatusFailsWhileAServerDoes(t *testing.T) {
	for document, want := range map[string]string{
		`{}`: "<nil>",
		`{"catalog": {"healthy": true}, "storage": {"backends": [{"healthy": true}]}}`:          "<nil>",
		`{"catalog": {"last_error": "timeout"}}`:                                                "the catalog: NOT ANSWERING (timeout)",
		`{"storage": {"backends": [{"name": "s3://b", "refused": true, "last_error": "403"}]}}`: "s3://b: REFUSES OUR CREDENTIALS (403)",
	} {
		same(t, document, fmt.Sprint(unhealthy(must.Get(status.Parse([]byte(document))).Servers)), want)
	}
}
