package tree

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/version"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// sysDir is sys/. Its listed files need no request, so they answer during an outage.
type sysDir struct {
	readOnly
	tree *Tree
}

func (d sysDir) entries() node.Entries {
	t := d.tree
	return node.Entries{
		{Name: "catalog_options", Node: newBytesFile(t.catalogOptions(), t.started)},
		{Name: "errors", Node: volatileFile{content: t.errors.content, modTime: t.errors.modTime}},
		{Name: "status.json", Node: volatileFile{content: t.status, modTime: func() time.Time { return t.started }, prepare: t.config.CheckHealth}},
	}
}

func (d sysDir) List(context.Context) (node.Listing, error) { return d.entries(), nil }

func (d sysDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	if report, found := catalogReports[name]; found {
		return d.tree.catalogReport(ctx, name, report)
	}
	found, err := findEntry(d.entries(), name)
	if err != nil {
		err = unlessProbe(name, nearMiss("beside the files that it lists, sys/ opens %s", enumerate(slices.Sorted(maps.Keys(catalogReports)))))
	}
	return found, err
}

func (d sysDir) Sync(ctx context.Context) error { return d.tree.blobs.Settle(ctx) }

func (t *Tree) catalogOptions() []byte {
	options := mask.Options(t.options())
	var out bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(options)) {
		fmt.Fprintln(&out, oneLine.Replace(key+"="+options[key]))
	}
	return out.Bytes()
}

func (t *Tree) status() []byte {
	status := map[string]any{}
	if t.config.Status != nil {
		status = t.config.Status()
	}
	maps.Copy(status, map[string]any{
		"version":  version.String(),
		"pid":      os.Getpid(),
		"process":  processStatus(),
		"started":  t.started.UTC().Truncate(time.Second),
		"writable": t.config.Writable,
		"cache":    t.config.Cache.Stats(),
		"renders":  map[string]any{"started": t.renders.Started(), "running": t.renders.Status()},
		"writes":   t.blobs.Status(),
	})
	return []byte(t.errors.scrub(string(indentJSON(status))))
}

// processStatus shows a leak. heap_bytes is what the last collection found alive.
func processStatus() map[string]any {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	return map[string]any{"goroutines": runtime.NumGoroutine(), "heap_bytes": heap[0].Value.Uint64()}
}
