package format

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/format/selection"
)

func TestOpenChoosesByExtension(t *testing.T) {
	for name, want := range map[string]string{"a.b/data-0.zstd.parquet": "parquet", "data-0.orc": "orc", "data-0.avro": "avro"} {
		_, err := Open(name, strings.NewReader("this is no data file"), 20, nil, selection.All, Options{})
		if err == nil || errors.As(err, new(*refusal.Error)) || !strings.Contains(strings.ToLower(err.Error()), want) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestOtherFormatsAreRefusedByName(t *testing.T) {
	for name, want := range map[string]string{"data-0.lance": `"lance"`, "data-0.text.gz": `"text"`, "a.orc/data": `""`} {
		var refused *refusal.Error
		_, err := Open(name, nil, 0, nil, selection.All, Options{})
		if !errors.As(err, &refused) || refused.Errno != syscall.ENOTSUP || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
