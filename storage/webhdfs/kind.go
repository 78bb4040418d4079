package webhdfs

import "github.com/paimonfs/paimonfs/internal/base/storekind"

func init() {
	// They are no aliases: table data must not turn an encrypted connection into a plain one.
	for _, scheme := range []string{"webhdfs", "swebhdfs"} {
		storekind.Register(storekind.Kind{
			Schemes: []string{scheme}, Backend: "webhdfs",
			Publish: storekind.ByRename, SnapshotsAreFinal: true, AtomicRename: true,
		})
	}
}
