package tree

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// Operator is what a daemon attaches to its tree. Any member may be nil. It travels in the
// context of Open, past the front end, whose options are public for good.
type Operator struct {
	// Opened is given the tree, before any request.
	Opened func(*Tree)
	// Observe is told of each request that a front end has answered. op is one of a fixed few.
	Observe func(op string, took time.Duration, errno syscall.Errno)
	// Reload reads the credentials again, and says what has changed.
	Reload func() (string, error)
	// Scrub hides secrets that the catalog's options lack, such as those that a reload has brought.
	Scrub func(string) string
}

type operatorKey struct{}

// WithOperator attaches an Operator to the tree that is opened under ctx.
func WithOperator(ctx context.Context, operator Operator) context.Context {
	return context.WithValue(ctx, operatorKey{}, operator)
}

// Observer returns Operator.Observe, or nil if nobody listens.
func (t *Tree) Observer() func(op string, took time.Duration, errno syscall.Errno) {
	return t.operator.Observe
}

// The commands that a daemon takes through sys/. A lookup of COMMAND/NONCE runs one, since that works on
// any mount, read-only or not. The file has a line that begins with CommandDone or CommandFailed.
const (
	ReloadCommand  = "reload"
	RefreshCommand = "refresh"

	CommandDone   = "done: "
	CommandFailed = "failed: "
)

// keptResults is how many nonces are remembered, so that a second lookup runs nothing.
const keptResults = 64

type commandLog struct {
	mu        sync.Mutex // held while a command runs
	results   []commandResult
	onRefresh func()
}

type commandResult struct {
	command, nonce string
	file           node.Node
}

// OnRefresh has a refresh also call forget, which drops what a front end or its kernel holds. Call it before any request.
// forget runs within a lookup below sys/.
func (t *Tree) OnRefresh(forget func()) { t.commands.onRefresh = forget }

func (t *Tree) commandDir(command string) node.Dir {
	return onDemandDir(func(_ context.Context, nonce string) (node.Node, error) {
		if isProbe(nonce) {
			return nil, refusal.ErrNotFound
		}
		log := &t.commands
		log.mu.Lock()
		defer log.mu.Unlock()
		if i := slices.IndexFunc(log.results, func(r commandResult) bool { return r.command == command && r.nonce == nonce }); i >= 0 {
			return log.results[i].file, nil
		}
		file := newBytesFile([]byte(t.run(command)+"\n"), time.Now())
		log.results = append(log.results[max(len(log.results)+1-keptResults, 0):], commandResult{command, nonce, file})
		return file, nil
	})
}

func (t *Tree) run(command string) string {
	if command == RefreshCommand {
		t.config.Cache.Refresh()
		t.pins.releaseAll()
		if t.commands.onRefresh != nil {
			t.commands.onRefresh()
		}
		return CommandDone + "the next request asks the catalog"
	}
	report, err := t.Reload()
	if err != nil {
		return CommandFailed + err.Error()
	}
	return CommandDone + report
}

// Reload runs Operator.Reload, and logs its outcome.
func (t *Tree) Reload() (string, error) {
	if t.operator.Reload == nil {
		return "", refusal.Errorf(syscall.ENOTSUP, "the program that serves this mount has no config to read again")
	}
	report, err := t.operator.Reload()
	if err != nil {
		t.Report("reload", sysName, err)
	} else {
		slog.Info("reloaded: " + report)
	}
	return report, err
}

// OldestPending returns when the change that has waited longest for its commit was made, or zero.
func (t *Tree) OldestPending() time.Time { return t.outbox.Oldest() }
