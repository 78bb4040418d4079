package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// Errno returns the errno that a caller gets for an error of the tree.
func Errno(err error) syscall.Errno {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused.Errno
	}
	if errors.Is(err, catalog.ErrDenied) || errors.Is(err, fs.ErrPermission) {
		return syscall.EACCES
	}
	return syscall.EIO
}

// absent turns the catalog's "does not exist" into the tree's. It is only for
// the answer about the very name that is being looked up.
func absent(err error) error {
	if errors.Is(err, catalog.ErrNotFound) {
		return refusal.ErrNotFound
	}
	return err
}

// refusalOf gives the catalog's answer to a change its errno.
func refusalOf(err error) error {
	for _, rule := range []struct {
		cause error
		errno syscall.Errno
	}{
		{catalog.ErrNotFound, syscall.ENOENT}, {catalog.ErrExists, syscall.EEXIST}, {catalog.ErrNotEmpty, syscall.ENOTEMPTY},
		{catalog.ErrInvalid, syscall.EINVAL}, {errors.ErrUnsupported, syscall.ENOTSUP},
	} {
		if errors.Is(err, rule.cause) {
			return &refusal.Error{Errno: rule.errno, Cause: err}
		}
	}
	return err
}

// Report records a failure in the log and in sys/errors.
func (t *Tree) Report(action, path string, err error) {
	t.errors.add(action, "/"+strings.TrimPrefix(path, "/"), err)
}

const (
	keptErrors    = 100
	maxErrorBytes = 4 << 10
	// relogAfter keeps a program that retries in a loop from filling the log.
	relogAfter = 10 * time.Second
)

// errorLog holds recent failures, one entry for each distinct sentence.
type errorLog struct {
	scrub func(string) string

	mu      sync.Mutex
	entries []errorEntry // oldest first
}

type errorEntry struct {
	text         string
	count        int
	last, logged time.Time
}

var oneLine = strings.NewReplacer("\n", `\n`, "\r", `\r`)

func (l *errorLog) add(action, path string, err error) {
	text := oneLine.Replace(l.scrub(fmt.Sprintf("cannot %s %s: %v", action, path, err)))
	if len(text) > maxErrorBytes {
		text = strings.ToValidUTF8(text[:maxErrorBytes], "") + "…"
	}
	entry := errorEntry{text: text}
	l.mu.Lock()
	if i := slices.IndexFunc(l.entries, func(e errorEntry) bool { return e.text == text }); i >= 0 {
		entry = l.entries[i]
		l.entries = slices.Delete(l.entries, i, i+1)
	} else if len(l.entries) == keptErrors {
		l.entries = slices.Delete(l.entries, 0, 1)
	}
	entry.count++
	entry.last = time.Now()
	log := entry.last.Sub(entry.logged) > relogAfter
	if log {
		entry.logged = entry.last
	}
	l.entries = append(l.entries, entry)
	l.mu.Unlock()
	if log {
		slog.Warn(text, "errno", Errno(err).Error())
	}
}

func (l *errorLog) content() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	var out bytes.Buffer
	for _, e := range l.entries {
		fmt.Fprintf(&out, "%s %s", e.last.UTC().Format(time.RFC3339), e.text)
		if e.count > 1 {
			fmt.Fprintf(&out, " (%d times)", e.count)
		}
		out.WriteByte('\n')
	}
	return out.Bytes()
}

func (l *errorLog) modTime() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == 0 {
		return time.Time{}
	}
	return l.entries[len(l.entries)-1].last
}
