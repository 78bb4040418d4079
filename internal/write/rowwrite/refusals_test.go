package rowwrite_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/loadtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
	"github.com/paimonfs/paimonfs/spec"
)

const keyed = "primary-key=k bucket=1 "

func TestRefusedTables(t *testing.T) {
	tb := newTable(t, "k INT NOT NULL; p STRING; n INT NOT NULL; b BYTES")
	for _, test := range []struct {
		options string
		mode    rowwrite.Mode
		want    string // empty if it is taken
	}{
		{"", remove, "no primary key"},
		{"bucket=-2", insert, "cannot have bucket=-2"},
		{"bucket=2", insert, "neither a bucket-key nor a primary key"},
		{"rowkind.field=p", insert, "has no primary key"},
		{"metadata.iceberg.storage=table-location", insert, "Iceberg"},
		{"parquet.encryption.uniform.key=x", insert, "does not encrypt"},
		{"primary-key=k", overwrite, "paimonfs.sole-writer=true"},
		{"primary-key=k partition=p paimonfs.sole-writer=true", insert, `lacks the partition key "p"`},
		{keyed + "bucket=-2", overwrite, "paimonfs.hidden-writes=true"},
		{keyed + "deletion-vectors.enabled=true", remove, "paimonfs.hidden-writes=true"},
		{keyed + "deletion-vectors.enabled=true deletion-vectors.merge-on-read=true", insert, ""},
		{keyed + "merge-engine=first-row", insert, "paimonfs.hidden-writes=true"},
		{keyed + "merge-engine=first-row overwrite-upgrade=false", overwrite, "paimonfs.hidden-writes=true"},
		{keyed + "merge-engine=first-row paimonfs.hidden-writes=true", remove, "takes no deletes"},
		{keyed + "merge-engine=newest", insert, "merge-engine=newest"},
		{keyed + "merge-engine=aggregation", remove, "aggregation.remove-record-on-delete"},
		{keyed + "merge-engine=aggregation aggregation.remove-record-on-delete=true fields.n.aggregate-function=min", remove, `"n" is NOT NULL`},
		{keyed + "merge-engine=aggregation fields.b.aggregate-function=hll_sketch", insert, "hll_sketch"},
		{keyed + "merge-engine=partial-update", remove, "partial-update.remove-record-on-delete"},
		{keyed + "deduplicate.ignore-delete=true", remove, "deduplicate.ignore-delete=true"},
		{keyed + "bucket=2 bucket-key=n", insert, "not part of the primary key"},
		{keyed + "bucket=2 bucket-function.type=other", insert, "bucket-function.type=other"},
		{keyed + "pk-clustering-override=true", insert, "pk-clustering-override"},
		{keyed + "pk-btree.index.columns=n", insert, "pk-btree.index.columns"},
		{keyed + "rowkind.field=n", insert, "not a column of text"},
		{keyed + "changelog-producer=other", insert, "changelog-producer=other"},
		{keyed + "changelog-file.prefix=../", insert, "leads out"},
	} {
		t.Run(test.options, func(t *testing.T) {
			schema := loadtest.Schema(nil, strings.Fields(test.options)...)
			schema.Fields = tb.Schema.Fields
			if err := rowwrite.Check(t.Context(), tb.view().WithSchema(schema), test.mode); test.want == "" {
				must.Succeed(t, err)
			} else {
				refused(t, err, syscall.ENOTSUP, test.want)
			}
		})
	}
}

func TestRefusedRows(t *testing.T) {
	const (
		sum     = keyed + "merge-engine=aggregation fields.n.aggregate-function=sum "
		partial = keyed + "merge-engine=partial-update "
	)
	tb := newTable(t, "k INT NOT NULL; p STRING; n INT; s INT")
	for _, test := range []struct {
		options string
		mode    rowwrite.Mode
		lines   string // a header and rows
		want    string // empty if they are taken
	}{
		{"", insert, "k 1 2 3 4 -", `row 5, column "k": it is NULL`},
		{"", insert, "p a", `"k" is NOT NULL`},
		{"", insert, "k,k 1,1", "given twice"},
		{"", overwrite, "k", "no rows"},
		{"partition=p", insert, "k,p 1,a 2," + strings.Repeat("x", 254), `row 2, column "p"`},
		{keyed, insert, "k,p,s 1,a,1", `"n" is not given`},
		{keyed, overwrite, "k 1", ""},
		{keyed, remove, "p a", `"k" is part of the primary key`},
		{keyed, remove, "k -", `row 1, column "k": it is NULL`},
		{keyed + "sequence.field=s", remove, "k 1", `"s" is not given`},
		{keyed + "sequence.field=s", remove, "k,s 1,1 2,-", `row 2, column "s": it is NULL`},
		{keyed + "rowkind.field=p", overwrite, "k 1", "takes each row's kind"},
		{keyed + "rowkind.field=p", insert, "k,p,n,s 1,+I,1,1 2,D,1,1", `row 2, column "p"`},
		{keyed + "rowkind.field=p", insert, "k,p,n,s 1,-,1,1", "is not +I"},
		{keyed + "rowkind.field=p ignore-delete=true", insert, "k,p,n,s 1,-D,1,1", "ignore-delete=true"},
		{keyed + "rowkind.field=p ignore-update-before=true", insert, "k,p,n,s 1,-D,1,1 1,-U,1,1", "row 2"},
		{keyed + "rowkind.field=p merge-engine=first-row", overwrite, "k,p 1,-D", "first-row"},
		{partial + "rowkind.field=p", insert, "k,p 1,-D", "partial-update"},
		{partial, insert, "k,n 1,1", ""},
		{partial + "sequence.field=s", insert, "k,n 1,1", `"s" is not given`},
		{partial + "fields.s.sequence-group=n", insert, "k,p 1,a", ""},
		{partial + "fields.s.sequence-group=n", insert, "k,s 1,1", `"n" is not given`},
		{partial + "fields.s.sequence-group=n", insert, "k,n 1,1", `ignores "n"`},
		{partial + "fields.s.sequence-group=n partial-update.remove-record-on-sequence-group=s", remove, "k 1", `"s" is not given`},
		{sum, insert, "k,p 1,a", ""},
		{sum + "fields.s.aggregate-function=last_value", insert, "k,n 1,1", `"s" is not given`},
		{sum + "fields.s.aggregate-function=max rowkind.field=p", insert, "k,p,s 1,-U,1", "max cannot retract"},
	} {
		t.Run(test.options, func(t *testing.T) {
			schema, lines := loadtest.Schema(nil, strings.Fields(test.options)...), strings.Fields(test.lines)
			tb.Alter(t, func(s *spec.Schema) {
				s.Options, s.PrimaryKeys, s.PartitionKeys = schema.Options, schema.PrimaryKeys, schema.PartitionKeys
			})
			prepared, err := rowwrite.Prepare(t.Context(), tb.view(), tb.request(test.mode, lines[0], lines[1:]...))
			if test.want == "" {
				must.Succeed(t, err)
				must.Succeed(t, prepared.Close())
			} else {
				refused(t, err, syscall.EINVAL, test.want)
			}
			if _, isOfARow := errors.AsType[*rowwrite.RowError](err); strings.HasPrefix(test.want, "row ") && !isOfARow {
				t.Errorf("%v is no RowError", err)
			}
		})
	}
}

func TestIgnoreMissingBlanksColumns(t *testing.T) {
	tb := keyedTable(t, "v STRING")
	tb.load(insert, "k,v", "1,a")
	request := tb.request(insert, "k", "1")
	request.IgnoreMissing = true
	tb.run(request)
	tb.expect("1,-")
}
