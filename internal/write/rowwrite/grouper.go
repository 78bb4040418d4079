package rowwrite

import (
	"context"
	"errors"
	"io"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
)

// groupBatchBytes is the most Size of a batch that a grouper gives back.
const groupBatchBytes = 1 << 20

// grouper takes rows of many numbered groups in any order, and gives back each group's in
// their order. Whenever its memory is full, it writes one run that is sorted by group. So
// a group's rows end up in one file however many groups there are.
type grouper struct {
	limit int64 // of held
	hold  budget.Hold

	batches []*column.Batch
	members [][]member // of batches, by group
	held    int64

	disk *spill.File
	runs []*groupedRun
}

// member is a row of a grouper's batches.
type member struct{ batch, row int32 }

const memberBytes = 16 // with the slack of a growing slice

// groupedRun has whole batches of each group, the lowest group first.
type groupedRun struct {
	*spill.Run
	groups []groupRows // what is left of it
}

type groupRows struct{ group, rows int32 }

func newGrouper(ctx context.Context, limit int64) *grouper {
	return &grouper{limit: limit, disk: spill.New(ctx)}
}

// add is given the group of each row.
func (g *grouper) add(ctx context.Context, batch *column.Batch, groups []int32) error {
	// A batch's vectors may have room for more than they hold.
	g.held += batch.Memory()*5/4 + memberBytes*int64(batch.Len)
	if err := g.hold.GrowTo(ctx, g.held); err != nil {
		return err
	}
	for row, group := range groups {
		for int(group) >= len(g.members) {
			g.members = append(g.members, nil)
		}
		g.members[group] = append(g.members[group], member{int32(len(g.batches)), int32(row)})
	}
	if g.batches = append(g.batches, batch); g.held < g.limit {
		return nil
	}
	run := &groupedRun{Run: g.disk.NewRun(groupBatchBytes)}
	g.runs = append(g.runs, run)
	for group, members := range g.members {
		if len(members) > 0 {
			run.groups = append(run.groups, groupRows{int32(group), int32(len(members))})
			if err := g.gather(members, run.Write); err != nil {
				return err
			}
		}
	}
	g.batches, g.members, g.held = nil, nil, 0
	return nil
}

// gather copies rows into batches.
func (g *grouper) gather(members []member, write func(*column.Batch) error) error {
	var rows []int
	for len(members) > 0 {
		out := &column.Batch{}
		for _, v := range g.batches[0].Columns {
			out.Columns = append(out.Columns, column.New(v.Type, min(len(members), column.BatchRows)))
		}
		for len(members) > 0 && out.Len < column.BatchRows && out.Size() < groupBatchBytes {
			from := members[0].batch
			for rows = rows[:0]; len(members) > 0 && members[0].batch == from && out.Len < column.BatchRows; out.Len++ {
				rows, members = append(rows, int(members[0].row)), members[1:]
			}
			for i, v := range g.batches[from].Columns {
				out.Columns[i].AppendAt(v, rows)
			}
		}
		if err := write(out); err != nil {
			return err
		}
	}
	return nil
}

// read gives a group's rows to write. It follows the last add, and takes each group once, the lowest first.
func (g *grouper) read(group int32, write func(*column.Batch) error) error {
	for _, run := range g.runs {
		if len(run.groups) == 0 || run.groups[0].group != group {
			continue
		}
		for left := int(run.groups[0].rows); left > 0; {
			batch, err := run.Next()
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			if err != nil {
				return err
			}
			if err := write(batch); err != nil {
				return err
			}
			left -= batch.Len
		}
		run.groups = run.groups[1:]
	}
	if int(group) >= len(g.members) {
		return nil
	}
	return g.gather(g.members[group], write)
}

func (g *grouper) close() error {
	g.batches, g.members, g.runs = nil, nil, nil
	g.hold.Release()
	return g.disk.Close()
}
