package staging

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// followed returns data of which the stream has read the first ten bytes.
func followed(t *testing.T, patience time.Duration) (context.Context, *Data, *Tail, io.Reader) {
	d := must.Get(open(t, Config{Dir: t.TempDir()}).NewData(t.Context()))
	must.Succeed(t, d.WriteAt(t.Context(), make([]byte, maxInline+1), 0))
	ctx, tail := d.Follow(t.Context(), patience)
	in := must.Get(tail.Open())
	t.Cleanup(func() { in.Close() })
	must.Get(io.ReadFull(in, make([]byte, 10)))
	return ctx, d, tail, in
}

func TestTailGivesWhatIsAppendedUpToItsEnd(t *testing.T) {
	_, d, tail, in := followed(t, time.Minute)
	rest := make(chan []byte)
	go func() { rest <- must.Get(io.ReadAll(in)) }()
	want := make([]byte, maxInline+1-10)
	for i := range 5 {
		piece := bytes.Repeat([]byte{byte(i)}, tailStep/2)
		must.Succeed(t, d.WriteAt(t.Context(), piece, d.Size()))
		want = append(want, piece...)
	}
	if tail.End(d.Size()) {
		t.Error("it ended at bytes that may change")
	}
	must.Succeed(t, d.Seal())
	if size := d.Size(); tail.End(9) || !tail.End(size) || tail.End(size-1) {
		t.Error("it must take one end, and none that it has passed")
	}
	must.Succeed(t, d.WriteAt(t.Context(), []byte("later"), d.Size()))
	if got := <-rest; !bytes.Equal(got, want) {
		t.Errorf("it gave %d bytes, want %d", len(got), len(want))
	}
}

func TestTailFails(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Data) error
		want   error
	}{
		"rewritten": {func(d *Data) error { return d.WriteAt(t.Context(), []byte("x"), maxInline) }, errRewritten},
		"cut":       {func(d *Data) error { return d.Truncate(t.Context(), maxInline) }, errRewritten},
		"released":  {func(d *Data) error { d.Release(); return nil }, errReleased},
		"idle":      {func(*Data) error { return nil }, errIdle},
	} {
		ctx, d, _, in := followed(t, time.Millisecond)
		must.Succeed(t, c.change(d))
		if _, err := io.ReadAll(in); !errors.Is(err, c.want) || (ctx.Err() == nil) != (name == "idle") {
			t.Errorf("%s: %v, and the context has %v", name, err, ctx.Err())
		}
	}
}
