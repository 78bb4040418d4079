package read

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// Open opens a data or blob file, wherever its writer put it and if the access
// policy allows that place. The caller closes it.
func Open(ctx context.Context, v *plan.View, e *manifest.Entry) (*cache.File, error) {
	if err := v.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	if e.File.IsVideo() {
		return nil, refusal.Errorf(syscall.ENOTSUP, "%s holds video frames (video-frame-field), which are not supported; leave the column out with select/", e.File.Name)
	}
	file, _, err := openData(ctx, v, e)
	return file, err
}

func openData(ctx context.Context, v *plan.View, e *manifest.Entry) (file *cache.File, location string, err error) {
	locations, err := v.DataLocations(e)
	if err != nil {
		return nil, "", err
	}
	return openFirst(ctx, v, locations, e.File.Size, e.File.Version, e.File.ExternalPath != "")
}

// OpenIndex opens an index file, and says where it is.
func OpenIndex(ctx context.Context, v *plan.View, e *manifest.IndexEntry) (file *cache.File, location string, err error) {
	locations, err := v.IndexLocations(e)
	if err != nil {
		return nil, "", err
	}
	return openFirst(ctx, v, locations, e.Size, "", e.ExternalPath != "")
}

// openFirst opens the first location that exists. To choose it reads the last
// byte, and with it the footer that the caller is about to ask for.
func openFirst(ctx context.Context, v *plan.View, locations []string, size int64, version string, external bool) (*cache.File, string, error) {
	var missing error
	for _, location := range locations {
		location, err := v.Permit(ctx, location, external)
		if err != nil {
			return nil, "", err
		}
		file := v.Table.Files().Open(location, size, version)
		if len(locations) == 1 || size == 0 {
			return file, location, nil
		}
		_, err = file.ReadAt(ctx, make([]byte, 1), size-1)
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
