package datafile

import (
	"slices"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// The suffixes of data files, by which readers tell their format.
const (
	ParquetSuffix = ".parquet"
	BlobSuffix    = ".blob"
)

// Place is where a new file goes. Each upload puts a new UUID between the prefix and the suffix.
type Place struct{ Dir, Prefix, Suffix string }

func (p Place) newLocation() string {
	return storage.Join(p.Dir, p.Prefix+uuid.NewString()+"-0"+p.Suffix)
}

// CheckPlaces refuses a table whose options would put new files outside its directory.
func CheckPlaces(schema *spec.Schema) error {
	dir, prefix := options.DataDirectory.Of(schema), options.DataFilePrefix.Of(schema)+options.ChangelogFilePrefix.Of(schema)
	if slices.Contains(strings.Split(dir, "/"), "..") || strings.HasPrefix(dir, "/") || strings.Contains(dir, ":") || strings.Contains(prefix, "/") {
		return refusal.Errorf(syscall.ENOTSUP, "the table's data-file.path-directory, data-file.prefix or changelog-file.prefix leads out of its directory")
	}
	return nil
}

// DataPlace returns the place of a data file of a bucket. partition is a BinaryRow.
func DataPlace(view *plan.View, partition []byte, bucket int, suffix string) (Place, error) {
	dir, err := bucketDir(view, partition, bucket)
	place := Place{Dir: dir, Prefix: options.DataFilePrefix.Of(view.Schema), Suffix: suffix}
	if bucket == layout.PostponeBucket {
		place.Prefix += postponeWriter
	}
	return place, err
}

// postponeWriter is the part of a name by which Java's compaction knows a postponed file's
// writer. It replays the files of one writer by their creation time, so all of ours share it.
const postponeWriter = "-u-paimonfs-s-0-w-"

// ChangelogPlace is DataPlace for a changelog file.
func ChangelogPlace(view *plan.View, partition []byte, bucket int) (Place, error) {
	dir, err := bucketDir(view, partition, bucket)
	return Place{Dir: dir, Prefix: options.ChangelogFilePrefix.Of(view.Schema), Suffix: ParquetSuffix}, err
}

// IndexPlace is DataPlace for an index file.
func IndexPlace(view *plan.View, partition []byte, bucket int) (place Place, err error) {
	place = Place{Dir: layout.IndexDir(view.Table.Info().Location), Prefix: "index-"}
	if options.IndexInDataDir.Of(view.Schema) {
		place.Dir, err = bucketDir(view, partition, bucket)
	}
	return place, err
}

func bucketDir(view *plan.View, partition []byte, bucket int) (string, error) {
	if err := CheckPlaces(view.Schema); err != nil {
		return "", err
	}
	path, err := view.Layout.Path(partition)
	if err != nil {
		return "", refusal.Errorf(syscall.ENOTSUP, "cannot name the partition's directory: %w", err)
	}
	return layout.BucketDir(view.Table.Info().Location, view.Schema, path, bucket), nil
}
