// Package parts gives the rows of a query as a fixed sequence of parts, each with
// an identity that changes only if its rows may have.
package parts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/spec"
)

// Set is a result's parts, by ascending Order. Nobody changes it.
type Set struct {
	Fields []spec.Field
	Parts  []Part

	// Origin is where the rows are read from. It is in no identity, so that a
	// table's parts have the same names however it is reached.
	Origin string

	AtLeast int64 // a number of rows that the parts are known to reach

	files int // that its splits read, each counted as often
}

// Part is some rows that can be read apart from the others.
type Part struct {
	Order    string    // as in plan.Part
	Identity string    // equal identities mean equal rows, on every mount
	ModTime  time.Time // when the newest thing that it is made from was written
	Bytes    int64     // an estimate of its text, or 0 if there is none
	Rows     *column.Rows

	// Plain is set if the rows are all those of these files, in order. The outputs
	// of their mappings start with the set's fields.
	Plain []plan.Source
}

// Of plans a query. It reads manifests and deletion vectors, and no data file. With a
// Limit the parts have no identity, which would take every deletion vector to find.
func Of(ctx context.Context, v *plan.View, q plan.Query, paths read.BlobPaths) (*Set, error) {
	prepared, err := read.Prepare(ctx, v, q, paths)
	if err != nil {
		return nil, err
	}
	set := &Set{Fields: prepared.Fields, Origin: v.Origin(), AtLeast: prepared.AtLeast(), Parts: make([]Part, len(prepared.Scan.Parts))}
	for i, planned := range prepared.Scan.Parts {
		set.Parts[i] = Part{Order: planned.Order, ModTime: newest(v, planned), Bytes: planned.Bytes, Rows: prepared.Rows(planned.Splits)}
		for _, split := range planned.Splits {
			set.files += len(split.Sources())
		}
		if prepared.AsStored {
			set.Parts[i].Plain = planned.Plain
		}
	}
	if q.Limit > 0 {
		return set, nil
	}
	return set, identify(ctx, v, q, prepared, set.Parts)
}

// newest is the time of a part's schema, or of its last data file if that is later.
func newest(v *plan.View, part plan.Part) time.Time {
	moment := time.UnixMilli(v.Schema.TimeMillis)
	for _, split := range part.Splits {
		for _, s := range split.Sources() {
			if written := s.Entry.File.CreationTime; written.After(moment) {
				moment = written
			}
		}
	}
	return moment
}

// Whole returns rows as one part.
func Whole(identity string, rows *column.Rows) *Set {
	return &Set{Fields: rows.Fields, AtLeast: rows.AtLeast, Parts: []Part{{Identity: identity, Rows: rows}}}
}

// Rows returns the rows of all the parts.
func (s *Set) Rows() *column.Rows {
	rows := &column.Rows{Fields: s.Fields, AtLeast: s.AtLeast}
	for _, part := range s.Parts {
		rows.Splits = append(rows.Splits, part.Rows.Splits...)
	}
	return rows
}

// Identity names the whole set, given a function that names a part.
func (s *Set) Identity(of func(*Part) string) string {
	h := sha256.New()
	for i := range s.Parts {
		fmt.Fprintln(h, of(&s.Parts[i]))
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// ModTime returns the latest of the parts'.
func (s *Set) ModTime() (latest time.Time) {
	for _, part := range s.Parts {
		if part.ModTime.After(latest) {
			latest = part.ModTime
		}
	}
	return latest
}

// Only returns the set of part i alone.
func (s *Set) Only(i int) *Set {
	return &Set{Fields: s.Fields, Origin: s.Origin, Parts: s.Parts[i : i+1]}
}

// Renamed returns the set with other names for its fields. Only the set's own
// Fields change, not those of its parts' Rows.
func (s *Set) Renamed(names []string) *Set {
	renamed := *s
	renamed.Fields = slices.Clone(s.Fields)
	for i, name := range names {
		renamed.Fields[i].Name = name
	}
	return &renamed
}

// Size estimates the memory that the set holds.
func (s *Set) Size() int64 {
	const perPart, perSplit, perColumn = 400, 400, 500
	size := int64(perPart*(1+len(s.Parts))+perColumn*len(s.Fields)) + int64(s.files)*manifest.EntrySize
	for _, part := range s.Parts {
		size += perSplit * int64(len(part.Rows.Splits))
	}
	return size
}
