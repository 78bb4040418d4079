package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show a mount's health, renders and pending writes", ArgsUsage: "MOUNTPOINT",
		Description: `The exit status is 1 while the storage or the catalog does not answer, or refuses the mount's credentials.
Any path in the mount will do for MOUNTPOINT.

Example:
   paimonfs status --json ~/lake | jq .writes.pending_changes`,
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print all of sys/status.json"}},
		Action: withControl(showStatus),
	}
}

func showStatus(c *cli.Context, m control) error {
	s, data, err := m.checkedStatus(c.Context)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		_, err = c.App.Writer.Write(data)
	} else {
		err = printStatus(c.App.Writer, s, m.dir, m.recentErrors(3))
	}
	if err != nil {
		return err
	}
	return unhealthy(s.Servers)
}

// unhealthy names the first server that does not answer or refuses us, or returns nil.
func unhealthy(s status.Servers) error {
	if s.Catalog != nil && !s.Catalog.Healthy {
		return errors.New("the catalog: " + health(false, s.Catalog.Refused, s.Catalog.LastError))
	}
	for _, b := range s.Storage.Backends {
		if !b.Healthy {
			return errors.New(b.Name + ": " + health(false, b.Refused, b.LastError))
		}
	}
	return nil
}

// checkedStatus returns sys/status.json once the daemon has heard from its servers anew.
func (m control) checkedStatus(ctx context.Context) (s status.Status, data []byte, err error) {
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if data, err = m.read("status.json"); err != nil {
			return s, nil, err
		}
		if s, err = status.Parse(data); err != nil || s.Checked == nil || s.Checked.After(start) {
			return s, data, err
		}
		if time.Since(start) > 4*app.CheckTimeout {
			return s, nil, errors.New("the daemon has not finished its check of the storage")
		}
		if err := ctx.Err(); err != nil {
			return s, nil, err
		}
	}
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func backlog(changes int, bytes int64) string {
	return english.Plural(changes, "change", "") + ", " + size(bytes)
}

func health(healthy, refused bool, lastError string) string {
	switch {
	case healthy:
		return "ok"
	case refused:
		return "REFUSES OUR CREDENTIALS (" + lastError + ")"
	}
	return "NOT ANSWERING (" + lastError + ")"
}

func printStatus(out io.Writer, s status.Status, dir string, recentErrors []string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	mode := "read-only"
	if s.Writable {
		mode = "writable"
	}
	fmt.Fprintf(w, "Mount\t%s, %s\n", dir, mode)
	fmt.Fprintf(w, "Daemon\tpid %d, version %s, started %s\n", s.PID, s.Version, humanize.Time(s.Started))
	if s.Catalog != nil {
		fmt.Fprintf(w, "Catalog\t%s\n", health(s.Catalog.Healthy, s.Catalog.Refused, s.Catalog.LastError))
	}
	for _, b := range s.Storage.Backends {
		fmt.Fprintf(w, "Storage\t%s: %s; %s read, %s written, %d retries, %d failures\n",
			b.Name, health(b.Healthy, b.Refused, b.LastError), size(b.BytesRead), size(b.BytesWritten), b.Retries, b.Failures)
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
