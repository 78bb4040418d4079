//go:build interop

package harness

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// The operations that only a Release has.
const (
	// Stream reads what a streaming job gets, from the snapshot whose id is From to the latest.
	Stream Op = "stream"
	// BeginCompaction writes the files of a Compact, and EndCompaction commits them.
	BeginCompaction Op = "begin-compaction"
	EndCompaction   Op = "end-compaction"
)

// Placeholder is the BLOB value that leaves a row as it is, in the Update of a Release.
const Placeholder = true

// Release is a running JVM with one of the bundles of releases/pom.xml. It is
// for one goroutine at a time.
//
// It has the operations Create, AddColumns, Append, Scan, Expire, and Compact if no
// row is deleted. Its Update gives Columns new values in all the rows of the table's
// first data file, in order. Every value is a string, nil or a list of those: a BLOB too.
type Release struct {
	Version string

	requests *json.Encoder
	replies  *json.Decoder
}

// StartReleases starts a JVM for each version. They end with the test.
func StartReleases(t testing.TB, versions ...string) []*Release {
	t.Helper()
	install(t, "releases")
	var shared []string
	for _, jar := range must.Get(filepath.Glob(Path(".tools", "jars", "*.jar"))) {
		if !strings.HasPrefix(filepath.Base(jar), "paimon-bundle-") {
			shared = append(shared, jar)
		}
	}
	releases := make([]*Release, len(versions))
	for i, version := range versions {
		bundle := Path(".tools", "releases", "paimon-bundle-"+version)
		cmd := javaCommand(t, append([]string{bundle, bundle + ".jar"}, shared...), "Release")
		cmd.Stderr = os.Stderr
		in, out := must.Get(cmd.StdinPipe()), must.Get(cmd.StdoutPipe())
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := errors.Join(in.Close(), cmd.Wait()); err != nil {
				t.Error(err)
			}
		})
		releases[i] = &Release{Version: version, requests: json.NewEncoder(in), replies: json.NewDecoder(out)}
	}
	return releases
}

// Try runs a step on a local warehouse. If Java throws, it returns the rows up to there, and the exception.
func (r *Release) Try(t testing.TB, warehouse string, step Step) ([]Row, error) {
	t.Helper()
	var reply struct {
		Rows  []Row
		Error string
	}
	err := r.requests.Encode(Row{"catalog": Local(warehouse), "step": step})
	if err == nil {
		err = r.replies.Decode(&reply)
	}
	if err != nil {
		t.Fatalf("the JVM of Paimon %s: %v", r.Version, err)
	}
	if reply.Error != "" {
		return reply.Rows, errors.New(reply.Error)
	}
	return reply.Rows, nil
}

// Do is Try for a step that must succeed.
func (r *Release) Do(t testing.TB, warehouse string, step Step) []Row {
	t.Helper()
	rows, err := r.Try(t, warehouse, step)
	if err != nil {
		t.Fatalf("Paimon %s, %s of %s: %v", r.Version, step.Op, step.Table, err)
	}
	return rows
}
