package main

import (
	"context"
	"io"
)

// interruptible is an output whose writes end with a context, even if nobody reads
// the pipe behind it. Such a write goes on in the background, so the program must exit.
type interruptible struct {
	ctx context.Context
	out io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = w.out.Write(p)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-w.ctx.Done():
		return 0, w.ctx.Err()
	}
}
