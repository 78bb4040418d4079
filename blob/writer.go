package blob

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
)

const copyBufferSize = 256 << 10

var errClosed = errors.New("the blob file is closed")

// Writer streams a .blob file. It holds only the index in memory. After any
// error the file is unusable, and every later call returns that error.
type Writer struct {
	out    io.Writer
	size   int64
	crc    uint32 // of the record being written
	index  lengthIndex
	buffer []byte
	err    error

	int32Limit int // of counts and index sizes
}

// Element is one element of an ARRAY<BLOB>, or one value of a MAP<K, BLOB>.
// The zero Element is NULL.
type Element struct {
	// Open is called when the element's turn comes, and what it returns is
	// closed before the next is opened.
	Open func() (io.ReadCloser, error)
	// Size means what it does for WriteValue.
	Size int64
}

// NewWriter starts a file. It makes many small writes, so out should be buffered.
func NewWriter(out io.Writer) *Writer {
	return &Writer{out: out, int32Limit: math.MaxInt32}
}

// Size returns the number of bytes written so far: after Close, the file's size.
func (w *Writer) Size() int64 { return w.size }

// WriteValue adds a row that holds the next size bytes of r, or all of r if size
// is negative. A source that ends early fails with io.ErrUnexpectedEOF.
func (w *Writer) WriteValue(r io.Reader, size int64) error {
	return w.record(func() { w.copy(r, size) })
}

// WriteNull adds a NULL row.
func (w *Writer) WriteNull() error { return w.addRow(nullLength) }

// WritePlaceholder adds a row that keeps the value that it has in older files.
func (w *Writer) WritePlaceholder() error { return w.addRow(placeholderLength) }

// WriteArray adds an ARRAY<BLOB> row. No elements make an empty array, which is not NULL.
func (w *Writer) WriteArray(elements []Element) error {
	return w.record(func() {
		w.nestedHeader(arrayMagic, len(elements))
		index := w.elements(elements)
		w.write(index)
		w.writeInt32("the array's index size", len(index))
	})
}

// WriteMap adds a MAP<K, BLOB> row. Keys are distinct and in their stored form,
// which ReadMap describes; a nil key is NULL.
func (w *Writer) WriteMap(keys [][]byte, values []Element) error {
	return w.record(func() {
		if len(keys) != len(values) {
			w.fail(fmt.Errorf("a map has %d keys and %d values", len(keys), len(values)))
		}
		w.nestedHeader(mapMagic, len(keys))
		var keyIndex lengthIndex
		for _, key := range keys {
			if key == nil {
				keyIndex.add(nullLength)
				continue
			}
			keyIndex.add(int64(len(key)))
			w.write(key)
		}
		valueIndex := w.elements(values)
		w.write(keyIndex.encoded)
		w.write(valueIndex)
		w.writeInt32("the map's key index size", len(keyIndex.encoded))
		w.writeInt32("the map's value index size", len(valueIndex))
	})
}

// CopyRows adds the rows from up to but not including to of another file. Their records
// keep their checksums, so a damaged value neither fails the copy nor comes to look sound.
func (w *Writer) CopyRows(r io.ReaderAt, index *Index, from, to int) error {
	if from < 0 || from > to || to > index.Len() {
		w.fail(fmt.Errorf("a file of %d rows has no rows %d to %d", index.Len(), from, to))
		return w.err
	}
	start, size := index.start(from), index.start(to)-index.start(from)
	w.copy(io.NewSectionReader(r, start, size), size)
	for i := from; i < to && w.err == nil; i++ {
		switch row := index.Row(i); row.Kind {
		case Value:
			w.fail(w.addRow(row.Length + recordOverhead))
		case Null:
			w.fail(w.WriteNull())
		case Placeholder:
			w.fail(w.WritePlaceholder())
		}
	}
	return w.err
}

// Close writes the index. It does not close the underlying writer.
func (w *Writer) Close() error {
	w.write(w.index.encoded)
	w.writeInt32("the file's index size", len(w.index.encoded))
	w.write([]byte{version})
	err := w.err
	w.fail(errClosed)
	return err
}

func (w *Writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *Writer) addRow(length int64) error {
	if w.err == nil {
		w.index.add(length)
		w.checkInt32("the file's index size", len(w.index.encoded))
	}
	return w.err
}

func (w *Writer) record(writePayload func()) error {
	start := w.size
	w.crc = 0
	w.write([]byte(recordMagic))
	writePayload()
	length := w.size - start + TrailerSize
	w.write(binary.LittleEndian.AppendUint64(nil, uint64(length)))
	w.write(binary.LittleEndian.AppendUint32(nil, w.crc))
	return w.addRow(length)
}

func (w *Writer) nestedHeader(magic string, count int) {
	w.write(append([]byte(magic), version))
	w.writeInt32("the number of elements", count)
}

// elements writes their bytes and returns their index.
func (w *Writer) elements(elements []Element) []byte {
	var index lengthIndex
	for i, element := range elements {
		if w.err != nil {
			break
		}
		if element.Open == nil {
			index.add(nullLength)
			continue
		}
		start := w.size
		source, err := element.Open()
		if err == nil {
			w.copy(source, element.Size)
			err = source.Close()
		}
		if w.fail(err); w.err != nil {
			w.err = fmt.Errorf("element %d: %w", i, w.err)
		}
		index.add(w.size - start)
	}
	return index.encoded
}

func (w *Writer) copy(r io.Reader, size int64) {
	const maxEmptyReads = 100
	if w.buffer == nil {
		w.buffer = make([]byte, copyBufferSize)
	}
	if size >= 0 {
		r = io.LimitReader(r, size)
	}
	var copied int64
	for emptyReads := 0; w.err == nil; {
		n, err := r.Read(w.buffer)
		w.write(w.buffer[:n])
		copied += int64(n)
		if emptyReads++; n > 0 {
			emptyReads = 0
		}
		switch {
		case err == io.EOF && copied < size:
			w.fail(fmt.Errorf("the source ended after %d of its %d bytes: %w", copied, size, io.ErrUnexpectedEOF))
		case err == io.EOF:
			return
		case err != nil:
			w.fail(fmt.Errorf("read the source at byte %d: %w", copied, err))
		case emptyReads > maxEmptyReads:
			w.fail(fmt.Errorf("read the source at byte %d: %w", copied, io.ErrNoProgress))
		}
	}
}

func (w *Writer) checkInt32(what string, n int) {
	if n > w.int32Limit {
		w.fail(fmt.Errorf("%s, %d, does not fit its 32-bit field", what, n))
	}
}

func (w *Writer) writeInt32(what string, n int) {
	w.checkInt32(what, n)
	w.write(binary.LittleEndian.AppendUint32(nil, uint32(n)))
}

func (w *Writer) write(p []byte) {
	if w.err != nil || len(p) == 0 {
		return
	}
	n, err := w.out.Write(p)
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	w.size += int64(n)
	w.crc = crc32.Update(w.crc, crc32.IEEETable, p)
	w.err = err
}
