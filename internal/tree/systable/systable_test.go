package systable

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// read returns a system table's key, and its values by column. NULL is "-".
func read(t *testing.T, table, name string) (string, map[string][]string) {
	ctx := t.Context()
	key, source, err := Rows(ctx, must.Get(plan.Latest(ctx, catalogtest.OpenTable(t, table), nil)), name)
	rows, values := must.Get(must.Get(source, err)(ctx)), map[string][]string{}
	for _, split := range rows.Splits {
		r := must.Get(split(ctx))
		for batch, err := r.Next(); !errors.Is(err, io.EOF); batch, err = r.Next() {
			for c, v := range must.Get(batch, err).Columns {
				for i := range v.Len {
					value := "-"
					if !v.IsNull(i) {
						value = string(column.AppendText(nil, v, i))
					}
					values[rows.Fields[c].Name] = append(values[rows.Fields[c].Name], value)
				}
			}
		}
	}
	return key, values
}

func TestJavasTables(t *testing.T) {
	warehouse := fixture.Copy(t)
	for _, c := range []struct{ table, name, column, want string }{
		{"shop.db/orders", "snapshots", "snapshot_id", "1|2|3"},
		{"shop.db/orders", "snapshots", "total_record_count", "2|3|5"},
		{"shop.db/orders", "schemas", "partition_keys", `["dt"]`},
		{"shop.db/orders", "tags", "tag_name", "v1"},
		{"shop.db/orders", "tags", "record_count", "3"},
		{"shop.db/orders", "branches", "branch_name", "dev"},
		{"shop.db/orders", "consumers", "consumer_id", ""},
		{"shop.db/orders", "partitions", "partition", "dt=2026-01-30|dt=2026-01-31|dt=2026-02-01"},
		{"shop.db/orders", "partitions", "file_count", "1|2|1"},
		{"shop.db/orders", "partitions", "total_buckets", "-1|-1|-1"},
		{"shop.db/orders", "manifests", "max_partition_stats", "{2026-01-30}|{2026-01-31}|{2026-02-01}"},
		{"shop.db/orders", "files", "partition", "{2026-01-30}|{2026-01-31}|{2026-01-31}|{2026-02-01}"},
		{"shop.db/orders", "files", "min_key", "-|-|-|-"},
		{"media.db/avatars", "files", "max_key", "[4]|[3]"},
		{"media.db/avatars", "files", "deleteRowCount", "0|1"},
		{"media.db/avatars", "files", "min_value_stats", "{data=null, id=1}|{data=null, id=2}"},
		{"media.db/photos", "partitions", "deleted_record_count", "1"},
		{"media.db/links", "files", "write_cols", "-"},
	} {
		if _, got := read(t, warehouse+"/"+c.table, c.name); strings.Join(got[c.column], "|") != c.want {
			t.Errorf("%s$%s: %s is %q, want %q", c.table, c.name, c.column, got[c.column], c.want)
		}
	}
	_, got := read(t, warehouse+"/shop.db/orders", "files")
	for _, path := range got["file_path"] {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
	if _, _, err := Rows(t.Context(), nil, "audit_log"); !errors.Is(err, refusal.ErrNotFound) {
		t.Errorf("an unknown table: %v", err)
	}
}

func TestKeysFollowContentAndSecretsAreMasked(t *testing.T) {
	table := fixture.Copy(t) + "/shop.db/orders"
	keys := map[string]string{}
	for _, name := range Names {
		keys[name], _ = read(t, table, name)
		if again, _ := read(t, table, name); again != keys[name] {
			t.Errorf("the key of %s changed by itself", name)
		}
	}
	tag := strings.Replace(string(must.Get(os.ReadFile(table+"/snapshot/snapshot-1"))), "{",
		`{"tagCreateTime": [2026, 1, 31, 9, 5], "tagTimeRetained": 90061.500000000,`, 1)
	must.Succeed(t, errors.Join(
		os.WriteFile(table+"/schema/schema-1", []byte(`{"version": 3, "id": 1, "options": {"s3.secret-key": "hunter2"},
			"fields": [{"id": 3, "name": "dt", "type": "DATE"}], "partitionKeys": ["dt"]}`), 0o644),
		os.WriteFile(table+"/tag/tag-v2", []byte(tag), 0o644),
		os.Mkdir(table+"/consumer", 0o755),
		os.WriteFile(table+"/consumer/consumer-etl", []byte(`{"nextSnapshot": 3}`), 0o644),
	))
	for name, want := range map[string][]string{
		"options":   {"value", "******"},
		"schemas":   {"options", `{"s3.secret-key":"******"}`},
		"tags":      {"create_time", "2026-01-31T09:05:00.000", "time_retained", "PT25H1M1.5S"},
		"consumers": {"consumer_id", "etl", "next_snapshot_id", "3"},
	} {
		key, got := read(t, table, name)
		for pair := range slices.Chunk(want, 2) {
			if key == keys[name] || !slices.Contains(got[pair[0]], pair[1]) {
				t.Errorf("%s has the key %s, and %s is %q; want a new key and %q", name, key, pair[0], got[pair[0]], pair[1])
			}
		}
	}
}
