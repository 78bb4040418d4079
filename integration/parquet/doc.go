// Package parquet has DuckDB, pyarrow, polars, pandas and parquet-mr read a mount's
// data.parquet and parts/parquet/, and compares their rows with data.jsonl.
package parquet
