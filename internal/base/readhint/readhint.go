// Package readhint lets a reader tell the block cache, through a context, what its reads cannot show.
package readhint

import "context"

type noReadAhead struct{}

// NoReadAhead marks reads that may look sequential, but whose reader is about to stop.
func NoReadAhead(ctx context.Context) context.Context {
	return context.WithValue(ctx, noReadAhead{}, true)
}

// MayReadAhead reports whether ctx lacks that mark.
func MayReadAhead(ctx context.Context) bool { return ctx.Value(noReadAhead{}) == nil }
