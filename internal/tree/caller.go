package tree

import "context"

// Caller is the program on whose behalf a request is made.
type Caller interface {
	// Process returns its process id. All callers that cannot be seen have id 0.
	Process() int
	// Ancestors returns the ids of its parent, its parent's parent, and so on.
	Ancestors() []int
}

type callerKey struct{}

// WithCaller names the caller of the requests that are made under ctx.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

func callerOf(ctx context.Context) Caller {
	if caller, ok := ctx.Value(callerKey{}).(Caller); ok {
		return caller
	}
	return unknownCaller{}
}

type unknownCaller struct{}

func (unknownCaller) Process() int     { return 0 }
func (unknownCaller) Ancestors() []int { return nil }
