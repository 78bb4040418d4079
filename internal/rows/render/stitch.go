package render

import "context"

// addParquet adds a Parquet file of the set's rows.
func (a *assembly) addParquet(ctx context.Context) error { return a.addWhole(ctx) }
