// Package stores lists the stores that the program is built with.
package stores

import (
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/azure"
	"github.com/paimonfs/paimonfs/storage/gcs"
	"github.com/paimonfs/paimonfs/storage/hdfs"
	"github.com/paimonfs/paimonfs/storage/local"
	"github.com/paimonfs/paimonfs/storage/s3"
	"github.com/paimonfs/paimonfs/storage/webhdfs"
)

// backends has a line for each package under storage/, by its storekind.Kind.Backend.
var backends = map[string]storage.Opener{
	"azure":   azure.Open,
	"gcs":     gcs.Open,
	"hdfs":    hdfs.Open,
	"local":   local.Open,
	"s3":      s3.Open,
	"webhdfs": webhdfs.Open,
}

// Openers returns every back end by its schemes, for storage.RouterConfig.
func Openers() map[string]storage.Opener {
	openers := map[string]storage.Opener{}
	for _, scheme := range storekind.Schemes() {
		if open := backends[storekind.Of(scheme).Backend]; open != nil {
			openers[scheme] = open
		}
	}
	return openers
}
