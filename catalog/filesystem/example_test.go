package filesystem_test

import (
	"context"
	"fmt"
	"log"

	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/storage/local"
)

func ExampleReadMetadata() {
	table, err := filesystem.ReadMetadata(context.Background(), local.New(), "testdata/orders")
	if err != nil {
		log.Fatal(err)
	}
	for _, field := range table.Schema().Fields {
		fmt.Println("column", field.Name, field.Type)
	}
	fmt.Println("format", table.Options()["file.format"])
	for _, snapshot := range table.Snapshots() {
		fmt.Println("snapshot", snapshot.ID, snapshot.CommitKind)
	}
	fmt.Println("latest", table.LatestSnapshot().ID)
	// Output:
	// column id BIGINT NOT NULL
	// column amount DECIMAL(10, 2)
	// format parquet
	// snapshot 9 APPEND
	// snapshot 10 COMPACT
	// latest 10
}
