package tablemeta_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestNewSchemaVerdicts(t *testing.T) {
	for _, c := range catalogtest.SchemaCases {
		_, err := tablemeta.NewSchema(catalogtest.Describe(c.Columns, c.Options), nil)
		if (err == nil) != (c.Refusal == "") || err != nil && (!errors.Is(err, catalog.ErrInvalid) || !strings.Contains(err.Error(), c.Refusal)) {
			t.Errorf("%s with %s: got %v, want %q", c.Columns, c.Options, err, c.Refusal)
		}
	}
}

func TestNewSchemaNumbersFields(t *testing.T) {
	given := catalogtest.Describe("k INT; r ROW(x INT, y INT); z INT", "primary-key=k")
	for _, f := range []*int{&given.Fields[1].ID, &given.Fields[2].ID, &given.Fields[1].Type.Fields[0].ID, &given.Fields[1].Type.Fields[1].ID} {
		*f = 0
	}
	s := must.Get(tablemeta.NewSchema(given, nil))
	if s.HighestFieldID != 4 || s.Fields[1].Type.Fields[1].ID != 4 || !s.Fields[0].Type.NotNull || len(s.Options) != 0 || s.PartitionKeys == nil {
		t.Errorf("got %+v", s)
	}
	given.Fields[2].ID = 1
	if _, err := tablemeta.NewSchema(given, nil); !errors.Is(err, catalog.ErrInvalid) {
		t.Errorf("repeated ids: got %v", err)
	}
}
