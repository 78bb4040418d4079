// Package health holds what the stores, the router and the catalogs share
// to tell a server that refuses our credentials from one that forbids one object.
package health

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// ErrCredentials is an fs.ErrPermission that is about who we are, not about
// what was asked for: the keys are unknown, wrong, expired or missing.
var ErrCredentials = fmt.Errorf("%w", fs.ErrPermission)

// ErrUnavailable is storage.ErrUnavailable.
var ErrUnavailable = errors.New("storage is unavailable")

// Stat asks a store about a location, and drops the answer.
type Stat func(ctx context.Context, location string) error

type statKey struct{}

// WithStat marks a call whose credentials will expire. To repeat it later, the
// router uses stat, which has the current ones.
func WithStat(ctx context.Context, stat Stat) context.Context {
	return context.WithValue(ctx, statKey{}, stat)
}

// StatOf returns what WithStat set, or nil.
func StatOf(ctx context.Context) Stat {
	stat, _ := ctx.Value(statKey{}).(Stat)
	return stat
}

// Server counts the requests to a catalog's server, and says whether it answered the last.
type Server struct {
	Healthy     bool
	Refused     bool // it turns down our credentials
	Requests    int64
	Retries     int64
	Failures    int64
	LastError   string
	LastErrorAt time.Time
}

// Checker is a catalog that has a server.
type Checker interface {
	// Check asks the server, and sets Healthy and Refused.
	Check(ctx context.Context)
	// Stats makes no request.
	Stats() Server
}
