package commit

import "context"

const MaxAttempts = maxAttempts

// Tests make their conflicts on purpose, so waiting would not end one.
func init() { pause = func(ctx context.Context, _ int) error { return ctx.Err() } }
