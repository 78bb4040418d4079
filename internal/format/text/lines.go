package text

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

const (
	bufferBytes  = 64 << 10
	maxLineBytes = 256 << 20

	byteOrderMark = "\ufeff"
)

// lines cuts a file into lines. Quotes do not count, as they do not in Java.
type lines struct {
	scanner *bufio.Scanner
	anyEnd  bool   // CR, LF and CRLF each end a line
	end     []byte // else this does
	number  int64  // of the last line, from 1

	searched int // how much of the coming line is known to hold no end
}

func newLines(in io.Reader, end string) (*lines, error) {
	l := &lines{anyEnd: end == "\n" || end == "\r\n" || end == "\r", end: []byte(end)}
	buffered := bufio.NewReaderSize(in, bufferBytes)
	start, err := buffered.Peek(len(byteOrderMark))
	if err != nil && err != io.EOF { //nolint:errorlint // io.Reader's contract
		return nil, unexpected(err)
	}
	if l.anyEnd && string(start) == byteOrderMark {
		_, _ = buffered.Discard(len(start)) // it is in the buffer
	}
	l.scanner = bufio.NewScanner(buffered)
	l.scanner.Buffer(make([]byte, bufferBytes), maxLineBytes)
	l.scanner.Split(l.split)
	return l, nil
}

func (l *lines) split(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	at, size := 0, len(l.end)
	if l.anyEnd {
		at, size = bytes.IndexAny(data[l.searched:], "\r\n"), 1
	} else {
		at = bytes.Index(data[l.searched:], l.end)
	}
	if at >= 0 {
		at += l.searched
	}
	switch endsInCR := l.anyEnd && at >= 0 && data[at] == '\r'; {
	case endsInCR && at+1 < len(data) && data[at+1] == '\n':
		size = 2
	case !atEOF && (at < 0 || endsInCR && at+1 == len(data)):
		l.searched = max(len(data)-size, 0)
		return 0, nil, nil
	case at < 0 && len(data) == 0:
		return 0, nil, nil
	case at < 0:
		at, size = len(data), 0
	}
	l.searched = 0
	return at + size, data[:at], nil
}

// next returns io.EOF after the last line. Bytes that are not UTF-8 become U+FFFD.
func (l *lines) next() (string, error) {
	// After a failure the scanner still gives what it holds, which may be half a line.
	more := l.scanner.Scan()
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return "", fmt.Errorf("line %d passes the limit of %d MiB", l.number+1, maxLineBytes>>20)
	case err != nil:
		return "", unexpected(err)
	case !more:
		return "", io.EOF
	}
	line := l.scanner.Text()
	l.number++
	if utf8.ValidString(line) {
		return line, nil
	}
	return unicode.UTF8.NewDecoder().String(line)
}
