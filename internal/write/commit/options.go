package commit

import (
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// optionRule applies to a table that sets the option to any value but a harmless one.
type optionRule struct {
	key      string
	harmless []string
	reason   string
}

func (r optionRule) applies(schema *spec.Schema) bool {
	value := option(schema, r.key, "")
	return value != "" && !slices.Contains(r.harmless, value)
}

// refusedOptions make a commit of ours wrong, or invisible to some readers.
var refusedOptions = []optionRule{
	{"type", []string{"table", "materialized-table"}, "it is not a table of snapshots"},
	{"chain-table.enabled", []string{"false"}, "its rows are merged across branches"},
	{"scan.fallback-branch", nil, "a new file would hide that branch's rows"},
	{"scan.primary-branch", nil, "that branch's rows would hide a new file"},
	{"commit.callbacks", nil, "paimonfs cannot run Java callbacks"},
	{"metadata.iceberg.storage", []string{"disabled"}, "paimonfs does not write Iceberg metadata"},
	{"data-file.external-paths.strategy", []string{"none"}, "paimonfs does not write to external paths"},
	{"manifest.format", []string{"avro"}, "paimonfs writes only Avro manifests"},
}

// skippedHooks are work that Java does after a commit, and does later for ours.
var skippedHooks = []optionRule{
	{"tag.automatic-creation", []string{"none"}, "they create no automatic tags"},
	{"metastore.partitioned-table", []string{"false"}, "they register partitions with a REST catalog, but not with a Hive metastore"},
}

func option(schema *spec.Schema, key, fallback string) string {
	return strings.ToLower(strings.TrimSpace(schema.Option(key, fallback)))
}

// Check says why nothing can be committed to a table, as a *refusal.Error, or returns nil.
func Check(schema *spec.Schema) error {
	for _, rule := range refusedOptions {
		if rule.applies(schema) {
			return refusal.Errorf(syscall.ENOTSUP, "the table sets %s=%s: %s", rule.key, schema.Options[rule.key], rule.reason)
		}
	}
	_, err := readSettings(schema)
	return err
}

var warned sync.Map // by table location and option

func warnOfSkippedHooks(table catalog.TableInfo, schema *spec.Schema) {
	for _, rule := range skippedHooks {
		if !rule.applies(schema) {
			continue
		}
		if _, again := warned.LoadOrStore([2]string{table.Location, rule.key}, true); !again {
			slog.Warn("commits by paimonfs do less than Java for a table option: "+rule.reason, "table", table.ID.String(), "option", rule.key)
		}
	}
}

// settings are the table options that shape a commit.
type settings struct {
	manifestSize       int64
	manifestMergeCount int
}

func readSettings(schema *spec.Schema) (s settings, err error) {
	if s.manifestSize, err = SizeOption(schema, "manifest.target-file-size", manifest.TargetSize); err != nil {
		return s, err
	}
	const countKey = "manifest.merge-min-count"
	if s.manifestMergeCount, err = strconv.Atoi(option(schema, countKey, strconv.Itoa(manifest.MergeCount))); err != nil {
		return s, refusal.Errorf(syscall.EINVAL, "the table's option %s=%s is not a number", countKey, schema.Options[countKey])
	}
	return s, nil
}

// unitShifts are the units of Paimon's MemorySize.
var unitShifts = map[string]int{
	"": 0, "b": 0, "bytes": 0,
	"k": 10, "kb": 10, "kibibytes": 10,
	"m": 20, "mb": 20, "mebibytes": 20,
	"g": 30, "gb": 30, "gibibytes": 30,
	"t": 40, "tb": 40, "tebibytes": 40,
}

// SizeOption reads a table option that is a number of bytes.
func SizeOption(schema *spec.Schema, key string, fallback int64) (int64, error) {
	text := option(schema, key, "")
	if text == "" {
		return fallback, nil
	}
	unit := strings.TrimLeft(text, "0123456789")
	size, err := strconv.ParseInt(text[:len(text)-len(unit)], 10, 64)
	shift, known := unitShifts[strings.TrimSpace(unit)]
	if err != nil || !known || size > math.MaxInt64>>shift {
		return 0, refusal.Errorf(syscall.EINVAL, "the table's option %s=%s is not a size, such as 256 mb", key, schema.Options[key])
	}
	return max(size<<shift, 1), nil
}

func tracksRows(schema *spec.Schema) bool { return schema.Enabled("row-tracking.enabled") }
