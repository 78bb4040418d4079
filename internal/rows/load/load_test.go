package load

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
)

const people = "id INT, name STRING"

func optionsOf(t testing.TB, format Format, words, columns string) Options {
	t.Helper()
	o := Options{Format: format, Fields: columntest.SQLFields(cmp.Or(columns, people))}
	if words != "" {
		var err error
		if o.Dialect, err = dialect.Parse(words); err != nil {
			t.Fatal(err)
		}
	}
	return o
}

func appendRows(rows []string, batch *column.Batch) []string {
	for i := range batch.Len {
		var cells []string
		for _, v := range batch.Columns {
			cells = append(cells, string(column.AppendJSON(nil, v, i)))
		}
		rows = append(rows, strings.Join(cells, ","))
	}
	return rows
}

// readAll returns the given names, and then each row as its values in JSON.
func readAll(t testing.TB, file []byte, o Options) ([]string, error) {
	r, err := Open(t.Context(), bytes.NewReader(file), int64(len(file)), o)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	rows := []string{strings.Join(r.Given(), ",")}
	for {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		rows = appendRows(rows, batch)
	}
}

// example is a file, and the rows that it gives between spaces, or else "refused: " or "unfinished: " and part of the message.
type example struct{ name, words, columns, file, want string }

func (e example) check(t *testing.T, format Format) {
	t.Helper()
	rows, err := readAll(t, []byte(e.file), optionsOf(t, format, e.words, e.columns))
	outcome, message, _ := strings.Cut(e.want, ": ")
	if outcome != "refused" && outcome != "unfinished" {
		if got := strings.Join(rows, " "); err != nil || got != e.want {
			t.Errorf("%s: got %s, %v; want %s", e.name, got, err, e.want)
		}
		return
	}
	_, isRefusal := errors.AsType[*refusal.Error](err)
	_, isFault := errors.AsType[*Error](err)
	if !isRefusal || !isFault || !strings.Contains(err.Error(), message) || errors.Is(err, ErrUnfinished) != (outcome == "unfinished") {
		t.Errorf("%s: got %q, %v (unfinished: %t); want %s", e.name, rows, err, errors.Is(err, ErrUnfinished), e.want)
	}
}

func TestFormatOf(t *testing.T) {
	for name, want := range map[string]Format{
		"a.csv": CSV, "A.TSV": TSV, "a.b.Jsonl.GZ": JSONLGzip, "a.parquet": Parquet, "a.XLSX": XLSX,
		"a.gz": "", "csv": "", "a.csv.tmp": "", "a.parquet.gz": "", "a.json": "",
	} {
		if got, ok := FormatOf(name); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %t", name, got, ok)
		}
	}
}
