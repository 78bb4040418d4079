// Package status defines sys/status.json, for the tree that writes it and the commands that read it.
package status

import (
	"bytes"
	"encoding/json"
	"maps"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/storage"
)

// Status is sys/status.json. A stat of that file makes one, so no member may
// need a request, or time that grows with what is pending.
type Status struct {
	Servers
	Version  string      `json:"version"`
	PID      int         `json:"pid"`
	Process  Process     `json:"process"`
	Started  time.Time   `json:"started"`
	Writable bool        `json:"writable"`
	Cache    cache.Stats `json:"cache"`
	Renders  Renders     `json:"renders"`
	Writes   Writes      `json:"writes"`
}

// Writes is what is in the state directory.
type Writes struct {
	outbox.Status
	RejectedFiles int `json:"rejected_files,omitempty"`
}

// Servers is the part that comes from whoever opened the stores and the catalog.
// It is zero for a mount whose program supplies none.
type Servers struct {
	Checked *time.Time    `json:"checked,omitzero"` // when the last health check ended
	Storage storage.Stats `json:"storage,omitzero"`
	Catalog *Catalog      `json:"catalog,omitzero"` // nil if the catalog has no server
}

// Catalog is the health of a catalog's server.
type Catalog struct {
	Healthy     bool      `json:"healthy"`
	Refused     bool      `json:"refused,omitempty"` // it turns down our credentials
	Requests    int64     `json:"requests"`
	Retries     int64     `json:"retries"`
	Failures    int64     `json:"failures"`
	LastError   string    `json:"last_error,omitempty"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`
}

// Process has the numbers that show a leak.
type Process struct {
	Goroutines int    `json:"goroutines"`
	HeapBytes  uint64 `json:"heap_bytes"` // what the last collection found alive
}

// Renders tells of the row files that are made for the cache.
type Renders struct {
	Running []render.Progress `json:"running"`
	Started int64             `json:"started"`
	Memory  budget.Stats      `json:"memory"`
}

// ThisProcess measures the running program.
func ThisProcess() Process {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	return Process{Goroutines: runtime.NumGoroutine(), HeapBytes: heap[0].Value.Uint64()}
}

// Members gives s in the form that fs.Options.Status returns.
func (s Servers) Members() map[string]any {
	members := map[string]any{"checked": s.Checked, "storage": s.Storage}
	if s.Catalog != nil {
		members["catalog"] = s.Catalog
	}
	return members
}

// With returns the document's members: those of s, and those of extra that s lacks.
// It does not change extra.
func (s Status) With(extra map[string]any) map[string]any {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	var own map[string]json.RawMessage
	err := encoder.Encode(s)
	if err == nil {
		err = json.Unmarshal(encoded.Bytes(), &own)
	}
	if err != nil {
		panic(err) // every Status has a JSON form
	}
	members := make(map[string]any, len(extra)+len(own))
	maps.Copy(members, extra)
	for name, value := range own {
		members[name] = value
	}
	return members
}

// Parse reads the file, from this or any other release.
func Parse(data []byte) (Status, error) {
	var s Status
	err := json.Unmarshal(data, &s)
	return s, err
}
