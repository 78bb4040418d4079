package bucket_test

import (
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/bucket"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/spec"
)

// The numbers are those of Java's FixedBucketRowKeyExtractorTest.
func TestDefaultFunction(t *testing.T) {
	key := []*column.Vector{ct.Vector(t, column.IntType, "5"), ct.Vector(t, column.IntType, "6"), ct.Vector(t, column.IntType, "7")}
	for i, want := range []int{96, 27, 40} {
		if got := bucket.Default(key[:i+1], 0, 100); got != want {
			t.Errorf("%d columns go to bucket %d, want %d", i+1, got, want)
		}
	}
}

func TestKeyAndFunctionOfASchema(t *testing.T) {
	for _, test := range []struct{ primary, key, function, want string }{
		{"p,b,a", "", "", "b a"},
		{"p,b,a", "a,b", "hive", "a b"},
		{"", "a", "MOD", "a"},
		{"", "", "", "neither"},
		{"", "z", "", `"z" is not a column`},
		{"", "a,p", "mod", "one bucket key"},
		{"", "b", "mod", "which is STRING"},
		{"", "ts", "hive", "which is TIMESTAMP"},
		{"", "a", "crc", "crc is not supported"},
	} {
		schema := &spec.Schema{Version: 3, Fields: ct.Fields("p INT", "a INT", "b STRING", "ts TIMESTAMP(3)"), PartitionKeys: []string{"p"},
			PrimaryKeys: strings.FieldsFunc(test.primary, func(r rune) bool { return r == ',' }), Options: map[string]string{"bucket-key": test.key}}
		if test.function != "" {
			schema.Options["bucket-function.type"] = test.function
		}
		key, _, err := bucket.Of(schema)
		var names []string
		for _, f := range key {
			names = append(names, f.Name)
		}
		if err == nil && strings.Join(names, " ") != test.want || err != nil && (len(test.want) < 4 || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%+v: got %v, %v", test, names, err)
		}
	}
}
