// Package refusal is the error of an operation that is refused: a sentence, with the errno that its caller gets.
package refusal

import (
	"fmt"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/setting"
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
// A sentence with a setting.Name is formatted when it is read, so it can be a package-level variable.
func Errorf(errno syscall.Errno, format string, args ...any) error {
	for _, arg := range args {
		if _, isSetting := arg.(setting.Name); isSetting {
			return &Error{Errno: errno, Cause: &lazyError{format, args}}
		}
	}
	return &Error{Errno: errno, Cause: fmt.Errorf(format, args...)}
}

type lazyError struct {
	format string
	args   []any
}

func (e *lazyError) Error() string { return e.Unwrap().Error() }
func (e *lazyError) Unwrap() error { return fmt.Errorf(e.format, e.args...) }

// ErrNotFound is the everyday answer to a name that is not there. It is not logged.
var ErrNotFound = Errorf(syscall.ENOENT, "no such file or directory")
