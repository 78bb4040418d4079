package status

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/storage"
)

func TestWhatIsWrittenIsRead(t *testing.T) {
	now := time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)
	own := Status{Version: "v1", PID: 7, Process: Process{3, 4}, Started: now, Writable: true, Renders: Renders{Started: 2}}
	servers := Servers{
		Checked: &now,
		Storage: storage.Stats{Backends: []storage.BackendStats{{Name: "s3://b"}}},
		Catalog: &Catalog{Refused: true, LastError: "no"},
	}
	want := own
	want.Servers = servers
	if got := must.Get(Parse(must.Get(json.Marshal(own.With(servers.Members()))))); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestACatalogWithNoServerIsLeftOut(t *testing.T) {
	if got, found := (Status{}).With(Servers{}.Members())["catalog"]; found {
		t.Errorf("the member catalog is %v", got)
	}
}
