// Package refusal is the error of an operation that is refused: a sentence, with the errno that its caller gets.
package refusal

import (
	"fmt"
	"syscall"
)

// Error is a refusal with the errno that the caller gets. Any other error is an
// EIO, whatever it wraps: a missing data file must not look like a missing name.
type Error struct {
	Errno syscall.Errno
	Cause error
}

func (e *Error) Error() string { return e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// Errorf returns an Error whose sentence names the cause and, if there is one, the remedy.
func Errorf(errno syscall.Errno, format string, args ...any) error {
	return &Error{Errno: errno, Cause: fmt.Errorf(format, args...)}
}

// ErrNotFound is the everyday answer to a name that is not there. It is not logged.
var ErrNotFound = Errorf(syscall.ENOENT, "no such file or directory")
