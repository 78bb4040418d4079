package harness

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Row is a row by column name, in the form of a line of data.jsonl, with numbers
// read as json.Number. A BLOB is read as its Digest. It is written as a []byte,
// as Row{"uri", "offset", "length"} for a descriptor or, by Java only, as
// Row{"table", "field", "row"} for a view. A column that is left out is NULL.
type Row = map[string]any

// Digest returns the form in which a BLOB of these bytes is read.
func Digest(data []byte) Row {
	return Row{"size": json.Number(strconv.Itoa(len(data))), "sha256": fmt.Sprintf("%x", sha256.Sum256(data))}
}

// Same fails the test unless got and want have the same rows as JSON, in any order.
func Same(t testing.TB, what string, got, want []Row) {
	t.Helper()
	if got, want := sortedLines(t, got), sortedLines(t, want); got != want {
		t.Errorf("%s has rows\n%s\nwant\n%s", what, got, want)
	}
}

func sortedLines(t testing.TB, rows []Row) string {
	t.Helper()
	lines := make([]string, len(rows))
	for i, row := range rows {
		line, err := json.Marshal(row)
		if err != nil {
			t.Fatal(err)
		}
		lines[i] = string(line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
