package inbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// record is what outlasts the process of a load. docs/staging.md describes it.
// Its data is that of Closed, if there is one, and then that of Unclosed.
type record struct {
	Target outbox.Target `json:"target"`
	Load   uint64        `json:"load"`
	place
	Nameless  bool      `json:"nameless,omitempty"`
	Closed    *version  `json:"closed,omitempty"`
	Unclosed  bool      `json:"unclosed,omitempty"`
	Committed *progress `json:"committed,omitempty"`
	LostAfter *int64    `json:"lost_after,omitempty"`
	Note      string    `json:"note,omitempty"`
}

func (l *load) key() string { return fmt.Sprintf("%s%020d", rowLoads.ChangePrefix, l.id) }

// record needs box.mu.
func (l *load) record() staging.Record {
	var data []*staging.Data
	if l.closed != nil {
		data = append(data, l.closed.data)
	}
	if l.dirty {
		data = append(data, l.data)
	}
	return staging.Record{Key: l.key(), Data: data, Value: outbox.JSON(record{
		Target: l.box.target, Load: l.id, place: l.place, Nameless: l.file == nil,
		Closed: l.closed, Unclosed: l.dirty, Committed: l.committed, LostAfter: l.lostAfter, Note: l.note,
	})}
}

// Loader returns what recovers the loads of an earlier process.
func (m *Manager) Loader() outbox.Loader { return &loader{m: m} }

type loader struct {
	m      *Manager
	serial uint64
}

var errBadRecord = errors.New("its members do not fit one another or its data")

func (*loader) Kind() outbox.Kind { return rowLoads }

func (ld *loader) LoadChange(stored staging.Record) (*outbox.Queue, error) {
	var r record
	if err := json.Unmarshal(stored.Value, &r); err != nil {
		return nil, err
	}
	if !slices.Contains(Folders, r.Folder) || (len(stored.Data) == 0) != (r.Note != "") || r.Note == "" && r.Closed == nil && !r.Unclosed {
		return nil, errBadRecord
	}
	box := ld.m.inbox(r.Target, true)
	l := box.addLoad(r.Load, r.place, nil)
	l.closed, l.dirty, l.committed, l.lostAfter, l.note, l.size = r.Closed, r.Unclosed, r.Committed, r.LostAfter, r.Note, int64(len(r.Note))
	if ld.serial = max(ld.serial, r.Load); r.Closed != nil {
		l.closed.data, l.data, l.size = stored.Data[0], stored.Data[0], r.Closed.Size
		ld.serial = max(ld.serial, r.Closed.Order)
	}
	if r.Unclosed {
		l.data = stored.Data[len(stored.Data)-1]
	}
	if l.retain(); !r.Nameless {
		l.show(nil)
	}
	return box.queue, nil
}

func (ld *loader) LoadBatch(stored staging.Record, info outbox.BatchInfo) (*outbox.Queue, outbox.Batch, error) {
	b := &batch{box: ld.m.inbox(info.Target, true)}
	if err := json.Unmarshal(stored.Value, b); err != nil {
		return nil, nil, err
	}
	if len(stored.Data) != 1 {
		return nil, nil, errBadRecord
	}
	if b.data, ld.serial = stored.Data[0], max(ld.serial, b.Load, b.Order); !info.Committed {
		b.data.Hold()
		b.box.active = b
	}
	return b.box.queue, b, nil
}

func (ld *loader) Finish() (uint64, error) { return ld.serial, nil }

// Verify implements outbox.Source. What a writer had not closed is never loaded.
func (box *inbox) Verify(context.Context, catalog.Table) (losses []outbox.Loss, _ error) {
	box.locked(func() {
		for _, l := range box.loads {
			if l.tidy(); !l.dirty {
				continue
			}
			l.data.Hold()
			losses = append(losses, outbox.Loss{
				Path: l.path(), Reason: "it was still being written when the mount ended", Data: l.data, Size: l.data.Size(), Unfinished: true,
				Forget: func(error) {
					l.revert()
					l.tidy()
				},
			})
		}
	})
	return losses, nil
}
