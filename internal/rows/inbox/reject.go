package inbox

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	noteSuffix = ".error"
	// longestRejected leaves room in a name of 255 bytes for a number and noteSuffix.
	longestRejected = 230
)

func noteOf(at place) place { return at.named(at.Name + noteSuffix) }

// reject moves a version to rejected/, beside a note of the cause. tellSync has the next sync fail for it. It needs box.mu.
func (l *load) reject(v *version, cause error, tellSync bool) {
	box, at := l.box, l.box.freeRejected(l.Name)
	kept := box.newLoad(at, v.data)
	kept.size, kept.closed, kept.committed = v.Size, &version{Size: v.Size, Order: v.Order, data: v.data}, l.committed
	kept.show(nil)
	kept.save()

	outcome := "Nothing of it has been loaded."
	if l.committed != nil {
		outcome = fmt.Sprintf("Its first %d rows were committed earlier. Moving this file back loads only the rest.", l.committed.Rows)
	}
	note := box.newLoad(noteOf(at), nil)
	note.note = fmt.Sprintf("%s: %v\n%s\n", l.path(), cause, outcome)
	note.size = int64(len(note.note))
	note.show(nil)
	note.save()

	l.fail(cause)
	l.rejection = cause
	l.remove()
	if tellSync {
		box.queue.NoteLoss(fmt.Errorf("%s; it has not been loaded%s", cause.Error(), box.m.outbox.IfLasting(", and is in %s", at.path())), l.path(), at.path())
	}
}

// freeRejected returns a place in rejected/ that is free, as is that of its note: a.csv, and then a~2.csv.
func (box *inbox) freeRejected(name string) place {
	for len(name) > longestRejected {
		_, size := utf8.DecodeRuneInString(name)
		name = name[size:]
	}
	stem, extensions, _ := strings.Cut(name, ".")
	at := place{Folder: Rejected, Name: name}
	for n := 2; box.files[at] != nil || box.files[noteOf(at)] != nil; n++ {
		at.Name = fmt.Sprintf("%s~%d.%s", stem, n, extensions)
	}
	return at
}

// acknowledge lets no sync fail for a rejected file that its user has dealt with.
func (box *inbox) acknowledge(ctx context.Context, at place) {
	if at.Folder == Rejected {
		_ = box.queue.WithLosses(ctx, at.path(), nil)
	}
}
