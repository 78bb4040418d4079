package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/storage"
)

// Location returns where Java would look for a data file. It checks nothing.
func (v *View) Location(e *manifest.Entry) (string, error) {
	locations, err := v.DataLocations(e)
	if err != nil {
		return "", err
	}
	return locations[0], nil
}

// DataLocations returns the places where a data file may be, Java's first.
func (v *View) DataLocations(e *manifest.Entry) ([]string, error) {
	if e.File.ExternalPath != "" {
		return []string{e.File.ExternalPath}, nil
	}
	return v.inBucket(e.Partition, e.Bucket, e.File.Name)
}

// IndexLocations returns the places where an index file may be, Java's first.
func (v *View) IndexLocations(e *manifest.IndexEntry) ([]string, error) {
	switch {
	case e.ExternalPath != "":
		return []string{e.ExternalPath}, nil
	case options.IndexInDataDir.Of(v.Schema):
		return v.inBucket(e.Partition, e.Bucket, e.Name)
	default:
		return []string{storage.Join(layout.IndexDir(v.Table.Info().Location), e.Name)}, nil
	}
}

// inBucket returns the places where a bucket's file may be, Java's first.
func (v *View) inBucket(partition []byte, bucket int, name string) ([]string, error) {
	paths, err := v.Layout.Paths(partition)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", name, err)
	}
	for i, path := range paths {
		paths[i] = storage.Join(layout.BucketDir(v.Table.Info().Location, v.Schema, path, bucket), name)
	}
	return paths, nil
}

// Permit returns the location to open for one that the table's metadata gives, or
// the access policy's refusal. external says that it is a file's external path.
func (v *View) Permit(ctx context.Context, location string, external bool) (string, error) {
	// Names and options are table data too, and may lead anywhere.
	inside, below := strings.CutPrefix(location, strings.TrimSuffix(v.Table.Info().Location, "/")+"/")
	if external || !below || slices.Contains(strings.Split(inside, "/"), "..") {
		return v.policy.External(ctx, v.Table, location)
	}
	return location, nil
}
