package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog/rest"
	"github.com/paimonfs/paimonfs/internal/blobdir"
	"github.com/paimonfs/paimonfs/internal/render"
	"github.com/paimonfs/paimonfs/storage"
)

// status is sys/status.json.
type status struct {
	Version  string
	PID      int
	Started  time.Time
	Writable bool
	Catalog  *rest.Stats
	Storage  storage.Stats
	Cache    cache.Stats
	Renders  struct{ Running []render.Progress }
	Writes   blobdir.Status
}

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show a mount's health, renders and pending writes", ArgsUsage: "MOUNTPOINT",
		Description: `Example:
   paimonfs status --json ~/lake | jq .writes.pending_changes`,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print all of sys/status.json"}},
		Action: withControl(func(c *cli.Context, m control) error {
			if c.Bool("json") {
				data, err := m.read("status.json")
				if err == nil {
					_, err = c.App.Writer.Write(data)
				}
				return err
			}
			s, err := m.status()
			if err != nil {
				return err
			}
			return s.print(c.App.Writer, m.dir, m.recentErrors(3))
		}),
	}
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func backlog(changes int, bytes int64) string {
	return english.Plural(changes, "change", "") + ", " + size(bytes)
}

func health(healthy bool, lastError string) string {
	if healthy {
		return "ok"
	}
	return "NOT ANSWERING (" + lastError + ")"
}

func (s status) print(out io.Writer, dir string, recentErrors []string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	mode := "read-only"
	if s.Writable {
		mode = "writable"
	}
	fmt.Fprintf(w, "Mount\t%s, %s\n", dir, mode)
	fmt.Fprintf(w, "Daemon\tpid %d, version %s, started %s\n", s.PID, s.Version, humanize.Time(s.Started))
	if s.Catalog != nil {
		fmt.Fprintf(w, "Catalog\t%s\n", health(s.Catalog.Healthy, s.Catalog.LastError))
	}
	for _, b := range s.Storage.Backends {
		fmt.Fprintf(w, "Storage\t%s: %s; %s read, %s written, %d retries, %d failures\n",
			b.Name, health(b.Healthy, b.LastError), size(b.BytesRead), size(b.BytesWritten), b.Retries, b.Failures)
	}
	fmt.Fprintf(w, "Cache\t%s of %s in memory, %s of %s on disk\n",
		size(s.Cache.MemoryUsed), size(s.Cache.MemoryLimit), size(s.Cache.DiskUsed), size(s.Cache.DiskLimit))
	for _, r := range s.Renders.Running {
		fmt.Fprintf(w, "Rendering\t%s: %s rows, %s so far\n", r.Path, humanize.Comma(r.Rows), size(r.Bytes))
	}
	if s.Writable && s.Writes.PendingChanges == 0 {
		fmt.Fprintln(w, "Pending\tnothing")
	}
	for _, p := range s.Writes.Pending {
		fmt.Fprintf(w, "Pending\t%s: %s; %s\n", p.Table, backlog(p.Changes, p.Bytes), p.Reason)
	}
	if last := s.Writes.LastCommit; last != nil {
		fmt.Fprintf(w, "Last commit\tsnapshot %d of %s, %s\n", last.Snapshot, last.Table, humanize.Time(last.Time))
	}
	for _, incident := range s.Writes.LostAndFound {
		fmt.Fprintf(w, "Set aside\t%s\n", incident)
	}
	for _, line := range recentErrors {
		fmt.Fprintf(w, "Error\t%s\n", line)
	}
	return w.Flush()
}

// recentErrors returns at most the last count lines of sys/errors.
func (m control) recentErrors(count int) []string {
	data, _ := m.read("errors") // it only adds detail
	lines := strings.FieldsFunc(string(data), func(c rune) bool { return c == '\n' })
	return lines[max(len(lines)-count, 0):]
}
