package datafile

import (
	"errors"
	"io"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// Unstorable is a store's refusal of a file's name or size, which no later attempt would change.
type Unstorable struct {
	Dir      string // of the file's Place
	TooLarge bool
	cause    error
}

func (u *Unstorable) Error() string { return u.cause.Error() }
func (u *Unstorable) Unwrap() error { return u.cause }

// unstorable is given an error of the store, and returns any other than such a refusal as it is.
func (p Place) unstorable(err error) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		switch refused.Errno {
		case syscall.ENAMETOOLONG, syscall.EINVAL, syscall.EFBIG:
			return &Unstorable{Dir: p.Dir, TooLarge: refused.Errno == syscall.EFBIG, cause: err}
		}
	}
	return err
}

// placedWriter tells the store's errors from those of a file's source, which File.Write returns alike.
type placedWriter struct {
	out   io.Writer
	place Place
}

func (w placedWriter) Write(p []byte) (int, error) {
	n, err := w.out.Write(p)
	return n, w.place.unstorable(err)
}
