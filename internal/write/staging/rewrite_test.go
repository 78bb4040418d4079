package staging

import (
	"encoding/json"
	"maps"
	"os"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestWritesGoOnDuringARewrite(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	s := open(t, config)
	stage(t, s, "dropped", []byte("first, so that the others move"))
	grown, filed := stage(t, s, "grown", []byte("ab")), stage(t, s, "filed", []byte("ab"))
	stage(t, s, "dropped later", []byte("x"))
	s.Apply(nil, []string{"dropped"})

	s.syncRewritten = func(f *os.File) error { // each of these would wait for ever if the store were locked
		must.Succeed(t, grown.WriteAt(t.Context(), []byte("cd"), 2))
		must.Succeed(t, filed.WriteAt(t.Context(), []byte("d"), 3))
		must.Succeed(t, filed.Seal())
		added := must.Get(s.NewData(t.Context()))
		defer added.Release()
		must.Succeed(t, added.WriteAt(t.Context(), []byte("new"), 0))
		s.Apply([]Record{{Key: "added", Value: json.RawMessage("0"), Data: []*Data{added}}}, []string{"dropped later"})
		return f.Sync()
	}
	s.syncMu.Lock()
	must.Succeed(t, s.rewriteJournal())
	s.syncMu.Unlock()

	want := map[string]string{"grown": "abcd", "filed": "ab\x00d", "added": "new"}
	if got := contents(s); !maps.Equal(got, want) {
		t.Errorf("after the rewrite it has %q", got)
	}
	s.Close()
	if got := contents(open(t, config)); !maps.Equal(got, want) {
		t.Errorf("after a restart it has %q", got)
	}
}
