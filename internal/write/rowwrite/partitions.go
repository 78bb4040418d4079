package rowwrite

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/partition"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
)

const (
	// maxBuckets is the most buckets, over all partitions, that one commit has rows for.
	// Each costs a file, and a few KiB of memory until the commit is done.
	maxBuckets = 50_000
	// maxDirBytes is the longest name that local disks and HDFS take.
	maxDirBytes = 255
	// fewPartitions is the most whose files are looked up one partition at a time, which skips manifests.
	fewPartitions = 16
)

// partitions numbers the partitions that there are rows for, in order of appearance.
type partitions struct {
	layout    *partition.Layout
	positions []int    // of the keys among the table's columns
	rows      [][]byte // BinaryRows, by number
	numbers   map[string]int32
}

func newPartitions(view *plan.View) *partitions {
	p := &partitions{layout: view.Layout, numbers: map[string]int32{}}
	p.positions = positionsOf(view.Schema, view.Schema.PartitionKeys)
	return p
}

// route appends the number of each row's partition. The batch has all the table's columns,
// and first is the number of rows before it.
func (p *partitions) route(numbers []int32, batch *column.Batch, first int64) ([]int32, error) {
	keys := batch.Project(p.positions).Columns
	var (
		encoded []byte
		number  int32
		known   bool
	)
	for row := range batch.Len {
		if row == 0 || column.CompareRows(keys, row, keys, row-1) != 0 {
			encoded = column.EncodeRowIn(encoded, keys, row)
			if number, known = p.numbers[string(encoded)]; !known {
				if err := p.admit(encoded, first+int64(row)); err != nil {
					return nil, err
				}
				number = int32(len(p.rows))
				p.numbers[string(encoded)], p.rows = number, append(p.rows, slices.Clone(encoded))
			}
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

// admit refuses a new partition that could have no directory.
func (p *partitions) admit(encoded []byte, row int64) error {
	if len(p.rows) == maxBuckets {
		return tooManyBuckets(row)
	}
	path, err := p.layout.Path(encoded)
	if err != nil {
		return badRow(row, "", "cannot name its partition's directory: %w", err)
	}
	for level, dir := range strings.Split(path, "/") {
		if len(dir) > maxDirBytes {
			return badRow(row, p.layout.Fields[level].Name, "its partition's directory would have a name of %d bytes, and the limit is %d", len(dir), maxDirBytes)
		}
		if !utf8.ValidString(dir) {
			return badRow(row, p.layout.Fields[level].Name, "its partition's directory would have a name that is not UTF-8")
		}
	}
	return nil
}

func tooManyBuckets(row int64) error {
	return badRow(row, "", "the rows up to here are for more than %d partitions or buckets, the limit of one commit; split them by partition", maxBuckets)
}

// find returns the number of a partition of a manifest. It goes by the values, as
// Java's overwrite does, since writers may give them other bytes.
func (p *partitions) find(row []byte) (number int32, found bool, _ error) {
	if len(p.positions) == 0 {
		return 0, len(p.rows) > 0, nil
	}
	if number, found = p.numbers[string(row)]; found {
		return number, true, nil
	}
	values, err := p.layout.Decode(row)
	if err != nil {
		return 0, false, err
	}
	for i, v := range values {
		values[i] = withJavaNaNs(v)
	}
	number, found = p.numbers[string(column.EncodeRow(values, 0))]
	return number, found, nil
}

// live returns the view's files in each of the partitions, by its number.
func (p *partitions) live(ctx context.Context, view *plan.View) ([][]*manifest.Entry, error) {
	candidates, err := p.candidates(ctx, view)
	if err != nil {
		return nil, err
	}
	files := make([][]*manifest.Entry, len(p.rows))
	for _, entry := range candidates {
		number, found, err := p.find(entry.Partition)
		if err != nil {
			return nil, err
		}
		if found {
			files[number] = append(files[number], entry)
		}
	}
	return files, nil
}

// candidates returns, once each, at least the files of the partitions.
func (p *partitions) candidates(ctx context.Context, view *plan.View) (files []*manifest.Entry, _ error) {
	if len(p.positions) == 0 || len(p.rows) > fewPartitions {
		return view.Files(ctx)
	}
	for _, row := range p.rows {
		dirs, err := view.Layout.Dirs(row)
		if err != nil {
			return nil, err
		}
		// A value that its own name does not lead back to cannot be looked up by that name.
		if same, err := view.Layout.Row(dirs); err != nil || !slices.Equal(same, row) {
			return view.Files(ctx)
		}
		buckets, err := view.FilesByBucket(ctx, dirs)
		if err != nil {
			return nil, err
		}
		for _, bucket := range buckets {
			files = append(files, bucket.Files...)
		}
	}
	return files, nil
}

// clear makes the edit an overwrite that removes every file and index entry of the partitions.
func (p *partitions) clear(ctx context.Context, view *plan.View, edit *commit.Edit) error {
	files, err := p.live(ctx, view)
	if err != nil {
		return err
	}
	edit.Kind, edit.Removed = commit.Overwrite, slices.Concat(files...)
	indexes, err := view.IndexFiles(ctx)
	if err != nil {
		return err
	}
	for _, index := range indexes {
		if _, found, err := p.find(index.Partition); err != nil {
			return err
		} else if found {
			edit.RemovedIndexes = append(edit.RemovedIndexes, index)
		}
	}
	return nil
}

// checkBucketCounts refuses to add to a partition whose live files have another number of
// buckets, which would fail Java's writers. Counts that are not positive say nothing.
func (p *partitions) checkBucketCounts(live [][]*manifest.Entry, buckets int) error {
	for number, files := range live {
		i := slices.IndexFunc(files, func(e *manifest.Entry) bool { return e.TotalBuckets > 0 && e.TotalBuckets != buckets })
		if i < 0 {
			continue
		}
		where := "the table"
		if dirs, err := p.layout.Dirs(p.rows[number]); err == nil && len(dirs) > 0 {
			where = "the partition " + strings.Join(dirs, "/")
		}
		return unsupported("%s has files in %d buckets, and the table now sets bucket=%d; overwrite it first, which rescales it", where, files[i].TotalBuckets, buckets)
	}
	return nil
}

// nextSequences returns one more than the highest sequence number of each bucket that has files.
func nextSequences(live [][]*manifest.Entry) map[bucketID]int64 {
	next := map[bucketID]int64{}
	for number, files := range live {
		for _, e := range files {
			id := bucketID{partition: int32(number), bucket: int32(e.Bucket)}
			next[id] = max(next[id], e.File.MaxSequence+1)
		}
	}
	return next
}
