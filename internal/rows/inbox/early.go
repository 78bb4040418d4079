package inbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/safe"
	input "github.com/paimonfs/paimonfs/internal/rows/load"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

const (
	// earlySize is the bytes from which a growing file is parsed before its close.
	earlySize = 1 << 20
	// earlyPatience is how much longer than it has worked an early parse may wait for
	// its writer. It holds memory meanwhile, which the writer's own source may need.
	earlyPatience = time.Second
)

var errSlowWriter = errors.New("the file is written more slowly than it is parsed")

// earlyParse reads the rows of a file while it is being written. Nothing depends on it: if
// it fails, or the file changes, the close parses the staged bytes. A nil one has no rows.
type earlyParse struct {
	job    // of its version, only the data is known
	cancel context.CancelFunc
	result chan *parsed // closed when it has ended
}

// parseEarly starts on the load, if it is of a kind that can be. It needs l.busy and box.mu.
func (l *load) parseEarly() {
	box, j := l.box, l.jobOf(l.place, &version{data: l.data})
	// An update is parsed only after earlier ones are committed.
	if format, _ := input.FormatOf(l.Name); !format.Streams() || !l.isLoaded() || l.Folder == Update {
		return
	}
	l.early.stop()
	ctx, cancel := context.WithCancel(box.m.outbox.Context())
	e := &earlyParse{job: j, cancel: cancel, result: make(chan *parsed)}
	ctx, tail := l.data.Follow(ctx, earlyPatience)
	started := box.m.outbox.Go(func() {
		defer close(e.result)
		p, err := e.run(box, tail)
		if err != nil {
			slog.Debug("an early parse was given up", "path", box.describe(j.place), "error", err)
			return
		}
		select {
		case e.result <- p:
		case <-ctx.Done():
			p.close()
		}
	})
	if l.early = e; !started {
		close(e.result)
	}
}

func (e *earlyParse) run(box *inbox, tail *staging.Tail) (_ *parsed, err error) {
	defer safe.Recover(&err)
	ctx := box.m.config.Job(box.m.outbox.Context()) // the rows keep it, so it must outlast stop
	view, err := plan.Latest(ctx, box.table(), box.m.config.Policy)
	if err == nil {
		err = checkTable(ctx, view, e.Folder)
	}
	if err != nil {
		return nil, err
	}
	stream, err := tail.Open()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	hash := sha256.New()
	text := io.TeeReader(&impatientReader{Reader: stream, start: time.Now()}, hash)
	rows, err := prepare(ctx, view, e.job, func(o input.Options) (*input.Reader, error) { return input.OpenStream(ctx, text, o) })
	if err != nil {
		return nil, err
	}
	return &parsed{rows: rows, sha256: hex.EncodeToString(hash.Sum(nil))}, nil
}

// take waits for the rows of j, whose version must be the Tail's end. It returns
// nil if they are not to be had, or do not suit the view. The rows are given only once.
func (e *earlyParse) take(ctx context.Context, view *plan.View, j job) *parsed {
	if e == nil || e.place != j.place || e.data != j.data || e.Skip != j.Skip {
		e.stop()
		return nil
	}
	p := <-e.result
	if p == nil {
		return nil
	}
	if _, err := p.rows.Edit(ctx, view); err != nil {
		p.close()
		return nil
	}
	p.job = j
	return p
}

// stop does not wait.
func (e *earlyParse) stop() {
	if e != nil {
		e.cancel()
	}
}

// impatientReader fails once most of its time has gone on waiting.
type impatientReader struct {
	io.Reader
	start  time.Time
	waited time.Duration
}

func (r *impatientReader) Read(p []byte) (int, error) {
	before := time.Now()
	if worked := before.Sub(r.start) - r.waited; r.waited > worked+earlyPatience {
		return 0, errSlowWriter
	}
	defer func() { r.waited += time.Since(before) }()
	return r.Reader.Read(p)
}
