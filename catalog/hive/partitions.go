package hive

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/thriftvalue"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/partition"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// AddPartitions does the work of Java's AddPartitionCommitCallback.
func (r *registry) AddPartitions(ctx context.Context, id catalog.Identifier, schema *spec.Schema, partitions []catalog.Partition) error {
	keys := registeredKeys(schema)
	if len(keys) == 0 {
		return nil
	}
	table, err := r.paimonTable(ctx, id)
	if err != nil || len(thriftvalue.Items[record](table, tablePartitionKeys)) == 0 { // a branch's option means nothing to Hive
		return err
	}
	dir := r.entryOf(table).Location
	if data := options.DataDirectory.Raw(schema); data != "" {
		dir = storage.Join(dir, data)
	}
	var added []record
	for _, p := range partitions {
		if p.FileCount >= 0 { // one that loses files is there already
			added = append(added, r.partitionOf(table, dir, keys, p.Spec))
		}
	}
	for batch := range slices.Chunk(added, r.settings.batchSize) {
		const ifNotExists, needResult = true, false
		request := record{1: record{1: id.Database, 2: id.Object, 3: thriftvalue.ListOf(batch...), 4: ifNotExists, 5: needResult}}
		_, err := r.call(ctx, addPartitions, request)
		if errors.Is(err, catalog.ErrExists) { // in spite of ifNotExists, when two writers add one at once
			_, err = r.call(ctx, addPartitions, request)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *registry) partitionOf(table record, location string, keys []string, byKey map[string]string) record {
	values := make([]string, len(keys))
	for i, key := range keys {
		values[i] = byKey[key]
		location = storage.Join(location, partition.Escape(key)+"="+partition.Escape(values[i]))
	}
	descriptor, now := maps.Clone(table.Struct(tableStorage)), int32(time.Now().Unix())
	p := record{
		partitionValues: thriftvalue.ListOf(values...), partitionDatabase: table.Text(tableDatabase), partitionTable: table.Text(tableName),
		partitionCreateTime: now, partitionAccessTime: now, partitionStorage: descriptor, partitionParameters: thriftvalue.Properties(nil),
	}
	r.setLocation(p, partitionParameters, descriptor, storageLocation, location)
	return p
}
