package local

import "github.com/paimonfs/paimonfs/internal/base/storekind"

func init() {
	storekind.Register(storekind.Kind{
		Schemes: []string{"file", ""}, Backend: "local",
		Publish: storekind.ByRename, AtomicRename: true,
	})
}
