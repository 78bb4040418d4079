//go:build interop

package integration

import (
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// recipe returns the blocks of one language under a heading of docs/recipes.md, for a mount.
func recipe(t *testing.T, m *mounttest.Mount, heading, language string) string {
	_, section, _ := strings.Cut(readDoc(t, "docs/recipes.md"), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	return strings.ReplaceAll(blocksIn(t, "the recipe "+heading, section, language), "/mnt/lake", m.Dir)
}

// addOrder commits one row to the last partition of the sample's orders.
func addOrder(t *testing.T, warehouse, id, item string) {
	table := must.Get(catalogtest.Local(t, warehouse).Table(t.Context(), sample.Orders))
	schema, _, err := table.LatestSchema(t.Context())
	must.Succeed(t, err)
	row := []string{id, "1", item, "1.50", "eu", "2026-01-31T23:00:00.250", "2026-01-31"}
	must.Succeed(t, sample.Append(t.Context(), table, must.Get(sample.Batch(schema.Fields, row))))
}

func TestThePostgreSQLRecipe(t *testing.T) {
	t.Parallel()
	warehouse := sampleWarehouse(t)
	addOrder(t, warehouse, "1001", "a\tb\r\n\\.\n\\N \"é\"")
	addOrder(t, warehouse, "1002", "")
	m, exports := mounttest.Start(t, warehouse), harness.PostgreSQL(t)
	m.Shell(exports + "exec 2>&1\n" + strings.Repeat(recipe(t, m, "PostgreSQL", "bash"), 2))
	// In CSV, so that what the server holds is not only what the same escapes give back.
	got := m.Shell(exports + `psql -X -c "copy (select id, item, total, region, to_char(ordered_at, 'YYYY-MM-DD\"T\"HH24:MI:SS.MS') from orders order by id) to stdout csv"`)
	equal(t, "the rows in PostgreSQL", got, m.Read("shop/orders/select/id,item,amount,region,ordered_at/as/noheader/data.csv"))
}

func TestTheSambaRecipe(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, "--allow-other", "--list-data", "csv", sampleWarehouse(t))
	port := harness.Samba(t, recipe(t, m, "Samba", "ini"))
	got := m.Shell("OUT=$WORK HOST=127.0.0.1 PORT=" + port + "; {\n" + recipe(t, m, "Samba", "bash") + "} >&$WORK/said || cat $WORK/said; cat $OUT/eu.csv")
	equal(t, "the copy", got, m.Read("shop/orders/where/region eq 'eu'/as/semicolon,bom/data.csv"))
	contains(t, "the copy", got, "\uFEFFid;customer_id;", ";eu;")
	equal(t, "sys/errors", m.Read("sys/errors"), "")
}

func TestTheNginxRecipe(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, "--allow-other", sampleWarehouse(t))
	variables := "export no_proxy=127.0.0.1; OUT=$WORK HOST=127.0.0.1 PORT=" + harness.Nginx(t, recipe(t, m, "nginx", "nginx")) + "\n"
	got := m.Shell(variables + recipe(t, m, "nginx", "bash") + "cat $OUT/eu.csv")
	equal(t, "the download", got, m.Read("shop/orders/where/region eq 'eu'/data.csv"))
	contains(t, "the download", got, ",eu,")

	curl := func(arguments string) string { return m.Shell(variables + "curl -sS http://$HOST:$PORT/" + arguments) }
	const pinned = "shop/orders/at/snapshot/2/data.jsonl"
	equal(t, "a range of a file that is not rendered yet", curl(pinned+" -r 100-199"), m.Read(pinned)[100:200])
	contains(t, "a listing", curl("shop/orders/partitions/"), "dt=2026-01-31/")
	contains(t, "the top", curl("shop/../sys/errors --path-as-is -I"), " 404 ")
}

func TestTheMirrorRecipe(t *testing.T) {
	t.Parallel()
	warehouse := sampleWarehouse(t)
	m := mounttest.Start(t, "--layout", "csv", warehouse)
	// rsync gives each file that it copies a new inode.
	mirror := func() (files []string) {
		return strings.Split(m.Shell("OUT=$WORK LAKE=$PWD\n"+recipe(t, m, "A mirror", "bash")+`find $OUT/mirror -type f -printf '%P %i %C@\n' | sort`), "\n")
	}
	before := mirror()
	addOrder(t, warehouse, "1001", "new")
	m.Unmount()
	m.Restart()
	after := mirror()
	copied := 0
	for _, file := range after {
		if !strings.Contains(strings.Join(before, "\n"), file) {
			copied++
			equal(t, "the partitions of "+file, m.Shell("tail -n +2 $WORK/mirror/"+strings.Fields(file)[0]+" | grep -o '[^,]*$' | sort -u"), "2026-01-31\n")
		}
	}
	equal(t, "files copied again", copied, 1)
	for _, table := range []string{"orders", "customers"} {
		equal(t, "the rows of "+table, m.Shell("tail -q -n +2 $WORK/mirror/"+table+"/*.csv"),
			mounttest.MustRun(t, "cat", "-w", warehouse, "shop/"+table+"/as/noheader/data.csv"))
	}
}
