//go:build interop

package integration

import (
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
)

// pypaimon leaves no statistics in manifests, so only the files' own can help.
func TestAFilterOrAHeadReadsLittleOfPypaimonsFiles(t *testing.T) {
	t.Parallel()
	const files, tableBytes = 4, 80_000_000
	warehouse := t.TempDir()
	harness.Python(t, "disjoint_ids.py", warehouse, "4", "20000")
	remote := mounttest.FakeS3(t)
	remote.Upload(warehouse)
	for store, mount := range map[string]func(...string) *mounttest.Mount{
		"disk": func(...string) *mounttest.Mount { return mounttest.Start(t, warehouse) }, "S3": remote.Mount,
	} {
		for _, read := range []struct {
			path, row string
			rows      int
		}{
			{"where/id eq 5/data.csv", "\n5,order 5,", 1},
			{"where/name eq 'order 79999'/data.csv", "\n79999,order 79999,", 1},
			{"head.csv", ",order ", 1000},
		} {
			m, requestsBefore := mount(), remote.Requests()
			text := m.Read("db/orders/" + read.path)
			if strings.Count(text, read.row) != read.rows || strings.Count(text, "\n") != 1+read.rows {
				t.Errorf("%s on %s has %d lines: %.80q", read.path, store, strings.Count(text, "\n"), text)
			}
			bytes, requests := m.Count("storage.bytes_read"), remote.Requests()-requestsBefore
			t.Logf("%s on %s: %d bytes, %d requests", read.path, store, bytes, requests)
			if m.Unmount(); bytes > tableBytes/20 || requests > 10*files {
				t.Errorf("%s on %s read %d bytes in %d requests", read.path, store, bytes, requests)
			}
		}
	}
}
