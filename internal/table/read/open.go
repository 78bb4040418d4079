package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/storage"
)

// Open opens a data or blob file, wherever its writer put it and if the access
// policy allows that place. The caller closes it.
func (v *View) Open(ctx context.Context, e *manifest.Entry) (*cache.File, error) {
	if err := v.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	if e.File.IsVideo() {
		return nil, unsupported("%s holds video frames (video-frame-field), which are not supported; leave the column out with select/", e.File.Name)
	}
	file, _, err := v.openData(ctx, e)
	return file, err
}

func (v *View) openData(ctx context.Context, e *manifest.Entry) (file *cache.File, location string, err error) {
	locations, err := v.dataLocations(e)
	if err != nil {
		return nil, "", err
	}
	return v.openFirst(ctx, locations, e.File.Size, e.File.ExternalPath != "")
}

// Location returns where Java would look for a data file. It checks nothing.
func (v *View) Location(e *manifest.Entry) (string, error) {
	locations, err := v.dataLocations(e)
	if err != nil {
		return "", err
	}
	return locations[0], nil
}

func (v *View) dataLocations(e *manifest.Entry) ([]string, error) {
	if e.File.ExternalPath != "" {
		return []string{e.File.ExternalPath}, nil
	}
	return v.inBucket(e.Partition, e.Bucket, e.File.Name)
}

func (v *View) openIndex(ctx context.Context, e *manifest.IndexEntry) (file *cache.File, location string, err error) {
	locations := []string{storage.Join(v.Table.Info().Location, "index", e.Name)}
	if e.ExternalPath != "" {
		locations = []string{e.ExternalPath}
	} else if v.Schema.Enabled("index-file-in-data-file-dir") {
		if locations, err = v.inBucket(e.Partition, e.Bucket, e.Name); err != nil {
			return nil, "", err
		}
	}
	return v.openFirst(ctx, locations, e.Size, e.ExternalPath != "")
}

// inBucket returns the places where a bucket's file may be, Java's first.
func (v *View) inBucket(partition []byte, bucket int, name string) ([]string, error) {
	paths, err := v.Layout.Paths(partition)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", name, err)
	}
	bucketDir := "bucket-" + strconv.Itoa(bucket)
	if bucket == manifest.PostponeBucket {
		bucketDir = "bucket-postpone"
	}
	for i, path := range paths {
		paths[i] = storage.Join(v.dataDir(), path, bucketDir, name)
	}
	return paths, nil
}

// dataDir resolves data-file.path-directory against the table, as a Java Path does.
func (v *View) dataDir() string {
	table, dir := v.Table.Info().Location, v.Schema.Options["data-file.path-directory"]
	if scheme, _, _ := storage.Split(dir); scheme != "" {
		return dir
	}
	if _, _, path := storage.Split(table); strings.HasPrefix(dir, "/") {
		return strings.TrimSuffix(table, path) + dir
	}
	return storage.Join(table, dir)
}

// openFirst opens the first location that exists. To choose it reads the last
// byte, and with it the footer that the caller is about to ask for.
func (v *View) openFirst(ctx context.Context, locations []string, size int64, external bool) (*cache.File, string, error) {
	var missing error
	for _, location := range locations {
		// Names and options are table data too, and may lead anywhere.
		inside, below := strings.CutPrefix(location, strings.TrimSuffix(v.Table.Info().Location, "/")+"/")
		if external || !below || slices.Contains(strings.Split(inside, "/"), "..") {
			var err error
			if location, err = v.policy.External(ctx, v.Table, location); err != nil {
				return nil, "", err
			}
		}
		file := v.Table.Files().Open(location, size, "")
		if len(locations) == 1 || size == 0 {
			return file, location, nil
		}
		_, err := file.ReadAt(ctx, make([]byte, 1), size-1)
		if err == nil {
			return file, location, nil
		}
		file.Close()
		// Any failure but absence is the cause; else Java's spelling is the one to name.
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, "", err
		}
		missing = cmp.Or(missing, err)
	}
	return nil, "", missing
}
