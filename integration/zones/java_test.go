//go:build interop

package zones

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

const instant = "TIMESTAMP(3) WITH LOCAL TIME ZONE"

// clocks include, for New York, times that its clocks skip and repeat, read as wall clocks and as UTC.
var clocks = []string{
	"2024-01-31T02:00:00.120", "1988-07-01T01:00:00.000", "2024-03-10T02:30:00.000", "2024-03-10T07:00:00.000", "2024-11-03T01:30:00.000",
	"2024-11-03T05:30:00.000", "2024-11-03T06:30:00.000", "1969-12-31T20:00:00.500", "1850-01-01T00:00:00.000", "2100-07-01T00:00:00.000",
}

// world is a warehouse, and the zone of the JVMs that use it.
type world struct {
	t               *testing.T
	warehouse, zone string
}

func inEachZone(t *testing.T, test func(*testing.T, world)) {
	for _, zone := range []string{"Asia/Shanghai", "America/New_York"} {
		t.Run(zone, func(t *testing.T) {
			harness.Setup(t)
			t.Setenv("_JAVA_OPTIONS", "-Duser.timezone="+zone) // it overrides the command line
			test(t, world{t, t.TempDir(), zone})
		})
	}
}

func (w world) java(steps ...harness.Step) [][]harness.Row {
	return harness.Do(w.t, harness.JavaPaimon, harness.Local(w.warehouse), steps...)
}

func (w world) run(command string, args ...string) string {
	return mounttest.MustRun(w.t, slices.Concat([]string{command, "-w", w.warehouse, "--writer-zone", w.zone}, args)...)
}

func (w world) rows(path string) (rows []harness.Row) {
	decoder := json.NewDecoder(strings.NewReader(w.run("cat", path)))
	for decoder.UseNumber(); decoder.More(); {
		var row harness.Row
		must.OK(decoder.Decode(&row))
		rows = append(rows, row)
	}
	return rows
}

func sameRows(t *testing.T, what string, got, want []harness.Row) {
	t.Helper()
	lines := func(rows []harness.Row) (out []string) {
		for _, row := range rows {
			out = append(out, string(must.Get(json.Marshal(row))))
		}
		return slices.Sorted(slices.Values(out))
	}
	if len(want) == 0 || !slices.Equal(lines(got), lines(want)) {
		t.Errorf("%s:\n got %s\nwant %s", what, strings.Join(lines(got), "\n     "), strings.Join(lines(want), "\n     "))
	}
}

func create(table string, schema *spec.Schema, options ...string) harness.Step {
	schema.Options = map[string]string{}
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		schema.Options[key] = value
	}
	return harness.Step{Op: harness.Create, Table: "db." + table, Schema: schema}
}

func TestRowsAreThoseOfAJVMInTheZone(t *testing.T) {
	inEachZone(t, func(t *testing.T, w world) {
		var rows []harness.Row
		for _, clock := range clocks {
			rows = append(rows, harness.Row{"l": clock + "Z", "t": clock, "list": []string{clock + "Z"}})
		}
		var steps []harness.Step
		for table, options := range map[string][]string{
			"orc": {"file.format=orc"}, "exact_orc": {"file.format=orc", "orc.timestamp-ltz.legacy.type=false"},
			"parquet": nil, "avro": {"file.format=avro"}, "keyed": {"file.format=orc", "bucket=1"},
			"partitioned": nil, "partitioned_by_clock": {"partition.legacy-name=false"},
		} {
			schema := sample.Schema("l "+instant, "t TIMESTAMP(3)", "list STRING")
			schema.Fields[2].Type = &spec.DataType{Kind: spec.Array, Element: schema.Fields[0].Type}
			if strings.HasPrefix(table, "partitioned") {
				schema.PartitionKeys = []string{"l"}
			} else if table == "keyed" {
				schema.PrimaryKeys = []string{"l"}
			}
			steps = append(steps, create(table, schema, options...),
				harness.Step{Op: harness.Append, Table: "db." + table, Rows: rows}, harness.Step{Op: harness.Scan, Table: "db." + table})
		}
		for i, want := range w.java(steps...) {
			if steps[i].Op == harness.Scan {
				sameRows(t, steps[i].Table, w.rows("db/"+steps[i].Table[len("db."):]+"/data.jsonl"), want)
			}
		}
		sameRows(t, "a filter", w.rows("db/orc/where/l = '"+clocks[0]+"Z'/data.jsonl"), rows[:1])
		for _, row := range rows {
			dir := "l=" + strings.ReplaceAll(row["l"].(string), ":", "%3A")
			sameRows(t, dir, w.rows("db/partitioned_by_clock/partitions/"+dir+"/data.jsonl"), []harness.Row{row})
		}

		cache := t.TempDir()
		atUTC := mounttest.Start(t, "--cache-dir", cache, w.warehouse)
		shifted := atUTC.Read("db/orc/data.jsonl")
		atUTC.Unmount()
		got := mounttest.Start(t, "--cache-dir", cache, "--writer-zone", w.zone, w.warehouse).Read("db/orc/data.jsonl")
		if got == shifted || got != w.run("cat", "db/orc/data.jsonl") {
			t.Errorf("after a mount at UTC has filled the cache, the rows are\n%s", got)
		}
	})
}

func TestCastsAreThoseOfAJVMInTheZone(t *testing.T) {
	inEachZone(t, func(t *testing.T, w world) {
		var before, after []string
		rows := make([]harness.Row, len(clocks))
		for i := range rows {
			rows[i] = harness.Row{}
		}
		alter := func(from, to string, valueOf func(clock string) any) {
			name := fmt.Sprint("c", len(before))
			before, after = append(before, name+" "+from), append(after, name+" "+to)
			for i, clock := range clocks {
				rows[i][name] = valueOf(clock)
			}
		}
		for other, valueOf := range map[string]func(string) any{
			"TIMESTAMP(3)": func(clock string) any { return clock },
			"STRING":       func(clock string) any { return clock },
			"DATE":         func(clock string) any { return clock[:10] },
			"TIME(3)":      func(clock string) any { return clock[11:] },
			"BIGINT":       func(clock string) any { return must.Get(time.Parse(time.RFC3339, clock+"Z")).Unix() },
		} {
			alter(other, instant, valueOf)
			alter(instant, other, func(clock string) any { return clock + "Z" })
		}
		w.java(create("t", sample.Schema(before...)), harness.Step{Op: harness.Append, Table: "db.t", Rows: rows})
		altered := create("t", sample.Schema(after...)).Schema
		altered.ID, altered.Version = 1, 3
		must.Succeed(t, os.WriteFile(filepath.Join(w.warehouse, "db.db/t/schema/schema-1"), must.Get(json.Marshal(altered)), 0o644))
		sameRows(t, fmt.Sprint(before, " to ", after), w.rows("db/t/data.jsonl"), w.java(harness.Step{Op: harness.Scan, Table: "db.t"})[0])
	})
}

// during checks that a column of the first row of a file is a time between start and now.
func (w world) during(start time.Time, path, column string) {
	w.t.Helper()
	text := fmt.Sprint(w.rows(path)[0][column])
	if at, err := time.Parse(time.RFC3339, strings.TrimSuffix(text, "Z")+"Z"); err != nil || at.Before(start) || at.After(time.Now()) {
		w.t.Errorf("%s has the %s %s, but that was soon after %s", path, column, text, start.UTC())
	}
}

func TestTimesOfFilesAreInUTC(t *testing.T) {
	inEachZone(t, func(_ *testing.T, w world) {
		start := time.Now()
		w.java(create("t", sample.Schema("id INT")), harness.Step{Op: harness.Append, Table: "db.t", Rows: []harness.Row{{"id": 1}}})
		w.during(start, "db/t/system/files.jsonl", "creation_time")
		w.during(start, "db/t/system/partitions.jsonl", "last_update_time")
	})
}

// blobTable has Java make a table of files that is partitioned by an instant, and returns a file to put there.
func (w world) blobTable(more ...spec.Field) string {
	schema := sample.Schema("l "+instant, "key STRING", "data BLOB")
	schema.Fields, schema.PartitionKeys = append(schema.Fields, more...), []string{"l"}
	schema.HighestFieldID += len(more)
	w.java(create("t", schema, "partition.legacy-name=false", "row-tracking.enabled=true", "data-evolution.enabled=true"))
	source := filepath.Join(w.t.TempDir(), "a.txt")
	must.OK(os.WriteFile(source, []byte("hello"), 0o644))
	return source
}

func TestAJVMInTheZoneFindsThePartitionsThatWeWrite(t *testing.T) {
	inEachZone(t, func(t *testing.T, w world) {
		source := w.blobTable()
		var want []harness.Row
		for _, clock := range clocks[5:7] {
			w.run("put", source, "db/t/blobs/l="+strings.ReplaceAll(clock, ":", "%3A")+"Z/")
			want = append(want, harness.Row{"l": clock + "Z", "key": "a.txt"})
		}
		got := w.java(harness.Step{Op: harness.Scan, Table: "db.t"})[0]
		for _, row := range got {
			delete(row, "data")
		}
		sameRows(t, "Java's rows", got, want)
	})
}

func TestWhatWeWriteIsWhatAJVMInTheZoneWould(t *testing.T) {
	inEachZone(t, func(t *testing.T, w world) {
		start, noon := time.Now(), "2024-07-01 12:00:00.000"
		due := sample.Schema("due " + instant).Fields[0]
		due.ID, due.DefaultValue = 3, new("'"+noon+"'")
		w.run("put", w.blobTable(due), "db/t/blobs/l="+strings.ReplaceAll(noon, ":", "%3A")+"/")
		want := must.Get(time.ParseInLocation(time.DateTime, noon, must.Get(time.LoadLocation(w.zone)))).UTC().Format("2006-01-02T15:04:05.000Z")
		sameRows(t, "a partition in Java's spelling, and a default value", w.rows("db/t/select/l,due/data.jsonl"), []harness.Row{{"l": want, "due": want}})
		w.during(start, "db/t/system/files.jsonl", "creation_time")
	})
}
