package hdfs

import "github.com/paimonfs/paimonfs/internal/base/storekind"

func init() {
	storekind.Register(storekind.Kind{
		Schemes: []string{"hdfs"}, Backend: "hdfs",
		Publish: storekind.ByRename, SnapshotsAreFinal: true, AtomicRename: true,
	})
	// ViewFs maps paths onto HDFS. A program can reach it through a Store of its own.
	storekind.Register(storekind.Kind{Schemes: []string{"viewfs"}, SnapshotsAreFinal: true})
}
