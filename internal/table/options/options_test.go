package options_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

func with(pairs ...string) *spec.Schema {
	s := &spec.Schema{Version: 3, Options: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		s.Options[pair[0]] = pair[1]
	}
	return s
}

func TestHasSnapshots(t *testing.T) {
	if !options.HasSnapshots(with()) {
		t.Error("a table with no type has no snapshots")
	}
	for kind, want := range map[string]bool{
		"table": true, "Materialized-Table": true,
		"format-table": false, "object-table": false, "lance-table": false, "iceberg-table": false,
		"": false, " table": false, "view": false,
	} {
		if got := options.HasSnapshots(with("type", kind)); got != want {
			t.Errorf("type=%q: got %v", kind, got)
		}
	}
}

func TestAFlagThatDoesNotParseIsItsDefault(t *testing.T) {
	for _, c := range []struct {
		value                  string
		offByDefault, on, isOK bool
	}{{" TRUE ", true, true, true}, {"False", false, false, true}, {"yes", false, true, false}, {"", false, true, false}} {
		s := with("row-tracking.enabled", c.value, "partition.legacy-name", c.value)
		if options.RowTracking.Of(s) != c.offByDefault || options.LegacyPartitionNames.Of(s) != c.on || options.RowTracking.Valid(s) != c.isOK {
			t.Errorf("%q is misread", c.value)
		}
	}
}

func TestOldSchemasHaveOldDefaults(t *testing.T) {
	s := with()
	if n, err := options.Bucket.Of(s); n != -1 || err != nil || options.FileFormat.Of(s) != "parquet" {
		t.Errorf("version 3: %d buckets, %s, %v", n, options.FileFormat.Of(s), err)
	}
	s.Version = 1
	if n, err := options.Bucket.Of(s); n != 1 || err != nil || options.FileFormat.Of(s) != "orc" {
		t.Errorf("version 1: %d buckets, %s, %v", n, options.FileFormat.Of(s), err)
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{"": 256 << 20, "12": 12, " 3 KB ": 3 << 10, "1gibibytes": 1 << 30, "0": 1} {
		if got, err := options.BlobFileSize(with("target-file-size", text)); got != want || err != nil {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"mb", "-1", "1.5 gb", "1 mib", "9000000 tb"} {
		if _, err := options.BlobFileSize(with("blob.target-file-size", text)); err == nil || !strings.Contains(err.Error(), "blob.target-file-size="+text) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestTheNewerKeyWins(t *testing.T) {
	s := with("blob.stored-descriptor-fields", "a, b,", "deduplicate.ignore-delete", "true")
	if got := options.DescriptorColumns(s); !slices.Equal(got, []string{"a", "b"}) || !options.IgnoreDeleteIn(s).Of(s) {
		t.Errorf("the older keys are not read: %q", got)
	}
	options.BlobDescriptorFields.Set(s, "")
	options.IgnoreDelete.Set(s, "false")
	if got := options.DescriptorColumns(s); got != nil || options.IgnoreDeleteIn(s).Of(s) {
		t.Errorf("the older keys still count: %q", got)
	}
}
