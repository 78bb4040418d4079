package tablemeta

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// CheckOption fails for an option that no table should be given, though Java would store it.
func CheckOption(s *spec.Schema, key options.Key) error {
	value := key.Raw(s)
	if key == "" || strings.ContainsFunc(key.String(), unicode.IsSpace) && !strings.HasPrefix(key.String(), "fields.") {
		return fmt.Errorf("%q is not the name of an option", key.String())
	}
	if err := key.Check(value); err != nil {
		return err
	}
	if key.HidesRows(value) {
		return fmt.Errorf("the option %s is for one query; stored in the table, it would hide rows from every reader", key)
	}
	if _, found := s.Field(value); key == options.NameColumn.Key && !found {
		return fmt.Errorf("the option %s names %q, which is no column", key, value)
	}
	return nil
}

// checkOptionChange fails if an option cannot go from its value in old to that in
// next. written is the schema of the latest snapshot, or nil if there is none.
func checkOptionChange(old, next, written *spec.Schema, key options.Key) error {
	if slices.Contains(options.Fixed, options.Key(strings.ToLower(key.String()))) ||
		options.IsFormatTable(old) && slices.Contains(options.FixedInFormatTable, key) {
		return fmt.Errorf("the option %s is fixed when a table is created", key)
	}
	if err := CheckOption(next, key); err != nil || written == nil {
		return err
	}
	if slices.Contains(options.FixedByData, key) || key == options.ClusteringColumns && options.PKClusteringOverride.IsSet(old) {
		return fmt.Errorf("the option %s cannot change once a table has data; create another table and load the rows into it", key)
	}
	switch key {
	case options.Bucket.Key:
		was, _ := options.Bucket.Of(old)
		if now, _ := options.Bucket.Of(next); was == -1 || now == -1 || was == layout.PostponeBucket || now == layout.PostponeBucket {
			return errors.New("the option bucket cannot change from or to -1 or -2 once a table has data")
		}
	case options.DeletionVectors.Key:
		if options.DeletionVectors.Of(old) != options.DeletionVectors.Of(next) && !options.DeletionVectorsModifiable.Of(old) {
			return fmt.Errorf("a change of %s can repeat or revive rows; compact the table fully, and set %s=true first", key, options.DeletionVectorsModifiable)
		}
	case options.IgnoreDelete.Key, options.IgnoreUpdateBefore.Key:
		if flag := (options.Flag{Key: key}); flag.Of(old) && !flag.Of(next) {
			return fmt.Errorf("the option %s cannot go from true to false once a table has data", key)
		}
	}
	return checkMergeChange(old, next, written, key)
}

// checkMergeChange refuses what Java allows: readers merge with the latest options,
// so rows that are not compacted would change, and those that are would not.
func checkMergeChange(old, next, written *spec.Schema, key options.Key) error {
	if len(old.PrimaryKeys) == 0 {
		return nil
	}
	if options.IgnoreDeleteIn(old).Of(old) != options.IgnoreDeleteIn(next).Of(next) {
		return fmt.Errorf("a change of %s would revive or remove rows that the table has", key)
	}
	if engine := options.MergeEngine.Of(old); engine != options.PartialUpdate && engine != options.Aggregation {
		return nil
	}
	was, now := key.MergedBy(old), key.MergedBy(next)
	_, _, isGroup := options.SequenceGroup(key.String())
	for _, name := range slices.Concat(was, now) {
		if isGroup && slices.Contains(was, name) && slices.Contains(now, name) {
			continue
		}
		f, _ := next.Field(name)
		if f.Name != "" && slices.ContainsFunc(written.Fields, func(w spec.Field) bool { return w.ID == f.ID }) {
			return fmt.Errorf("a change of %s would give the column %q other values in rows that the table has; set it with the column, before rows are written", key, name)
		}
	}
	return nil
}
