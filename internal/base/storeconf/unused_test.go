package storeconf

import (
	"errors"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/storekind"
)

func init() {
	storekind.Register(storekind.Kind{
		Schemes: []string{"box"}, OptionPrefixes: []string{"box."},
		ReadsOption: func(key string) bool { return key == "box.key" },
	})
}

func TestAStoreThatParsesItsOwnOptions(t *testing.T) {
	options := pairs("box.key=k box.encryption=on s3.region=r warehouse=w")
	if got, want := Unused(options, "box"), []string{"box.encryption", "s3.region"}; !slices.Equal(got, want) {
		t.Errorf("unused are %q, want %q", got, want)
	}
	if err := CheckEncryption(options, "box"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("encryption that the store ignores gave %v", err)
	}
	if err := CheckEncryption(options, "s3"); err != nil {
		t.Errorf("another store's encryption gave %v", err)
	}
}

func TestEncryptionUnderAnEnginesPrefixIsRefused(t *testing.T) {
	for _, key := range []string{
		"spark.hadoop.fs.s3a.encryption.algorithm", "flink.hadoop.fs.s3a.encryption.algorithm", "spark.sql.catalog.lake.s3.encryption.algorithm",
	} {
		if CheckEncryption(map[string]string{key: "AES256"}, "s3") == nil {
			t.Errorf("%s is dropped", key)
		}
	}
}
