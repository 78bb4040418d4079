package tree

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/version"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

// sysDir is sys/. Its listed files need no request, so they answer during an outage.
type sysDir struct {
	readOnly
	tree *Tree
}

// IsSys reports whether a node is sys/.
func IsSys(n node.Node) bool {
	_, is := n.(sysDir)
	return is
}

func (d sysDir) entries() node.Entries {
	t := d.tree
	return node.Entries{
		{Name: "catalog_options", Node: newBytesFile(t.catalogOptions(), t.started)},
		{Name: "errors", Node: volatileFile{content: t.errors.content, modTime: t.errors.modTime}},
		{Name: "status.json", Node: volatileFile{content: t.statusJSON, modTime: func() time.Time { return t.started }, prepare: t.config.CheckHealth}},
	}
}

func (d sysDir) List(context.Context) (node.Listing, error) { return d.entries(), nil }

func (d sysDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	if report, found := catalogReports[name]; found {
		return d.tree.catalogReport(ctx, name, report)
	}
	if name == ReloadCommand || name == RefreshCommand {
		return d.tree.commandDir(name), nil
	}
	found, err := findEntry(d.entries(), name)
	if err != nil {
		err = unlessProbe(name, nearMiss("beside the files that it lists, sys/ opens %s", enumerate(slices.Sorted(maps.Keys(catalogReports)))))
	}
	return found, err
}

func (d sysDir) Sync(ctx context.Context) error { return d.tree.outbox.Settle(ctx) }

func (t *Tree) catalogOptions() []byte {
	options := mask.Options(t.options())
	var out bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(options)) {
		fmt.Fprintln(&out, oneLine.Replace(key+"="+options[key]))
	}
	return out.Bytes()
}

// Status returns what the tree itself knows of sys/status.json, which is all but Servers.
func (t *Tree) Status() status.Status {
	return status.Status{
		Version:  version.String(),
		PID:      os.Getpid(),
		Process:  status.ThisProcess(),
		Started:  t.started.UTC().Truncate(time.Second),
		Writable: t.config.Writable,
		Cache:    t.config.Cache.Stats(),
		Renders:  status.Renders{Started: t.renders.Started(), Running: t.renders.Status(), Memory: t.renders.Memory()},
		Writes:   status.Writes{Status: t.outbox.Status(), RejectedFiles: t.loads.RejectedFiles()},
	}
}

func (t *Tree) statusJSON() []byte {
	var extra map[string]any
	if t.config.Status != nil {
		extra = t.config.Status()
	}
	return []byte(t.errors.scrub(string(indentJSON(t.Status().With(extra)))))
}
