//go:build interop

package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/spec"
)

// askJava returns RestPeer's answer to each question.
func askJava[T any](t *testing.T, mode string, questions []harness.Row) []T {
	t.Helper()
	var in bytes.Buffer
	for _, question := range questions {
		must.Succeed(t, json.NewEncoder(&in).Encode(question))
	}
	cmd := harness.JavaCommand(t, "RestPeer", mode)
	cmd.Stdin = &in
	answers, decoder := make([]T, len(questions)), json.NewDecoder(bytes.NewReader(harness.Output(t, cmd)))
	for i := range answers {
		must.Succeed(t, decoder.Decode(&answers[i]))
	}
	return answers
}

// Java must parse each predicate, and pass just the partitions that we would.
func TestJavaEvaluatesOurPredicates(t *testing.T) {
	t.Parallel()
	const null = "__DEFAULT_PARTITION__"
	keys := parseSchema(t, `{"id": 0, "fields": [
		{"id": 0, "name": "s", "type": "STRING"}, {"id": 1, "name": "c", "type": "VARCHAR(3)"}, {"id": 2, "name": "b", "type": "BOOLEAN"},
		{"id": 3, "name": "t", "type": "TINYINT"}, {"id": 4, "name": "h", "type": "SMALLINT"}, {"id": 5, "name": "i", "type": "INT"},
		{"id": 6, "name": "l", "type": "BIGINT"}, {"id": 7, "name": "f", "type": "FLOAT"}, {"id": 8, "name": "d", "type": "DOUBLE"},
		{"id": 9, "name": "day", "type": "DATE"}]}`).Fields
	values := [][]string{
		{"a<b", "x", "true", "-128", "1", "1", "9007199254740993", "1.1", "0.1", "2026-01-31"},
		{"é\"😀", "xyz", "false", "5", "300", "2", "9007199254740992", "-2.5", "1.0E21", "2026-02-01"},
		{"\uff21b", "y", "true", "127", "-7", "3", "-1", "3.0", "NaN", "1969-12-31"},
		slices.Repeat([]string{null}, len(keys)),
	}
	specs, batch := make([]map[string]string, len(values)), &column.Batch{Len: len(values)}
	for i := range specs {
		specs[i] = map[string]string{}
	}
	for k, key := range keys {
		v := column.New(key.Type, 0)
		for i, row := range values {
			if specs[i][key.Name] = row[k]; row[k] == null {
				v.AppendNull()
			} else {
				must.Succeed(t, column.ParseText(v, row[k]))
			}
		}
		batch.Columns = append(batch.Columns, v)
	}

	var questions []harness.Row
	var want [][]int
	add := func(p *spec.Predicate, passing []int) {
		text, err := json.Marshal(p)
		must.Succeed(t, err)
		questions = append(questions, harness.Row{"filter": string(text), "keys": &spec.DataType{Kind: spec.Row, Fields: keys}, "specs": specs})
		want = append(want, passing)
	}
	for _, text := range []string{
		"s = 'a<b'", `s in ('é"😀', 'none')`, "s like 'a%'", "s like '%b'", "s like '%😀%'", "c = 'xyz'", "c in ('longer', 'y')", "s is null",
		"s < '😀' or s is null", "s <> 'a<b' or s is null", "b", "not b", "t <= -128", "t > 5.5", "h >= 300", "i <> 2", "i not in (1, 3)",
		"i between 2 and 3", "i not between 2 and 2", "l = 9007199254740993", "l < 0", "f = 1.1", "f >= 3", "d = 0.1", "d > 1e20",
		"day is not null", "i = null", "i = 1 or (h = 300 and not b) or t = 127",
	} {
		condition, err := filter.Parse(text, keys)
		must.Succeed(t, err)
		_, predicate := condition.Pushdown(keys)
		add(predicate, condition.Select(keys, batch))
	}
	// The functions that Pushdown has no use for.
	add(&spec.Predicate{Function: spec.Between, Index: 5, Name: "i", Type: keys[5].Type, Literals: []any{int64(2), int64(3)}}, []int{1, 2})
	add(&spec.Predicate{Function: spec.NotBetween, Index: 5, Name: "i", Type: keys[5].Type, Literals: []any{int64(2), int64(3)}}, []int{0})
	add(&spec.Predicate{Function: spec.Like, Name: "s", Type: keys[0].Type, Literals: []any{"%a%b%"}}, []int{0})
	add(&spec.Predicate{Function: spec.AlwaysTrue}, []int{0, 1, 2, 3})

	for i, got := range askJava[[]int](t, "select", questions) {
		if !slices.Equal(got, want[i]) {
			t.Errorf("Java passes %v, want %v, for %s", got, want[i], questions[i]["filter"])
		}
	}
}

// Java's signers must come to the headers that we sent, for names that need encoding.
func TestJavaAgreesWithOurSignatures(t *testing.T) {
	t.Parallel()
	var questions []harness.Row
	for _, algorithm := range []string{"default", "openapi"} {
		for _, securityToken := range []string{"", "sts/token+="} {
			server := resttest.New(t, resttest.Config{Authenticate: func(*http.Request) bool { return true }})
			server.Behave(resttest.Behavior{SparsePages: true})
			options := map[string]string{
				"uri": server.URL, "warehouse": resttest.Warehouse, "token.provider": "dlf", "dlf.signing-algorithm": algorithm,
				"dlf.region": "cn-hangzhou", "dlf.access-key-id": "id", "dlf.access-key-secret": "secret",
			}
			if securityToken != "" {
				options["dlf.security-token"] = securityToken
			}
			client, id := connect(t, options, localStores), catalog.Identifier{Database: "db", Object: "é +*~%"}
			schema := catalogtest.Schema("dt", "hr", "v")
			schema.PartitionKeys, schema.Options = []string{"dt", "hr"}, map[string]string{"metastore.partitioned-table": "true"}
			must.Succeed(t, client.CreateDatabase(t.Context(), id.Database, false))
			must.Succeed(t, client.CreateTable(t.Context(), id, schema, false))
			_, err := open(t, client, id.Object).Partitions(t.Context(), []string{"a b&é"}, nil)
			must.Succeed(t, err)
			must.Succeed(t, client.DropTable(t.Context(), id, false))
			for _, request := range server.Requests() {
				questions = append(questions, describeRequest(t, options, request))
			}
		}
	}
	for i, java := range askJava[map[string]string](t, "sign", questions) {
		for name, want := range java {
			if got := questions[i]["headers"].(map[string]string)[strings.ToLower(name)]; got != want {
				t.Errorf("%s is %q, but Java has %q, for %v", name, got, want, questions[i])
			}
		}
		if java["Authorization"] == "" {
			t.Errorf("Java did not sign %v", questions[i])
		}
	}
}

// describeRequest decodes a request, so that Java encodes it in its own way.
func describeRequest(t *testing.T, options map[string]string, r resttest.Request) harness.Row {
	path, rawQuery, _ := strings.Cut(r.Target, "?")
	segments := strings.Split(path, "/")[1:]
	for i, segment := range segments {
		var err error
		segments[i], err = url.QueryUnescape(segment)
		must.Succeed(t, err)
	}
	values, err := url.ParseQuery(rawQuery)
	must.Succeed(t, err)
	query, headers := map[string]string{}, map[string]string{"host": strings.TrimPrefix(options["uri"], "http://")}
	for key := range values {
		query[key] = values.Get(key)
	}
	for name := range r.Header {
		headers[strings.ToLower(name)] = r.Header.Get(name)
	}
	method, _, _ := strings.Cut(fmt.Sprint(r.Route), " ")
	return harness.Row{"options": options, "method": method, "path": segments, "query": query, "headers": headers, "body": string(r.Body)}
}
