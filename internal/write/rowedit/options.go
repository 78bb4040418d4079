package rowedit

import (
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

// blobUpdates is paimonfs's own table option that says how a BLOB value is replaced.
const blobUpdates options.Key = "paimonfs.blob-updates"

// The values of blobUpdates.
const (
	// byLayer adds a file of only the new values, which Paimon reads from 2.0 on.
	byLayer = "layer"
	// byRewrite replaces the file that has the old value, which Paimon 1.4 reads too.
	byRewrite = "rewrite"
)

const videoFrameField options.Key = "video-frame-field"

// settings are the table options that shape blob files.
type settings struct {
	blobFileSize int64
	blobUpdates  string // byLayer or byRewrite; if the table does not say, empty until rewritesBlobs has chosen
}

func readSettings(schema *spec.Schema) (s settings, err error) {
	if s.blobFileSize, err = options.BlobFileSize(schema); err != nil {
		return s, invalid("%w", err)
	}
	if s.blobUpdates = strings.ToLower(blobUpdates.Trimmed(schema)); !slices.Contains([]string{"", byLayer, byRewrite}, s.blobUpdates) {
		return s, invalid("the table's option %s=%s is neither %s nor %s", blobUpdates, blobUpdates.Raw(schema), byLayer, byRewrite)
	}
	return s, datafile.CheckPlaces(schema)
}
