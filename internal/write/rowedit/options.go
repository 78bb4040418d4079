package rowedit

import (
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

const deletionVectorsKey = "deletion-vectors.enabled"

// settings are the table options that shape blob files.
type settings struct {
	blobFileSize int64
	blobUpdates  string // byLayer or byRewrite; if the table does not say, empty until rewritesBlobs has chosen
}

func readSettings(schema *spec.Schema) (s settings, err error) {
	fileSize, err := commit.SizeOption(schema, "target-file-size", 256<<20)
	if err != nil {
		return s, err
	}
	if s.blobFileSize, err = commit.SizeOption(schema, "blob.target-file-size", fileSize); err != nil {
		return s, err
	}
	if s.blobUpdates = option(schema, blobUpdatesKey, ""); !slices.Contains([]string{"", byLayer, byRewrite}, s.blobUpdates) {
		return s, invalid("the table's option %s=%s is neither %s nor %s", blobUpdatesKey, schema.Options[blobUpdatesKey], byLayer, byRewrite)
	}
	return s, datafile.CheckPlaces(schema)
}

func option(schema *spec.Schema, key, fallback string) string {
	return strings.ToLower(strings.TrimSpace(schema.Option(key, fallback)))
}
