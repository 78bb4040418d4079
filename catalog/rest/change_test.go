package rest_test

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
)

func TestChangesGoThroughTheServerOrFail(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t")
	must.Succeed(t, table.Publish(ctx, catalogtest.Next(nil)))
	tagger, brancher := table.(catalog.Tagger), table.(catalog.Brancher)
	for _, step := range []struct {
		route  resttest.Route
		change func() error
	}{
		{resttest.AlterTable, func() error { return table.(catalog.Alterer).Alter(ctx, catalogtest.Change("n INT", "")) }},
		{resttest.CreateTag, func() error { return tagger.CreateTag(ctx, "v1", 1, 0) }},
		{resttest.CreateBranch, func() error { return brancher.CreateBranch(ctx, "b", "v1") }},
		{resttest.DeleteBranch, func() error { return brancher.DeleteBranch(ctx, "b") }},
		{resttest.DeleteTag, func() error { return tagger.DeleteTag(ctx, "v1") }},
	} {
		w.server.Fail(step.route, 1, 403)
		is(t, step.change(), catalog.ErrDenied)
		w.server.Lack(step.route)
		if refused, ok := errors.AsType[*refusal.Error](step.change()); !ok || refused.Errno != syscall.ENOTSUP {
			t.Errorf("%s with no route: got %v", step.route, refused)
		}
		w.server.Heal()
		must.Succeed(t, step.change()) // so neither failure made the change in storage
		same(t, w.server.Count(step.route), 3)
	}
}

func TestFunctions(t *testing.T) {
	for _, lacking := range [][]resttest.Route{nil, {resttest.ListFunctionDetails}} {
		w, ctx := newWorld(t, resttest.Config{}), t.Context()
		w.server.Lack(lacking...)
		w.server.Behave(resttest.Behavior{PageSize: 2})
		for _, name := range []string{"c", "a", "b"} {
			w.server.AddFunction("db", name, "x + "+name)
		}
		same(t, must.Get(w.Functions(ctx, "db")), []string{"a", "b", "c"})
		for _, name := range []string{"a", "b", "c", "a"} {
			function := must.Get(w.Function(ctx, named(name)))
			same(t, []bool{strings.Contains(string(function.JSON), "x + "+name), function.ModTime.IsZero()}, []bool{true, false})
		}
		same(t, w.server.Count(resttest.GetFunction), 3*len(lacking))
		is(t, errOf(w.Function(ctx, named("d"))), catalog.ErrNotFound)
		is(t, errOf(w.Functions(ctx, "other")), catalog.ErrNotFound)

		w.expire()
		w.server.Fail(resttest.ListFunctions, 1, 500)
		isFailure(t, "functions", errOf(w.Function(ctx, named("a"))))
		w.server.Lack(resttest.ListFunctions)
		same(t, len(must.Get(w.Functions(ctx, "db"))), 0)
	}
}

func TestEveryListingAsksForLargePages(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t")
	for i := range 150 {
		w.server.AddView("db", fmt.Sprint("v", i), "SELECT 1")
	}
	w.server.AddFunction("db", "f", "x")
	must.Get(w.Databases(ctx))
	must.Get(w.Tables(ctx, "db"))
	must.Get(w.Views(ctx, "db"))
	must.Get(w.Function(ctx, named("f")))
	for _, kind := range []catalog.DocumentKind{catalog.SnapshotDocument, catalog.TagDocument, catalog.ConsumerDocument} {
		must.Get(table.Documents(ctx, kind))
	}
	for _, route := range []resttest.Route{
		resttest.ListDatabases, resttest.ListTables, resttest.ListViews, resttest.ListFunctions, resttest.ListFunctionDetails,
		resttest.ListSnapshots, resttest.ListTags, resttest.ListConsumers,
	} {
		if requests := w.server.Requests(route); len(requests) != 1 || !strings.HasSuffix(requests[0].Target, "?maxResults=1000") {
			t.Errorf("%s: %+v", route, requests)
		}
	}

	w.server.Behave(resttest.Behavior{MaxResults: 100})
	for _, requests := range []int{3, 2} {
		must.Succeed(t, w.CreateTable(ctx, named(fmt.Sprint("t", requests)), schemaOf(), false)) // which ends the cached listings
		w.server.Reset()
		same(t, len(must.Get(w.Views(ctx, "db"))), 150)
		same(t, w.server.Count(resttest.ListViews), requests)
	}
}

func TestAFormatTableKeepsItsFormatAndHasNoTags(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t", "type", "format-table", "file.format", "csv")
	is(t, table.(catalog.Alterer).Alter(ctx, catalogtest.Change("", "file.format=json")), catalog.ErrInvalid)
	must.Succeed(t, table.(catalog.Alterer).Alter(ctx, catalogtest.Change("", "csv.field-delimiter=;")))
	schema, _, err := table.LatestSchema(ctx)
	must.Succeed(t, err)
	same(t, schema.Options["csv.field-delimiter"], ";")
	is(t, table.(catalog.Tagger).CreateTag(ctx, "v1", 1, 0), errors.ErrUnsupported)
	is(t, table.(catalog.Brancher).CreateBranch(ctx, "b", ""), errors.ErrUnsupported)
}
