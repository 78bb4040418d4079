package s3

import "github.com/paimonfs/paimonfs/internal/base/storekind"

func init() {
	kind := storekind.Kind{Backend: "s3", Authority: storekind.Bucket, ObjectStore: true, Publish: storekind.ByConditionalPut}

	kind.Schemes, kind.OptionPrefixes = []string{"s3", "s3a", "s3n"}, []string{"s3.", "s3a.", "fs.s3.", "fs.s3a."}
	storekind.Register(kind)

	for _, scheme := range []string{"oss", "cosn", "obs"} {
		kind.Schemes, kind.OptionPrefixes = []string{scheme}, []string{"fs." + scheme + "."}
		storekind.Register(kind)
	}
}
