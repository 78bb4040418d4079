package staging

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const lostAndFound = "lost+found"

// Lost is a change that will not be committed.
type Lost struct {
	Path   string // where its bytes go, below the incident's directory
	Reason string
	Data   *Data // nil if the change has no bytes
	Size   int64

	source string // a file to keep whole, in place of Data
}

// Salvage keeps changes in a new directory of lost+found, with a README that
// gives the reason for each. They are durable when it returns that directory.
func (s *Store) Salvage(lost []Lost) (string, error) {
	s.mu.Lock()
	closed := s.closed
	s.mu.Unlock()
	if closed {
		return "", ErrClosed
	}
	if err := os.MkdirAll(s.path(lostAndFound), 0o700); err != nil {
		return "", diskError("make lost+found", err)
	}
	dir, err := os.MkdirTemp(s.path(lostAndFound), time.Now().UTC().Format("20060102T150405Z-"))
	if err != nil {
		return "", diskError("write to lost+found", err)
	}
	if err := s.fillIncident(dir, lost); err != nil {
		os.RemoveAll(dir)
		return "", diskError("write to lost+found", err)
	}
	return dir, nil
}

func (s *Store) fillIncident(dir string, lost []Lost) error {
	var readme strings.Builder
	readme.WriteString("paimonfs did not commit these changes. Copy back what you want, then delete this directory.\n\n")
	for i, l := range lost {
		fmt.Fprintf(&readme, "%s: %s", l.Path, l.Reason)
		if l.Data != nil || l.source != "" {
			// A path may be taken by another version of the file, or be too long here.
			target := filepath.Join(dir, filepath.Clean("/"+l.Path))
			if l.keep(target) != nil {
				target = filepath.Join(dir, fmt.Sprintf("file-%d", i))
				if err := l.keep(target); err != nil {
					return err
				}
				fmt.Fprintf(&readme, " (kept as %s)", filepath.Base(target))
			}
		}
		readme.WriteByte('\n')
	}
	if err := os.WriteFile(filepath.Join(dir, "README"), []byte(readme.String()), 0o600); err != nil {
		return err
	}
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return syncPath(path)
	})
	return cmp.Or(err, syncPath(s.path(lostAndFound)), syncPath(s.config.Dir))
}

// keep puts the bytes at target: by a link, which needs no room, if it can.
func (l Lost) keep(target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	if l.source != "" {
		return os.Link(l.source, target)
	}
	if l.Size > 0 && l.Size == l.Data.Size() && os.Link(l.Data.path(), target) == nil {
		return nil
	}
	in, err := l.Data.Open(l.Size)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// LostAndFound returns the directories that Salvage has made and nobody has
// deleted, oldest first.
func (s *Store) LostAndFound() []string {
	entries, _ := os.ReadDir(s.path(lostAndFound)) // it is absent until it is needed
	dirs := make([]string, len(entries))
	for i, entry := range entries {
		dirs[i] = s.path(lostAndFound, entry.Name())
	}
	return dirs
}
