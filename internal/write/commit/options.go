package commit

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// optionRule applies to a table that sets the option to any value but a harmless one.
type optionRule struct {
	key      options.Key
	harmless []string
	reason   string
}

func (r optionRule) applies(schema *spec.Schema) bool {
	value := strings.ToLower(r.key.Trimmed(schema))
	return value != "" && !slices.Contains(r.harmless, value)
}

// refusedOptions make a commit of ours wrong, or invisible to some readers.
var refusedOptions = []optionRule{
	{options.ChainTable.Key, []string{"false"}, "its rows are merged across branches"},
	{options.FallbackBranch, nil, "a new file would hide that branch's rows"},
	{options.PrimaryBranch, nil, "that branch's rows would hide a new file"},
	{"commit.callbacks", nil, "paimonfs cannot run Java callbacks"},
	{"metadata.iceberg.storage", []string{"disabled"}, "paimonfs does not write Iceberg metadata"},
	{"data-file.external-paths.strategy", []string{"none"}, "paimonfs does not write to external paths"},
	{"manifest.format", []string{"avro"}, "paimonfs writes only Avro manifests"},
}

const noFileIndexes = "their files have no file index until they are compacted"

// skippedHooks are work that Java does after a commit, and does later for ours.
var skippedHooks = []optionRule{
	{"tag.automatic-creation", []string{"none"}, "they create no automatic tags"},
	{options.MetastorePartitioned.Key, []string{"false"}, "they register partitions only when they go through the catalog (metastore=hive or rest)"},
	{"metastore.tag-to-partition.preview", []string{"none"}, "they add no preview partitions to a metastore"},
	{"partition.mark-done-action", nil, "they mark no partition as done"},
	{"visibility-callback.enabled", []string{"false"}, "they do not wait for compaction to make their rows visible"},
	{"partition.expiration-time", nil, "they expire no partition, and Java's next commit drops rows that they put in an expired one"},
	{"file-index.bloom-filter.columns", nil, noFileIndexes},
	{"file-index.bitmap.columns", nil, noFileIndexes},
	{"file-index.bsi.columns", nil, noFileIndexes},
	{"file-index.range-bitmap.columns", nil, noFileIndexes},
}

// Check says why nothing can be committed to a table, as a *refusal.Error, or returns nil.
func Check(schema *spec.Schema) error {
	if !options.HasSnapshots(schema) {
		return refuseOption(schema, options.Type.Key, "it is not a table of snapshots")
	}
	for _, rule := range refusedOptions {
		if rule.applies(schema) {
			return refuseOption(schema, rule.key, rule.reason)
		}
	}
	_, err := readSettings(schema)
	return err
}

func refuseOption(schema *spec.Schema, key options.Key, reason string) error {
	return refusal.Errorf(syscall.ENOTSUP, "the table sets %s=%s: %s", key, key.Raw(schema), reason)
}

var warned sync.Map // by table location and option

// registrar is a table whose Publish does what metastore.partitioned-table asks of its catalog.
type registrar interface{ RegistersPartitions() }

func warnOfSkippedHooks(target catalog.Table, schema *spec.Schema) {
	table := target.Info()
	_, registers := target.(registrar)
	for _, rule := range skippedHooks {
		if !rule.applies(schema) || registers && rule.key == options.MetastorePartitioned.Key {
			continue
		}
		if _, again := warned.LoadOrStore([2]string{table.Location, rule.key.String()}, true); !again {
			slog.Warn("commits by paimonfs do less than Java for a table option: "+rule.reason, "table", table.ID.String(), "option", rule.key.String())
		}
	}
}

// settings are the table options that shape a commit.
type settings struct {
	manifestSize       int64
	manifestMergeCount int
}

func readSettings(schema *spec.Schema) (settings, error) {
	size, sizeErr := options.ManifestSize.Of(schema)
	count, countErr := options.ManifestMergeCount.Of(schema)
	if err := cmp.Or(sizeErr, countErr); err != nil {
		return settings{}, refusal.Errorf(syscall.EINVAL, "%w", err)
	}
	return settings{manifestSize: size, manifestMergeCount: int(count)}, nil
}
