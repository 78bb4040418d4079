package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
)

const (
	// A part of more than fewFiles, with a mean size under tinyFile bytes, is rendered.
	// Each file would be a row group, and their footer would be slower to read than their rows.
	fewFiles = 8
	tinyFile = 128 << 10

	// parallelFooters hides an object store's latency.
	parallelFooters = 32

	// pieceText is about the most that one piece is rendered from, as a part's Bytes counts it.
	pieceText = 64 << 20
)

// stitchedPart is a part of a Parquet file: its files' column chunks, or else pieces.
type stitchedPart struct {
	*parts.Part
	copied []*parquet.Source // one for each of Plain, or nil
	pieces []*piece
}

// addParquet adds a Parquet file of the set's rows. Its bytes depend only on the set.
func (a *assembly) addParquet(ctx context.Context) error {
	all := make([]stitchedPart, len(a.set.Parts))
	for i := range all {
		all[i].Part = &a.set.Parts[i]
	}
	if err := a.findCopies(ctx, all); err != nil {
		return err
	}
	target, err := a.renderRest(ctx, all, false)
	if errors.Is(err, parquet.ErrNull) { // nothing makes a writer or a merge keep to NOT NULL
		target, err = a.renderRest(ctx, withoutCopies(all), true)
	}
	if err != nil {
		return err
	}
	return a.stitch(target, all)
}

func copiedSources(all []stitchedPart) (sources []*parquet.Source) {
	for _, part := range all {
		sources = append(sources, part.copied...)
	}
	return sources
}

// withoutCopies changes all in place.
func withoutCopies(all []stitchedPart) []stitchedPart {
	for i := range all {
		all[i].copied = nil
	}
	return all
}

// findCopies reads footers, and sets copied in the parts whose files all hold the set's fields as they are.
func (a *assembly) findCopies(ctx context.Context, all []stitchedPart) error {
	group, groupCtx := safe.NewGroup(ctx, parallelFooters)
	for i := range all {
		part := &all[i]
		if !worthCopying(part.Plain) {
			continue
		}
		part.copied = make([]*parquet.Source, len(part.Plain))
		for j := 0; j < len(part.Plain) && groupCtx.Err() == nil; j++ {
			group.Go(func() (err error) {
				part.copied[j], err = a.sourceOf(groupCtx, &part.Plain[j])
				return err
			})
		}
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	for i, part := range all {
		if slices.Contains(part.copied, nil) {
			all[i].copied = nil
		}
	}
	return nil
}

func worthCopying(files []plan.Source) bool {
	var size int64
	for _, f := range files {
		size += f.Entry.File.Size
	}
	return len(files) > 0 && (len(files) <= fewFiles || size/int64(len(files)) >= tinyFile)
}

// sourceOf returns nil for a file that cannot be copied.
func (a *assembly) sourceOf(ctx context.Context, s *plan.Source) (*parquet.Source, error) {
	origins, err := read.ParquetOrigins(s, len(a.set.Fields))
	if origins == nil {
		return nil, err
	}
	file := &s.Entry.File
	key := "parquet footer " + digest("%q %x %d %q %d %d %q %q",
		a.set.Origin, s.Entry.Partition, s.Entry.Bucket, file.Name, file.Size, file.CreationTime.UnixNano(), file.ExternalPath, file.Version)
	footer, err := cache.Load(ctx, a.pool.cache, key, func(ctx context.Context) (*parquet.Footer, int64, error) {
		data, err := read.Open(ctx, s.Branch, s.Entry)
		if err != nil {
			return nil, 0, err
		}
		defer data.Close()
		footer, err := parquet.ReadFooter(data.ReaderAt(ctx), data.Size())
		if err != nil {
			return nil, 0, fmt.Errorf("read %s: %w", file.Name, err)
		}
		return footer, footer.Memory(), nil
	})
	if err != nil {
		return nil, err
	} else if file.RowCount >= 0 && footer.Rows() != file.RowCount {
		return nil, fmt.Errorf("read %s: it has %d rows where its manifest entry says %d", file.Name, footer.Rows(), file.RowCount)
	}
	return footer.Source(a.set.Fields, origins), nil
}

// renderRest chooses the schema, and gives measured pieces to the parts that it cannot copy.
func (a *assembly) renderRest(ctx context.Context, all []stitchedPart, allOptional bool) (*parquet.Target, error) {
	survey := parquet.NewSurvey(a.set.Fields)
	target := parquet.ChooseTarget(a.set.Fields, copiedSources(all), survey)
	if allOptional {
		target = parquet.OptionalTarget(a.set.Fields, survey)
	}
	for i, part := range all {
		if slices.ContainsFunc(part.copied, func(s *parquet.Source) bool { return !target.Takes(s) }) {
			all[i].copied = nil
		}
	}
	if err := a.surveyRest(ctx, all, survey); err != nil {
		return nil, err
	}
	if !survey.AllowsNanos() && len(copiedSources(all)) > 0 {
		return a.renderRest(ctx, withoutCopies(all), allOptional)
	}
	key, err := target.Key()
	if err != nil {
		return nil, err
	}
	return target, a.measureRest(ctx, all, key, func(ctx context.Context, w io.Writer, src *source) ([]byte, error) {
		return writeUnder(ctx, w, target, src)
	})
}

// surveyRest has the survey see the rows that are not copied. What it finds in each piece is cached.
func (a *assembly) surveyRest(ctx context.Context, all []stitchedPart, survey *parquet.Survey) error {
	if !survey.NeedsRows() {
		return nil
	}
	err := a.measureRest(ctx, all, "survey", func(ctx context.Context, _ io.Writer, src *source) ([]byte, error) {
		found, err := surveyOf(ctx, src)
		return found.Findings(), err
	})
	for _, part := range all {
		for i := 0; i < len(part.pieces) && err == nil; i++ {
			err = survey.Merge(part.pieces[i].Note)
		}
	}
	return err
}

// measureRest sets the pieces of each part that is not copied. A part that is a whole
// large file gets several, so that the cache need not hold it all.
func (a *assembly) measureRest(ctx context.Context, all []stitchedPart, variant string, write func(context.Context, io.Writer, *source) ([]byte, error)) error {
	var pieces []*piece
	for i := range all {
		part := &all[i]
		if part.pieces = nil; part.copied != nil {
			continue
		}
		splits := part.Rows.Splits
		count := int(min(int64(len(splits)), 1+part.Bytes/pieceText))
		for n := range count {
			from, to := n*len(splits)/count, (n+1)*len(splits)/count
			share := parts.Part{Identity: part.Identity, Bytes: part.Bytes / int64(count), Rows: &column.Rows{Splits: splits[from:to]}}
			pc := a.newPiece(&share, fmt.Sprintln(variant, from, to), write)
			pc.hasNote, part.pieces = true, append(part.pieces, pc)
		}
		pieces = append(pieces, part.pieces...)
	}
	return a.measure(ctx, pieces...)
}

// stitch lays out the chunks of every part under one footer.
func (a *assembly) stitch(target *parquet.Target, all []stitchedPart) error {
	stitcher, err := parquet.NewStitcher(target)
	if err != nil {
		return err
	}
	add := func(src *parquet.Source, addRange func(offset, size int64)) error {
		spans, err := stitcher.Add(src)
		for _, span := range spans {
			if span.Bytes != nil {
				a.addLiteral(span.Bytes)
			} else {
				addRange(span.Offset, span.Length)
			}
		}
		return err
	}
	a.addLiteral(stitcher.Start())
	for _, part := range all {
		for i, src := range part.copied {
			if err := add(src, func(offset, size int64) { a.addData(&part.Plain[i], offset, size) }); err != nil {
				return fmt.Errorf("copy %s: %w", part.Plain[i].Entry.File.Name, err)
			}
		}
		for _, pc := range part.pieces {
			footer, err := parquet.ParseFooter(pc.Note, pc.Size)
			if err != nil {
				return err
			}
			if err := add(footer.Whole(), func(offset, size int64) { a.addPiece(pc, offset, size) }); err != nil {
				return err
			}
		}
	}
	a.chunks = stitcher.Boundaries()
	end, err := stitcher.End()
	a.addLiteral(end)
	return err
}

// writeParquet writes rows as one file, with nothing copied.
func writeParquet(ctx context.Context, w io.Writer, src *source) error {
	survey, err := surveyOf(ctx, &source{rows: src.rows, limit: src.limit})
	if err == nil {
		_, err = writeUnder(ctx, w, parquet.OptionalTarget(src.rows.Fields, survey), src)
	}
	return err
}

func surveyOf(ctx context.Context, src *source) (*parquet.Survey, error) {
	survey := parquet.NewSurvey(src.rows.Fields)
	if !survey.NeedsRows() {
		return survey, nil
	}
	return survey, src.each(ctx, nil, func(c *chunk) error { survey.Add(c.batch); return nil })
}

// writeUnder writes a file with the target's schema, and returns its footer.
func writeUnder(ctx context.Context, w io.Writer, target *parquet.Target, src *source) ([]byte, error) {
	file, err := parquet.NewPortableWriter(w, target)
	if err != nil {
		return nil, err
	}
	if err := src.each(ctx, nil, func(c *chunk) error { return file.Write(c.batch) }); err != nil {
		return nil, err
	}
	err = file.Close()
	return file.Footer(), err
}
