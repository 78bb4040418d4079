package load

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/transform"
)

const (
	chunkBytes = 256 << 10
	readBytes  = 64 << 10
	firstRead  = 4 << 10
)

// text is the characters of a file, as UTF-8 that is yet to be checked.
type text struct {
	reader    io.Reader
	hasBOM    bool
	converted bool // from another charset

	buffered []byte
	err      error // what follows buffered; io.EOF at the end
}

func openText(in *input) (*text, error) {
	raw := bufio.NewReaderSize(io.NewSectionReader(in.src, 0, in.size), readBytes)
	if in.Format != in.Format.Plain() {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return nil, gzipFault(err)
		}
		raw = bufio.NewReaderSize(&limitedReader{gzipFaults{unzipped}, in.expansionLimit(), errExpansion}, readBytes)
	}
	start, err := raw.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	starts := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	if starts("\x1f\x8b") || starts("PK\x03\x04") || starts("\xd0\xcf\x11\xe0") {
		return nil, faultf(0, "the file is not text, but compressed or a workbook; end its name with .gz or .xlsx if it is one of those")
	}
	isUTF8, isUTF16 := starts("\ufeff"), starts("\xff\xfe") || starts("\xfe\xff")
	return &text{
		reader:    transform.NewReader(raw, in.Dialect.Charset.NewDecoder()),
		hasBOM:    isUTF8 || isUTF16,
		converted: isUTF16 || !isUTF8 && !in.Dialect.Charset.IsUTF8(),
	}, nil
}

type gzipFaults struct{ io.Reader }

func (r gzipFaults) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // the contract of Read
		err = gzipFault(err)
	}
	return n, err
}

func gzipFault(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return &Error{Cause: unfinished(errors.New("the gzip data is cut short"))}
	}
	return faultf(0, "the file is not valid gzip: %w", err)
}

// fill reads until size bytes are buffered, or t.err is set.
func (t *text) fill(size int) {
	for len(t.buffered) < size && t.err == nil {
		if len(t.buffered) == cap(t.buffered) { // a small file takes little memory
			more := size - len(t.buffered)
			if len(t.buffered) == 0 {
				more = min(more, firstRead)
			}
			t.buffered = slices.Grow(t.buffered, more)
		}
		var n int
		n, t.err = t.reader.Read(t.buffered[len(t.buffered):min(size, cap(t.buffered))])
		t.buffered = t.buffered[:len(t.buffered)+n]
	}
}

func (t *text) atEnd() bool { return t.err == io.EOF } //nolint:errorlint // the contract of Read

// take returns whole records, and goes on in spare. lastEnd finds the end of the last
// whole record in some text, or returns 0. The file's last record may lack its line end.
// With errLongRecord comes the start of that record.
func (t *text) take(lastEnd func([]byte) int, spare []byte) ([]byte, error) {
	for size := chunkBytes; ; size = min(2*size, maxRecord+len("\r\n")) {
		t.fill(size)
		window := t.buffered[:min(size, len(t.buffered))]
		isLast := t.err != nil && len(window) == len(t.buffered)
		end := len(window)
		if !isLast || !t.atEnd() {
			end = lastEnd(bytes.TrimSuffix(window, []byte("\r"))) // its LF may be next
		}
		switch {
		case end > 0:
			t.buffered = append(spare[:0], t.buffered[end:]...)
			return window[:end], nil
		case isLast:
			return nil, t.err
		case size > maxRecord:
			return window, errLongRecord
		}
	}
}

// firstInvalid returns where text has its first bytes that were no character, or -1.
// A decoder marks them with U+FFFD, so a converted file cannot have that character itself.
func (t *text) firstInvalid(text []byte) int {
	if !t.converted && utf8.Valid(text) {
		return -1
	}
	if t.converted {
		return bytes.Index(text, []byte("\ufffd"))
	}
	for at := 0; ; {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size == 1 {
			return at
		}
		at += size
	}
}

func (t *text) errInvalid() error {
	if t.converted {
		return errors.New("it has U+FFFD, or bytes that are no character in the file's charset")
	}
	return errors.New("it is not UTF-8; name its charset, such as as/windows-1252, as/gbk or as/utf-16le")
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// lastLineEnd returns the position after the last CR or LF, or 0.
func lastLineEnd(text []byte) int {
	end := bytes.LastIndexByte(text, '\n') + 1
	return end + bytes.LastIndexByte(text[end:], '\r') + 1
}

// lineEnd returns the position of the first CR or LF, or the length of text.
func lineEnd(text []byte) int {
	const step = 1 << 10 // so that a file with one kind of line end is not searched to its end for the other
	for at := 0; at < len(text); at += step {
		part := text[at:min(at+step, len(text))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return at + cr
		} else if lf >= 0 {
			return at + lf
		}
	}
	return len(text)
}

// skipLineEnd returns the position after the line end at text[at], if the text goes that far.
func skipLineEnd(text []byte, at int) int {
	if at+1 < len(text) && text[at] == '\r' && text[at+1] == '\n' {
		return at + 2
	}
	return min(at+1, len(text))
}

func countLines(text []byte) int64 {
	n := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		n += returns - bytes.Count(text, []byte("\r\n"))
	}
	return int64(n)
}
