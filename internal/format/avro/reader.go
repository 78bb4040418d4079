// Package avro reads Avro container files, Paimon's data files and manifests
// alike, into column batches.
//
// A container has no footer, so a file that is cut exactly between two blocks
// looks whole. Callers must check the number of rows.
package avro

import (
	"errors"
	"fmt"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// batchBytes ends a batch of large rows early.
const batchBytes = 4 << 20

// Fields returns the file's own schema, with fields numbered in order from 0.
func Fields(r io.ReaderAt, size int64) ([]spec.Field, error) {
	_, root, err := openFile(r, size)
	if err != nil {
		return nil, err
	}
	return typeOf(root, new(int)).Fields, nil
}

// Open reads the given fields, which are matched by name, also inside a ROW. One
// that the file lacks is NULL, or an error if it is NOT NULL.
func Open(r io.ReaderAt, size int64, fields []spec.Field) (column.Reader, error) {
	return Select(r, size, fields, selection.All)
}

// Select is Open for some of the rows. It does not decompress the blocks before them.
func Select(r io.ReaderAt, size int64, fields []spec.Field, s selection.Selection) (selection.Reader, error) {
	blocks, root, err := openFile(r, size)
	if err != nil {
		return nil, err
	}
	row := &spec.DataType{Kind: spec.Row, Fields: fields}
	decode, err := newDecoder(root, row)
	if err != nil {
		return nil, fmt.Errorf("avro: %w", err)
	}
	skipped, err := blocks.skip(s.From)
	if err != nil {
		return nil, fmt.Errorf("avro: %w", err)
	}
	return selection.ScanFrom(&reader{blocks: blocks, row: row, decode: decode}, skipped, s), nil
}

func openFile(r io.ReaderAt, size int64) (*container, *schemaNode, error) {
	blocks, err := openContainer(r, size)
	if err != nil {
		return nil, nil, fmt.Errorf("avro: %w", err)
	}
	root, err := parseSchema(blocks.schema)
	if err != nil {
		return nil, nil, fmt.Errorf("avro: %w", err)
	}
	return blocks, root, nil
}

type reader struct {
	blocks   *container
	row      *spec.DataType
	decode   decoder
	block    cursor
	records  int64 // left in block
	lastRows int   // of the previous batch, to size the next
	err      error
}

func (r *reader) Next() (*column.Batch, error) {
	if r.err != nil {
		return nil, r.err
	}
	rows := column.New(r.row, r.lastRows)
	switch err := r.fill(rows); {
	case err == io.EOF: //nolint:errorlint // only io.EOF itself ends the blocks
		r.err = io.EOF
		if rows.Len == 0 {
			return nil, r.err
		}
	case err != nil:
		r.err = fmt.Errorf("avro: %w", err)
		return nil, r.err
	}
	r.lastRows = rows.Len
	return &column.Batch{Len: rows.Len, Columns: rows.Children}, nil
}

func (r *reader) fill(rows *column.Vector) error {
	rowSize := slotSize(r.row)
	for size := int64(0); rows.Len < column.BatchRows && size < batchBytes; {
		if r.records == 0 {
			data, count, err := r.blocks.next()
			if err != nil {
				return err
			}
			r.block, r.records = cursor{data: data}, count
		}
		if r.records > 0 {
			before := len(r.block.data)
			r.block.elementBytes = 0
			r.decode(&r.block, rows)
			r.records--
			size += rowSize + r.block.elementBytes + int64(before-len(r.block.data))
		}
		switch {
		case r.block.err != nil:
			return r.block.err
		case rows.Nulls != nil:
			return errors.New("a whole record is null")
		case r.records == 0 && len(r.block.data) > 0:
			return errors.New("a block holds more than its records")
		}
	}
	return nil
}

func (r *reader) Close() error {
	*r = reader{err: errors.New("avro: the reader is closed")}
	return nil
}
