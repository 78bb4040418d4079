package gcs

import "github.com/paimonfs/paimonfs/internal/base/storekind"

func init() {
	storekind.Register(storekind.Kind{
		Schemes: []string{"gs"}, Backend: "gcs", Authority: storekind.Bucket, ObjectStore: true, Publish: storekind.ByConditionalPut,
		OptionPrefixes: prefixes, ReadsOption: readsOption,
	})
}
