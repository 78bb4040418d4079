package rowwrite

import (
	"context"
	"fmt"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

// keyedFile is a finished data or changelog file of a primary-key table that has no place yet.
type keyedFile struct {
	*spooled
	meta manifest.FileMeta
}

// numbered returns the file for an upload, with a sequence number that may not be the one it was encoded with.
func (f keyedFile) numbered(place datafile.Place, schema *spec.Schema, sequence int64) datafile.File {
	file := f.at(place)
	if sequence != f.meta.MinSequence {
		file.Content = fmt.Sprintf("%s@%d", file.Content, sequence)
		file.Write = func(ctx context.Context, out io.Writer) error {
			return datafile.Renumber(ctx, out, f.spooled, f.size, schema, sequence)
		}
	}
	return file
}

// keyedRoller writes the sorted records of one bucket to files of the target size.
type keyedRoller struct {
	schema    *spec.Schema
	limits    limits
	spool     *spool
	newWriter func(io.Writer, *spec.Schema, int64) (*datafile.KeyedWriter, error)
	sequence  int64

	file  *datafile.KeyedWriter // nil between files
	out   *spoolWriter
	rows  int64 // in file
	files []keyedFile
}

// memory returns about how many bytes it holds.
func (r *keyedRoller) memory() int64 {
	if r.file == nil {
		return 0
	}
	return r.file.Memory() + spoolChunk
}

func (r *keyedRoller) write(records *column.Batch) (err error) {
	for records.Len > 0 {
		if r.file == nil {
			r.out = r.spool.create()
			if r.file, err = r.newWriter(r.out, r.schema, r.sequence); err != nil {
				return err
			}
		}
		n := r.limits.rowsThatFit(records, r.rows, r.file.Size())
		if n == 0 {
			err = r.endFile()
		} else {
			err = r.file.WriteRecords(records.Slice(0, n))
		}
		if err != nil {
			return err
		}
		r.rows, records = r.rows+int64(n), records.Slice(n, records.Len)
	}
	return nil
}

func (r *keyedRoller) endFile() error {
	if r.file == nil {
		return nil
	}
	meta, err := r.file.Close()
	if err != nil {
		return err
	}
	file, err := r.out.finish()
	r.files, r.file, r.out, r.rows = append(r.files, keyedFile{file, meta}), nil, nil, 0
	return err
}

// take ends the bucket, and returns its files in the order of their keys.
func (r *keyedRoller) take() ([]keyedFile, error) {
	err := r.endFile()
	files := r.files
	r.files = nil
	return files, err
}
