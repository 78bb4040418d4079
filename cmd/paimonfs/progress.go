package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/paimonfs/paimonfs/internal/app/put"
)

// progressBar keeps one line of a terminal up to date. Anywhere else it prints nothing.
type progressBar struct {
	terminal *os.File
	drawn    time.Time
}

func newProgressBar(out io.Writer) *progressBar {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &progressBar{terminal: file}
	}
	return &progressBar{}
}

func (b *progressBar) copying(p put.Progress) {
	if time.Since(b.drawn) < 100*time.Millisecond {
		return
	}
	b.drawn = time.Now()
	const width = 24
	filled := int(min(p.Bytes*width/max(p.TotalBytes, 1), width))
	b.show(fmt.Sprintf("[%-*s] %d/%d files, %s of %s", width, strings.Repeat("=", filled),
		p.Files, p.TotalFiles, size(p.Bytes), size(p.TotalBytes)))
}

// waiting shows what is being done, and for how long, until stop is called.
func (b *progressBar) waiting(what string) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		defer b.clear()
		for start := time.Now(); ; {
			b.show(fmt.Sprintf("%s, %v", what, time.Since(start).Truncate(time.Second)))
			select {
			case <-done:
				return
			case <-time.After(time.Second):
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}

func (b *progressBar) show(line string) {
	if b.terminal != nil {
		fmt.Fprint(b.terminal, "\r\x1b[K", line)
	}
}

func (b *progressBar) clear() { b.show("") }
