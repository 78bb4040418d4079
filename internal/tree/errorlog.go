package tree

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	keptErrors    = 100
	maxErrorBytes = 4 << 10
	// relogAfter keeps a program that retries in a loop from filling the log.
	relogAfter = 10 * time.Second
)

// errorLog is sys/errors: recent failures, one entry for each distinct sentence.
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

// sentence is one line of bounded length, with no secret in it.
func (l *errorLog) sentence(action, path string, err error) string {
	text := oneLine.Replace(l.scrub(fmt.Sprintf("cannot %s /%s: %v", action, strings.TrimPrefix(path, "/"), err)))
	if len(text) > maxErrorBytes {
		// The cause comes last, after a path that may be long.
		text = strings.ToValidUTF8(text[:maxErrorBytes/2]+"…"+text[len(text)-maxErrorBytes/2:], "")
	}
	return text
}

// add counts a failure, and reports whether it is time to log that sentence again.
func (l *errorLog) add(text string) (due bool) {
	entry := errorEntry{text: text}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.entries, func(e errorEntry) bool { return e.text == text }); i >= 0 {
		entry = l.entries[i]
		l.entries = slices.Delete(l.entries, i, i+1)
	} else if len(l.entries) == keptErrors {
		l.entries = slices.Delete(l.entries, 0, 1)
	}
	entry.count++
	entry.last = time.Now()
	if due = entry.last.Sub(entry.logged) > relogAfter; due {
		entry.logged = entry.last
	}
	l.entries = append(l.entries, entry)
	return due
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
