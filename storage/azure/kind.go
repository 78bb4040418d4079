package azure

import "github.com/paimonfs/paimonfs/internal/base/storekind"

func init() {
	// Hadoop's two connectors name different hosts, and spell some keys differently.
	for _, schemes := range [][]string{{"abfs", "abfss"}, {"wasb", "wasbs"}} {
		storekind.Register(storekind.Kind{
			Schemes: schemes, Backend: "azure", Authority: storekind.ContainerAtHost, ObjectStore: true, Publish: storekind.ByConditionalPut,
			OptionPrefixes: prefixes, ReadsOption: readsOption,
		})
	}
}
