package read

import (
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// ParquetOrigins says where a Parquet file has each of the first n outputs of its
// mapping. It returns nil for another format, or if a column is computed as it is read.
func ParquetOrigins(s *plan.Source, n int) ([]parquet.Origin, error) {
	if s.Mapping.Options.FormatOf(s.Entry.File.Name) != "parquet" {
		return nil, nil
	}
	constants, err := constantsOf(s.Mapping, s.Entry.Partition)
	if err != nil {
		return nil, err
	}
	origins := make([]parquet.Origin, n)
	for i, out := range s.Mapping.Outputs[:n] {
		if layout.IsSystemField(out.Field) {
			return nil, nil
		}
		if origins[i].Constant = constants[i]; out.Stored >= 0 {
			origins[i].Stored = &s.Mapping.Stored[out.Stored]
		}
	}
	return origins, nil
}
