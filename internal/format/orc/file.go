package orc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

const (
	magic = "ORC"

	// tailBytes is read first. It holds most footers, and the whole of a small file.
	tailBytes = 64 << 10

	// javaWriter is ORC's own Java library in Footer.writer, and that field's default.
	javaWriter = 0
	cppWriter  = 1
)

// file is an ORC file whose footer has been read.
type file struct {
	source  io.ReaderAt
	size    int64
	tail    []byte
	codec   *codec // nil if uncompressed
	spare   []byte // holds a compressed chunk that is larger than its stream's window
	root    *orcType
	stripes []stripeInfo
	rows    int64

	// intDecimals is set in the unstable 2.0 format, which stores decimals of up
	// to 18 digits as plain integers.
	intDecimals bool

	writer        int64 // the library that wrote the file
	writerVersion int64 // which of that library's faults had been fixed
	instantShift  *zone // whose offset the writer took off each instant

	groupRows int64  // between entries of the row index; 0 without one
	metadata  extent // the stripes' statistics
}

type stripeInfo struct {
	offset, indexLength, dataLength, footerLength, rows int64
}

func openFile(source io.ReaderAt, size int64) (*file, error) {
	if size <= int64(len(magic)) {
		return nil, errors.New("too short for an ORC file")
	}
	f := &file{source: source, size: size, instantShift: utc}
	var err error
	if f.tail, err = f.read(max(size-tailBytes, 0), min(size, tailBytes)); err != nil {
		return nil, err
	}
	last := len(f.tail) - 1
	postscriptLength := int(f.tail[last])
	if postscriptLength > last {
		return nil, errNoPostscript
	}
	postscript := f.tail[last-postscriptLength : last]
	if bytes.HasSuffix(postscript, []byte(magic)) {
		return f, f.readFooter(postscript)
	}
	// Hive 0.11 put the magic only at the start, where a file that is cut short has it too.
	head, err := f.read(0, int64(len(magic)))
	if err != nil {
		return nil, err
	}
	if string(head) != magic {
		return nil, errNoPostscript
	}
	if err := f.readFooter(postscript); err != nil {
		// Not wrapped: stray bytes must not pass for a feature that is not supported.
		return nil, fmt.Errorf("%w (%s)", errNoPostscript, err.Error())
	}
	return f, nil
}

var errNoPostscript = errors.New("no postscript at the end: the file is cut short, or is not ORC")

func (f *file) readFooter(postscript []byte) error {
	footerLength, metadataLength, err := f.parsePostscript(postscript)
	if err != nil {
		return fmt.Errorf("postscript: %w", err)
	}
	footerOffset := f.size - 1 - int64(len(postscript)) - footerLength
	f.metadata = extent{footerOffset - metadataLength, footerOffset}
	footer, err := f.readMessage(footerOffset, footerLength)
	if err == nil {
		err = f.parseFooter(footer, footerOffset)
	}
	if err != nil {
		return fmt.Errorf("footer: %w", err)
	}
	return nil
}

func (f *file) parsePostscript(message []byte) (footerLength, metadataLength int64, err error) {
	var (
		p           protoParser
		compression int64
		blockSize   int64 = 256 << 10
		version     []uint64
	)
	for field := range p.fields(message) {
		switch field.id {
		case 1:
			footerLength = p.count(field)
		case 2:
			compression = p.count(field)
		case 3:
			blockSize = p.count(field)
		case 4:
			version = p.repeated(version, field)
		case 5:
			metadataLength = p.count(field)
		case 6:
			f.writerVersion = p.count(field)
		}
	}
	if p.err != nil {
		return 0, 0, p.err
	}
	f.intDecimals = slices.Equal(version, []uint64{1, 9999})
	if len(version) > 0 && version[0] != 0 && !f.intDecimals {
		return 0, 0, refusal.Errorf(syscall.ENOTSUP, "format version %v is not supported", version)
	}
	f.codec, err = newCodec(compression, blockSize)
	return footerLength, metadataLength, err
}

func (f *file) parseFooter(message []byte, end int64) error {
	var (
		p     protoParser
		types []*orcType
	)
	for field := range p.fields(message) {
		switch field.id {
		case 3:
			f.stripes = append(f.stripes, parseStripeInfo(&p, field.bytes))
		case 4:
			types = append(types, parseType(&p, field.bytes, len(types)))
		case 6:
			f.rows = p.count(field)
		case 8:
			f.groupRows = p.count(field)
		case 9:
			f.writer = p.count(field)
		case 10:
			return refusal.Errorf(syscall.ENOTSUP, "encrypted columns are not supported")
		}
		if len(types) > maxColumns || len(f.stripes) > maxStripes {
			return fmt.Errorf("it passes the limit of %d columns or %d stripes", maxColumns, maxStripes)
		}
	}
	if p.err != nil {
		return p.err
	}
	position, rows := int64(len(magic)), f.rows
	for i, s := range f.stripes {
		if s.offset < position {
			return fmt.Errorf("stripe %d overlaps what comes before it", i)
		}
		if position = s.offset + s.indexLength + s.dataLength + s.footerLength; position > end {
			return fmt.Errorf("stripe %d runs past the end of the data", i)
		}
		if rows -= s.rows; rows < 0 {
			break
		}
	}
	if rows != 0 {
		return errors.New("the stripes' rows do not add up to the file's")
	}
	var err error
	f.root, err = linkTypes(types)
	return err
}

func parseStripeInfo(p *protoParser, message []byte) (s stripeInfo) {
	for field := range p.fields(message) {
		switch field.id {
		case 1:
			s.offset = p.count(field)
		case 2:
			s.indexLength = p.count(field)
		case 3:
			s.dataLength = p.count(field)
		case 4:
			s.footerLength = p.count(field)
		case 5:
			s.rows = p.count(field)
		}
	}
	return s
}

// read returns bytes of the file, which the caller must not change.
func (f *file) read(offset, length int64) ([]byte, error) {
	if offset < 0 || length > f.size-offset {
		return nil, errors.New("it lies outside the file")
	}
	if start := offset - (f.size - int64(len(f.tail))); start >= 0 {
		return f.tail[start : start+length : start+length], nil
	}
	data := make([]byte, length)
	return data, f.readInto(data, offset)
}

func (f *file) readInto(data []byte, offset int64) error {
	n, err := f.source.ReadAt(data, offset)
	switch {
	case n == len(data):
		return nil
	case err == nil || err == io.EOF: //nolint:errorlint // a store's wrapped error keeps its own words
		return errors.New("the file is cut short")
	}
	return err
}

// readMessage returns a footer, decompressed.
func (f *file) readMessage(offset, length int64) ([]byte, error) {
	if length > maxFooterBytes {
		return nil, errTooLarge
	}
	stored, err := f.read(offset, length)
	if err != nil {
		return nil, err
	}
	return (&stream{file: f, stored: stored}).readMessage()
}

var errTooLarge = fmt.Errorf("it passes the limit of %d MiB", maxFooterBytes>>20)
