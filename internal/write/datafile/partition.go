package datafile

import (
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// SplitByPartition returns the partitions of a batch that has the given columns,
// as BinaryRows in order of appearance, and the positions of the rows of each.
func SplitByPartition(schema *spec.Schema, fields []spec.Field, batch *column.Batch) (partitions [][]byte, members [][]int) {
	keys := make([]*column.Vector, len(schema.PartitionKeys))
	for i, key := range schema.PartitionKeys {
		keys[i] = batch.Columns[position(fields, key)]
	}
	index := map[string]int{}
	for row := range batch.Len {
		partition := column.EncodeRow(keys, row)
		i, seen := index[string(partition)]
		if !seen {
			i = len(partitions)
			index[string(partition)] = i
			partitions, members = append(partitions, partition), append(members, nil)
		}
		members[i] = append(members[i], row)
	}
	return partitions, members
}
