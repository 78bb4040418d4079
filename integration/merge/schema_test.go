//go:build interop

package merge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func TestJavaGivesTheSameVerdictsOnSchemas(t *testing.T) {
	var schemas []*spec.Schema
	for _, c := range catalogtest.SchemaCases {
		schemas = append(schemas, catalogtest.Describe(c.Columns, c.Options))
	}
	cmd := harness.JavaCommand(t, "SchemaVerdicts", t.TempDir())
	cmd.Stdin = bytes.NewReader(must.Get(json.Marshal(schemas)))
	verdicts := strings.Split(string(harness.Output(t, cmd)), "\n")
	for i, c := range catalogtest.SchemaCases {
		if (verdicts[i] == "") != (c.Refusal == "") {
			t.Errorf("%s with %s: we say %q, and Java %q", c.Columns, c.Options, c.Refusal, verdicts[i])
		}
	}
}

func TestOthersOpenTheTablesWeCreate(t *testing.T) {
	dir := t.TempDir()
	c := catalogtest.Local(t, dir)
	must.Succeed(t, c.CreateDatabase(t.Context(), "d", false))
	var tables []string
	for i, valid := range catalogtest.SchemaCases {
		if id := (catalog.Identifier{Database: "d", Object: fmt.Sprint("t", i)}); valid.Refusal == "" {
			must.Succeed(t, c.CreateTable(t.Context(), id, catalogtest.Describe(valid.Columns, valid.Options), false))
			tables = append(tables, id.String())
		}
	}
	harness.Read(t, harness.JavaPaimon, harness.Local(dir), tables...)
	harness.Read(t, harness.PyPaimon, harness.Local(dir), tables[:2]...) // it lacks features of the others
}
