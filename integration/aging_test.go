package integration

import (
	"fmt"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

func TestATableOfManyCommitsTakesFewRequests(t *testing.T) {
	t.Parallel()
	const commits = 64 // a few past a merge of the manifests
	remote := mounttest.FakeS3(t)
	table := must.Get(sample.Create(t.Context(), remote.Catalog(), catalog.Identifier{Database: "db", Object: "t"}, rowedit.FileTableSchema(false)))
	for i := range commits {
		must.Succeed(t, sample.AppendFiles(t.Context(), table, sample.File{Name: fmt.Sprint("a long name of a folder/", i), Data: fmt.Appendf(nil, "%*d", 100+i, i)}))
	}
	m := remote.Mount("--ttl", "1h")
	costs := func(script, want string, most int) {
		t.Helper()
		before := remote.Requests()
		if equal(t, script, m.Shell("cd db/t; "+script), want); remote.Requests()-before > most {
			t.Errorf("%s took %d requests", script, remote.Requests()-before)
		}
	}
	costs("tr -d ' ' < 'blobs/a long name of a folder/7'", "7", commits/2)
	costs("ls -l blobs/* | awk '{ bytes += $5 } END { print bytes }'", fmt.Sprintln(100*commits+commits*(commits-1)/2), 5)
	costs("wc -l < head.csv", fmt.Sprintln(commits+1), commits)
	m.Unmount()
	m.Restart()
	costs("ls -l blobs/* > /dev/null; wc -l < data.csv", fmt.Sprintln(commits+1), commits/2)
}
