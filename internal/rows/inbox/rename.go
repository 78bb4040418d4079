package inbox

import (
	"context"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// Rename completes a load that it gives a loaded name, and withdraws one that it gives another.
// It fails if the file is bad, as close would have, and the file is then in rejected/.
func (d *dir) Rename(ctx context.Context, name string, to node.Dir, newName string, replace bool) error {
	box, err := d.writable(ctx)
	if err != nil {
		return err
	}
	there, ours := to.(*dir)
	if !ours || there.table.Info().ID != d.table.Info().ID || there.table.Info().Branch != d.table.Info().Branch {
		return refusal.Errorf(syscall.EXDEV, "a file can be renamed only among the folders of one table; copy it instead")
	}
	m := move{box: box, from: d.in.named(name), to: there.in.named(newName), replace: replace}
	if err := box.admit(ctx, m.to); err != nil {
		return err
	}
	box.locked(func() {
		if f := box.files[m.from]; f != nil {
			m.load = f.current
		}
	})
	if m.load == nil {
		return refusal.ErrNotFound
	}
	if err := m.load.acquire(ctx); err != nil {
		return err
	}
	defer m.load.yield()
	if err := m.run(); err != nil {
		return err
	}
	box.acknowledge(ctx, m.from)
	return box.m.outbox.Store().Sync()
}

// move is a rename.
type move struct {
	box      *inbox
	load     *load
	from, to place
	replace  bool
}

// check needs box.mu.
func (m move) check() error {
	switch l := m.load; {
	case l.file == nil || l.place != m.from:
		return refusal.ErrNotFound
	case l.note != "":
		return refusal.Errorf(syscall.EPERM, "%s can only be read or removed", l.Name)
	case l.isFrozen():
		return refusal.Errorf(syscall.EBUSY, "the file is being committed")
	case !m.replace && m.box.files[m.to] != nil:
		return refusal.Errorf(syscall.EEXIST, "the name is taken")
	}
	return nil
}

// run needs load.busy.
func (m move) run() (err error) {
	box, l := m.box, m.load
	var v *version // the closed one, as it will be under the new name
	var whole bool
	box.locked(func() {
		if err = m.check(); err == nil && l.closed != nil {
			v, whole = new(*l.closed), !l.dirty
			v.data.Hold()
		}
	})
	if err != nil || m.from == m.to {
		if v != nil {
			v.data.Release()
		}
		return err
	}
	var p *parsed
	var verdict error
	if v != nil {
		defer v.data.Release()
		if v.unfinished = false; !m.from.isLoaded() || m.from.Folder != m.to.Folder {
			v.Order = box.m.outbox.NextSerial()
		}
		if err := v.findLineEnd(m.to); err != nil {
			return err
		}
		p, verdict = l.judge(m.to, v, judgement{later: !whole})
	}
	defer func() { p.close() }()
	box.locked(func() {
		if err = m.check(); err != nil {
			return
		}
		f := l.file
		l.unname()
		l.forgetParsed()
		if note := box.files[noteOf(m.from)]; m.from.Folder == Rejected && note != nil {
			note.current.hide()
		}
		if l.place = m.to; verdict != nil && !isUnfinished(verdict) {
			l.reject(v, verdict, false)
			err = &refusal.Error{Errno: syscall.EBADMSG, Cause: verdict} // mv has a wrong message of its own for EINVAL
			return
		}
		l.closed, l.parsed, p = v, p, nil
		l.timing.Changed = box.m.outbox.Now()
		l.show(f)
		l.save()
	})
	return err
}
