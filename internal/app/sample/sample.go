// Package sample writes the demo warehouse. The functions that it does so with
// also give tests and benchmarks tables of any size, without Java.
package sample

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

// The demo's tables.
var (
	// Orders is an append table, partitioned by dt. Each of its three snapshots adds
	// a day of OrdersPerDay rows, and the second is tagged v1.
	Orders = catalog.Identifier{Database: "shop", Object: "orders"}
	// Customers has a primary key. Its snapshots insert six rows, update two and delete one.
	Customers = catalog.Identifier{Database: "shop", Object: "customers"}
	// Photos is a file table of four pictures, two of them in a directory.
	Photos = catalog.Identifier{Database: "media", Object: "photos"}
)

// OrdersPerDay is the number of rows in each partition of Orders.
const OrdersPerDay = 40

// Write makes the demo's tables, which must not exist yet.
func Write(ctx context.Context, c catalog.Catalog) error {
	for _, write := range []func(context.Context, catalog.Catalog) error{writeOrders, writeCustomers, writePhotos} {
		if err := write(ctx, c); err != nil {
			return fmt.Errorf("write the sample warehouse: %w", err)
		}
	}
	return nil
}

func writeOrders(ctx context.Context, c catalog.Catalog) error {
	schema := Schema("id BIGINT NOT NULL", "customer_id INT", "item STRING", "amount DECIMAL(10, 2)", "region STRING", "ordered_at TIMESTAMP(3)", "dt STRING")
	schema.PartitionKeys, schema.Comment = []string{"dt"}, "Orders, one partition a day"
	table, err := Create(ctx, c, Orders, schema)
	if err != nil {
		return err
	}
	items := []string{"keyboard", "monitor, 27 inch", "desk lamp", "café table", "notebook", "headphones"}
	regions := []string{"eu", "eu", "us", "us", "apac", Null}
	random := rand.New(rand.NewPCG(1, 2))
	for day, dt := range []string{"2026-01-29", "2026-01-30", "2026-01-31"} {
		rows := make([][]string, OrdersPerDay)
		for i := range rows {
			rows[i] = []string{
				strconv.Itoa(day*OrdersPerDay + i + 1),
				strconv.Itoa(1 + random.IntN(5)),
				items[random.IntN(len(items))],
				fmt.Sprintf("%d.%02d", 5+random.IntN(200), random.IntN(100)),
				regions[random.IntN(len(regions))],
				fmt.Sprintf("%sT%02d:%02d:%02d", dt, 8+i/4, i%4*15+random.IntN(15), random.IntN(60)),
				dt,
			}
		}
		batch, err := Batch(schema.Fields, rows...)
		if err == nil {
			err = Append(ctx, table, batch)
		}
		if err == nil && day == 1 {
			err = Tag(ctx, table, "v1")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeCustomers(ctx context.Context, c catalog.Catalog) error {
	schema := Schema("id INT NOT NULL", "name STRING", "city STRING", "since DATE")
	schema.PrimaryKeys, schema.Comment = []string{"id"}, "Customers, merged by id when read"
	options.Bucket.Set(schema, "1")
	table, err := Create(ctx, c, Customers, schema)
	if err != nil {
		return err
	}
	for _, change := range []struct {
		write func(context.Context, catalog.Table, *column.Batch) error
		rows  [][]string
	}{
		{Upsert, [][]string{
			{"1", "Ada", "London", "2021-03-14"},
			{"2", "Björn", "Malmö", "2022-07-01"},
			{"3", "Chen", "杭州", "2023-11-11"},
			{"4", "Dara", Null, "2024-02-29"},
			{"5", "Emeka", "Lagos", "2025-05-20"},
			{"6", "Test account", Null, "2025-12-31"},
		}},
		{Upsert, [][]string{{"4", "Dara", "Dublin", "2024-02-29"}, {"2", "Björn", "Berlin", "2022-07-01"}}},
		{Delete, [][]string{{"6", Null, Null, Null}}},
	} {
		batch, err := Batch(schema.Fields, change.rows...)
		if err == nil {
			err = change.write(ctx, table, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writePhotos(ctx context.Context, c catalog.Catalog) error {
	table, err := Create(ctx, c, Photos, rowedit.FileTableSchema(false))
	if err != nil {
		return err
	}
	files := make([]File, len(pictures))
	for i, picture := range pictures {
		files[i].Name = picture.name
		if files[i].Data, err = draw(picture.shade); err != nil {
			return err
		}
	}
	return AppendFiles(ctx, table, files...)
}
