package render

import (
	"cmp"
	"context"
	"io"

	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
)

// parallelPieces of one file wait for a slot at a time, so that those of other files get turns.
const parallelPieces = 8

// assembly is the making of one file's layout.
type assembly struct {
	layout
	pool     *Pool
	job      Job
	set      *parts.Set
	identity func(*parts.Part) string
	progress *progress
}

func (p *Pool) assemble(ctx context.Context, job Job, shown *progress) (*layout, error) {
	set, err := job.Parts(ctx)
	if err != nil {
		return nil, err
	}
	a := &assembly{pool: p, job: job, set: asPieces(job, set), identity: job.Form.Identity(set.Fields), progress: shown}
	shown.atLeast.Store((&source{rows: &column.Rows{AtLeast: set.AtLeast}, limit: job.Limit}).atLeast())
	switch {
	case job.Form.Format.IsText():
		err = a.addText(ctx)
	case job.Form.Format == Parquet && job.Limit == 0:
		err = a.addParquet(ctx)
	default:
		err = a.addWhole(ctx)
	}
	return new(a.layout).seal(), err
}

// asPieces returns the set as one part if the job's file cannot be put together from
// several, or if it has none, since even no rows have a header.
func asPieces(job Job, set *parts.Set) *parts.Set {
	if len(set.Parts) > 0 && job.Limit == 0 && job.Form.Format != XLSX {
		return set
	}
	whole := parts.Whole(job.Key, set.Rows())
	for _, part := range set.Parts {
		whole.Parts[0].Bytes += part.Bytes
	}
	return whole
}

// newPiece returns a piece of a part's rows. variant tells apart those that one form makes of one part.
func (a *assembly) newPiece(part *parts.Part, variant string, write func(context.Context, io.Writer, *source) ([]byte, error)) *piece {
	return &piece{
		key:  "render " + digest("%q %q %s %d %q", build(), a.set.Origin, a.identity(part), a.job.Limit, variant),
		rows: &column.Rows{Fields: a.set.Fields, Splits: part.Rows.Splits, AtLeast: part.Rows.AtLeast},

		limit: a.job.Limit, estimate: part.Bytes, write: write,
	}
}

// measure sets the summaries of pieces, rendering those that have never been made.
func (a *assembly) measure(ctx context.Context, pieces ...*piece) error {
	group, groupCtx := safe.NewGroup(ctx, parallelPieces)
	for _, pc := range pieces {
		if groupCtx.Err() == nil {
			group.Go(func() error { return a.pool.measure(groupCtx, pc, a.progress) })
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// addText adds the parts under one header. Each piece has a header of its own, so
// that it is also its part's file, except where compression would hide its end.
func (a *assembly) addText(ctx context.Context) error {
	form := a.job.Form
	lines, err := newLineFormat(form.Format, form.Dialect, a.set.Fields)
	if err != nil {
		return err
	}
	pieces := make([]*piece, len(a.set.Parts))
	for i := range pieces {
		lines, variant := lines, ""
		if form.Gzip && i > 0 {
			lines, variant = lines.withoutHeader(), "no header"
		}
		pieces[i] = a.newPiece(&a.set.Parts[i], variant, func(ctx context.Context, w io.Writer, src *source) ([]byte, error) {
			return nil, form.writeText(ctx, w, lines, src)
		})
	}
	if err := a.measure(ctx, pieces...); err != nil {
		return err
	}
	for i, pc := range pieces {
		var skip int64
		if i > 0 && !form.Gzip {
			skip = int64(len(lines.header))
		}
		a.addPiece(pc, skip, pc.Size-skip)
	}
	return nil
}

// addWhole adds the set's only part as one piece.
func (a *assembly) addWhole(ctx context.Context) error {
	pc := a.newPiece(&a.set.Parts[0], "", func(ctx context.Context, w io.Writer, src *source) ([]byte, error) {
		return nil, write(ctx, w, a.job.Form.Format, src)
	})
	if err := a.measure(ctx, pc); err != nil {
		return err
	}
	a.addPiece(pc, 0, pc.Size)
	return nil
}
