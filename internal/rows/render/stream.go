package render

import (
	"context"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// Stream writes the bytes of a job's file as they are made. Only Parquet, whose
// footer needs all its pieces first, goes through the disk cache.
func (p *Pool) Stream(ctx context.Context, w io.Writer, job Job) error {
	if job.Form.Format == Parquet {
		return p.copyFile(ctx, w, job)
	}
	set, err := job.Parts(ctx)
	if err != nil {
		return err
	}
	ctx = p.workContext(ctx, job.Limit > 0)
	if !job.Form.Format.IsText() {
		return Write(ctx, w, job.Form.Format, set.Rows(), job.Limit)
	}
	lines, err := newLineFormat(job.Form.Format, job.Form.Dialect, set.Fields)
	if err != nil {
		return err
	}
	if !job.Form.Gzip {
		return writeLines(ctx, w, lines, &source{rows: set.Rows(), limit: job.Limit})
	}
	for _, part := range asPieces(job, set).Parts {
		src := &source{rows: &column.Rows{Fields: set.Fields, Splits: part.Rows.Splits}, limit: job.Limit}
		if err := job.Form.writeText(ctx, w, lines, src); err != nil {
			return err
		}
		lines = lines.withoutHeader()
	}
	return nil
}

func (p *Pool) copyFile(ctx context.Context, w io.Writer, job Job) error {
	made, err := p.assemble(ctx, job, newProgress(job.Path))
	if err != nil {
		return err
	}
	r := newReader(p, made, job.Path, func() {})
	defer r.Close()
	buffer := make([]byte, min(made.size, blockBytes))
	for offset := int64(0); offset < made.size; offset += blockBytes {
		n, err := r.ReadAt(ctx, buffer, offset)
		if err != nil {
			return err
		}
		if _, err := w.Write(buffer[:n]); err != nil {
			return err
		}
	}
	return nil
}
