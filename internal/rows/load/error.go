package load

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/celltext"
)

// ErrUnfinished matches, by errors.Is, a fault that may be only that more bytes are to come.
var ErrUnfinished = errors.New("the file is unfinished")

var errEmpty = unfinished(errors.New("the file is empty"))

// Error is a fault of the file.
type Error struct {
	Line   int64  // from 1; the row in a sheet or a Parquet file; 0 for the file as a whole
	Column string // empty if no one column is at fault
	Value  string // its start, if it is long
	Cause  error

	unit string
}

func (e *Error) Error() string {
	var place []string
	if e.Line > 0 {
		place = append(place, fmt.Sprintf("%s %d", cmp.Or(e.unit, "line"), e.Line))
	}
	if e.Column != "" {
		place = append(place, fmt.Sprintf("column %q", e.Column))
	}
	if e.Value != "" {
		place = append(place, fmt.Sprintf("value %q", e.Value))
	}
	if place == nil {
		return e.Cause.Error()
	}
	return strings.Join(place, ", ") + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

func faultf(line int64, format string, args ...any) *Error {
	return &Error{Line: line, Cause: fmt.Errorf(format, args...)}
}

func badValue(column string, value []byte, cause error) *Error {
	return &Error{Column: column, Value: excerpt(value), Cause: cause}
}

// excerpt cuts text to fit in a message.
func excerpt[Text string | []byte](text Text) string {
	const most = 100
	if len(text) <= most {
		return string(text)
	}
	return strings.ToValidUTF8(string(text[:most]), "") + "…"
}

type unfinishedError struct{ error }

func (e unfinishedError) Is(target error) bool { return target == ErrUnfinished }
func (e unfinishedError) Unwrap() error        { return e.error }

// unfinished marks a cause as ErrUnfinished, unless it is a limit, which more bytes cannot mend.
func unfinished(cause error) error {
	if errors.Is(cause, celltext.ErrLimit) {
		return cause
	}
	return unfinishedError{cause}
}

// readError is a failure of the disk, which a decoder must not take for a fault of the file.
type readError struct{ error }

type tagFailures struct{ io.ReaderAt }

func (r tagFailures) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	if err != nil && err != io.EOF { //nolint:errorlint // the contract of ReadAt
		err = readError{err}
	}
	return n, err
}

// report gives an error the form in which it leaves the package.
func (in *input) report(err error) error {
	if failure, ok := errors.AsType[readError](err); ok {
		return failure.error
	}
	fault, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	fault.unit = unitOf(in.Format)
	if errors.Is(fault, celltext.ErrLimit) {
		return &refusal.Error{Errno: syscall.EFBIG, Cause: fault}
	}
	return &refusal.Error{Errno: syscall.EINVAL, Cause: fault}
}
