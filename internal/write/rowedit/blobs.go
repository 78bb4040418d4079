package rowedit

import (
	"context"

	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

// LargeValue is the size from which a BLOB value gets a blob file of its own.
// Such a file does not depend on the rest of a commit, so it can be uploaded early.
const LargeValue = 32 << 20

func isLarge(value *datafile.Blob) bool {
	return value != nil && value.Source != nil && value.Source.Size >= LargeValue
}

// addBlobFiles adds files that reach from the first of cells, which are in row order,
// to the last. Rows between get placeholders.
func (b *builder) addBlobFiles(group rowRange, field spec.Field, cells []datafile.Cell) error {
	for first := cells[0].RowID; len(cells) > 0; {
		n := b.settings.valuesOfNextFile(len(cells), func(i int) *datafile.Blob { return cells[i].Value })
		blobs := datafile.BlobFile{Field: field, First: first, Cells: cells[:n]}
		group.first, group.rows = first, cells[n-1].RowID+1-first
		file := &commit.DataFile{File: datafile.File{Content: blobs.Content(), Write: blobs.Write}, Entry: group.entry(field.Name)}
		if err := b.addBlobFile(file, blobs.PlainValues()); err != nil {
			return err
		}
		first, cells = first+group.rows, cells[n:]
	}
	return nil
}

// addBlobFile is addDataFile for a blob file. plainValues is nil unless each of its rows
// is a new value of a plain BLOB; only then can an Early have uploaded it.
func (b *builder) addBlobFile(file *commit.DataFile, plainValues []*datafile.Source) error {
	if plainValues != nil {
		file.Adopt = func(ctx context.Context) (datafile.Upload, bool) {
			return takeEarly(ctx, b.early, file.Place, plainValues)
		}
	}
	return b.addDataFile(datafile.BlobSuffix, file)
}

// valuesOfNextFile ends a file at the target size, and before and after a large value.
func (s settings) valuesOfNextFile(count int, value func(int) *datafile.Blob) (n int) {
	for size := int64(0); n < count && size < s.blobFileSize && !isLarge(value(n)); n++ {
		size += value(n).Size()
	}
	return min(max(n, 1), count)
}
