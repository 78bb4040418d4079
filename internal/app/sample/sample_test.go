package sample_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image/png"
	"io"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestWrite(t *testing.T) {
	ctx, c := t.Context(), catalogtest.Local(t, t.TempDir())
	if err := sample.Write(ctx, c); err != nil {
		t.Fatal(err)
	}

	orders := must.Get(c.Table(ctx, sample.Orders))
	if rows, tags := committest.Read(t, orders), must.Get(orders.Documents(ctx, catalog.TagDocument)); len(rows) != 3*sample.OrdersPerDay || len(tags) != 1 {
		t.Errorf("%s has %d rows and the tags %v", sample.Orders, len(rows), tags)
	}

	var cities []string
	for _, row := range committest.Read(t, must.Get(c.Table(ctx, sample.Customers))) {
		cities = append(cities, string(row["city"].(json.RawMessage)))
	}
	if got, want := fmt.Sprint(cities), `["London" "Berlin" "杭州" "Dublin" "Lagos"]`; got != want {
		t.Errorf("the customers live in %s, want %s", got, want)
	}

	photos := must.Get(blobindex.Open(ctx, committest.View(t, must.Get(c.Table(ctx, sample.Photos))), "data", blobindex.Sources{}))
	stream := must.Get(must.Get(photos.Lookup(ctx, "fractals/julia.png")).File.Stream(ctx))
	defer stream.Close()
	if _, err := png.Decode(bytes.NewReader(must.Get(io.ReadAll(stream)))); err != nil {
		t.Error(err)
	}

	if err := sample.Write(ctx, c); err == nil {
		t.Error("a second Write succeeded")
	}
}

func TestHelpersRefuseWhatTheyWouldWriteWrongly(t *testing.T) {
	ctx, c := t.Context(), catalogtest.Local(t, t.TempDir())
	schema := sample.Schema("id INT NOT NULL")
	plain := must.Get(sample.Create(ctx, c, catalog.Identifier{Database: "db", Object: "plain"}, schema))
	schema.PrimaryKeys, schema.Options["bucket"] = []string{"id"}, "1"
	keyed := must.Get(sample.Create(ctx, c, catalog.Identifier{Database: "db", Object: "keyed"}, schema))
	twice := must.Get(sample.Batch(schema.Fields, []string{"1"}, []string{"1"}))
	for want, err := range map[string]error{
		"same key":                sample.Upsert(ctx, keyed, twice),
		"not a primary-key table": sample.Upsert(ctx, plain, twice),
		"not an append table":     sample.Append(ctx, keyed, twice),
		"no snapshot":             sample.Tag(ctx, plain, "v1"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
