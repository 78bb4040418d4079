package storage_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/watch"
	"github.com/paimonfs/paimonfs/storage/local"
)

const timeout = 30 * time.Second // the default

var errDown = fmt.Errorf("%w: down", storage.ErrUnavailable)

// rig is a router over a faulty local store that has one file.
type rig struct {
	router *storage.Router
	store  storage.Store
	faults *FaultyStore
	file   string
	data   []byte
}

// withRig runs a test on a fake clock, so that default timeouts take no time.
func withRig(t *testing.T, test func(*testing.T, rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{faults: Faulty(local.New()), file: t.TempDir() + "/file", data: Bytes(10_000)}
		r.router = NewRouter(t, storage.RouterConfig{Openers: map[string]storage.Opener{
			"": func(map[string]string, string, string) (storage.Store, error) { return r.faults, nil },
		}})
		r.store = r.router.Store(map[string]string{"s3.secret-key": "hunter2hunter2"})
		Put(t, local.New(), r.file, r.data)
		test(t, r)
	})
}

func (r rig) stat(ctx context.Context) error {
	_, err := r.store.Stat(ctx, r.file)
	return err
}

func TestOnlyRefusedCredentialsAreUnhealthy(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		for i, step := range []struct {
			answer  error
			check   bool
			refused bool
		}{
			{fs.ErrPermission, false, false},
			{fs.ErrPermission, true, false}, // nothing is known to have been allowed
			{health.ErrCredentials, false, true},
			{fs.ErrPermission, false, true},
			{fs.ErrNotExist, false, false},
			{fs.ErrPermission, true, true}, // what was allowed no longer is
			{fs.ErrNotExist, true, false},
		} {
			r.faults.Set(Fail(step.answer))
			if step.check {
				r.router.Check(t.Context())
			} else {
				_ = r.stat(t.Context()) // which fails as it was set to
			}
			if s := r.router.Stats(); s.Refused != step.refused || s.Healthy == step.refused {
				t.Errorf("step %d: %+v", i, s.Counters)
			}
		}
		if counted := r.router.Stats().Requests["stat"]; counted != 4 {
			t.Errorf("%d requests were counted, want 4", counted)
		}
	})
}

func TestRetriesOnlyWhatMayPass(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.faults.Set(Times(4, Fail(errDown)))
		must.Succeed(t, r.stat(t.Context()))
		for _, final := range []error{fs.ErrNotExist, fs.ErrPermission} {
			r.faults.Set(Times(1, Fail(final)))
			WantError(t, r.stat(t.Context()), final)
		}
		if s := r.router.Stats(); s.Requests["stat"] != 7 || s.Retries != 4 || s.Failures != 1 || !s.Healthy {
			t.Errorf("the counters are %+v", s)
		}
	})
}

func TestOutageFailsFastAndPasses(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.faults.Set(Fail(fmt.Errorf("%w, key hunter2hunter2", errDown)))
		start := time.Now()
		for range 100 {
			err := r.stat(t.Context())
			if WantError(t, err, storage.ErrUnavailable); strings.Contains(err.Error(), "hunter2") || !errors.Is(err, errDown) {
				t.Fatalf("%v has a secret or has lost its cause", err)
			}
		}
		stats := r.router.Stats()
		if took := time.Since(start); took > 2*time.Second || stats.Requests["stat"] != 104 || stats.Healthy {
			t.Errorf("100 calls took %v: %+v", took, stats)
		}
		if text, err := json.Marshal(stats); err != nil || bytes.Contains(text, []byte("hunter2")) || !bytes.Contains(text, []byte("down")) {
			t.Errorf("the stats are %s, %v", text, err)
		}
		r.faults.Set(nil)
		if must.Succeed(t, r.stat(t.Context())); !r.router.Stats().Healthy {
			t.Error("still unhealthy after a success")
		}
	})
}

func TestEveryCallTimesOut(t *testing.T) {
	for _, op := range []Op{List, Stat, Open, Read, Create, Write, Commit, Publish, Mkdir, Rename, Remove} {
		withRig(t, func(t *testing.T, r rig) {
			r.faults.Set(On(op, Stall(nil)))
			ctx, start := t.Context(), time.Now()
			_, listErr := r.store.List(ctx, t.TempDir())
			_, readErr := ReadRange(ctx, r.store, r.file, 0, -1)
			err := errors.Join(listErr, readErr, r.stat(ctx), WriteFile(ctx, r.store, r.file, r.data), r.store.Publish(ctx, r.file, r.data),
				r.store.Mkdir(ctx, r.file+"dir"), r.store.Rename(ctx, r.file, r.file+"2"), r.store.Remove(ctx, r.file))
			WantError(t, err, storage.ErrUnavailable, "no progress for 30s")
			if took := time.Since(start); took < timeout || took > 2*timeout+time.Second || errors.Is(err, context.Canceled) {
				t.Errorf("%s gave up after %v with %v", op, took, err)
			}
		})
	}
}

func TestSlowIsNotStalled(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.faults.Set(func(ctx context.Context, _ Call, do func() error) error {
			for range 3 {
				time.Sleep(timeout - time.Second)
				watch.Progress(ctx)
			}
			return do()
		})
		must.Succeed(t, r.stat(t.Context()))

		r.faults.Set(Delay(timeout - time.Second))
		Put(t, r.store, r.file, make([]byte, 3<<20))
		stream, err := r.store.Open(t.Context(), r.file, 0, -1)
		must.Succeed(t, err)
		defer stream.Close()
		time.Sleep(time.Hour) // the caller's pause is not the store's
		_, err = io.ReadFull(stream, make([]byte, 3<<20))
		must.Succeed(t, err)
		if s := r.router.Stats(); s.Retries != 0 || s.BytesRead != 3<<20 || s.BytesWritten != 3<<20 {
			t.Errorf("the counters are %+v", s)
		}
	})
}

func TestCancelIsNoFailureOfTheStore(t *testing.T) {
	for _, fault := range []Hook{Stall(nil), Fail(errDown)} {
		withRig(t, func(t *testing.T, r rig) {
			r.faults.Set(fault)
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			start := time.Now()
			WantError(t, r.stat(ctx), context.DeadlineExceeded)
			if s := r.router.Stats(); time.Since(start) != time.Millisecond || !s.Healthy || s.Failures != 0 {
				t.Errorf("after %v the counters are %+v", time.Since(start), s)
			}
		})
	}
}

func TestReadResumes(t *testing.T) {
	for name, fault := range map[string]Hook{"before the bytes": Fail(errDown), "with the bytes": LoseReply(errDown), "stall": Stall(nil)} {
		withRig(t, func(t *testing.T, r rig) {
			for length, want := range map[int64][]byte{-1: r.data[7:], 5000: r.data[7:5007]} {
				reads := 0
				r.faults.Set(On(Read, When(func(Call) bool { reads++; return reads%2 == 0 }, fault)))
				if got, err := ReadRange(t.Context(), r.store, r.file, 7, length); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%s: got %d bytes and %v, want %d", name, len(got), err, len(want))
				}
			}
		})
	}
}

func TestReadNeverJoinsTwoFiles(t *testing.T) {
	for _, replaced := range []bool{true, false} {
		withRig(t, func(t *testing.T, r rig) {
			stream, err := r.store.Open(t.Context(), r.file, 0, -1)
			must.Succeed(t, err)
			defer stream.Close()
			_, err = stream.Read(make([]byte, 10))
			must.Succeed(t, err)
			if replaced {
				Put(t, r.store, r.file, make([]byte, len(r.data)))
			} else {
				must.Succeed(t, r.store.Remove(t.Context(), r.file))
			}
			r.faults.Set(On(Read, Times(1, Fail(errDown))))
			for range 2 {
				_, err = stream.Read(make([]byte, 10))
				WantError(t, err, storage.ErrChanged, r.file)
			}
		})
	}
}

func TestLostReplies(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.faults.Set(Times(1, LoseReply(errDown)))
		must.Succeed(t, r.store.Publish(t.Context(), r.file+"2", r.data))

		r.faults.Set(Times(1, LoseReply(errDown)))
		WantError(t, r.store.Rename(t.Context(), r.file, r.file+"3"), storage.ErrUnavailable)

		r.faults.Set(On(Write, Times(1, Fail(errDown))))
		w, err := r.store.Create(t.Context(), r.file)
		must.Succeed(t, err)
		_, _ = w.Write(r.data)
		WantError(t, w.Commit(), storage.ErrUnavailable)
		WantError(t, r.stat(t.Context()), fs.ErrNotExist)
	})
}

func TestLimitsRequestsButNotOpenStreams(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		for range 100 {
			stream, err := r.store.Open(t.Context(), r.file, 0, -1)
			must.Succeed(t, err)
			defer stream.Close()
		}
		release := make(chan struct{})
		r.faults.Set(Stall(release))
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() {
				if err := r.stat(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		if n := r.router.Stats().Requests["stat"]; n != 64 {
			t.Errorf("%d requests are in flight, want 64", n)
		}
		close(release)
		callers.Wait()
	})
}

func TestRefusedLocations(t *testing.T) {
	store := NewRouter(t, storage.RouterConfig{}).Store(nil)
	for _, scheme := range []string{"ftp", "viewfs"} {
		_, err := store.List(t.Context(), scheme+"://container@account/path")
		WantError(t, err, errors.ErrUnsupported, `"`+scheme+`"`, "gs, hdfs")
	}
	for _, location := range []string{"s3://id:hunter2@bucket/key", "s3://id:hunter2/x@bucket/key", "s3:///key", "abfs://id:hunter2@host/key", "abfs://host/key", "gs://id:hunter2/x@bucket/key"} {
		_, err := store.List(t.Context(), location)
		if WantError(t, err, fs.ErrInvalid); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a secret is in %v", err)
		}
	}
	WantError(t, store.Rename(t.Context(), t.TempDir(), "hdfs://127.0.0.1:1/x"), errors.ErrUnsupported)
}

func init() {
	storekind.Register(storekind.Kind{Schemes: []string{"box"}, Authority: storekind.ContainerAtHost})
}

func TestAnAuthorityMayNameAContainer(t *testing.T) {
	var opened []string
	reached := errors.New("the opener was reached")
	open := func(_ map[string]string, _, authority string) (storage.Store, error) {
		opened = append(opened, authority)
		return nil, reached
	}
	store := NewRouter(t, storage.RouterConfig{Openers: map[string]storage.Opener{"box": open, "hdfs": open}}).Store(nil)
	for location, want := range map[string]error{
		"box://c@account:10000/x":        reached,
		"box://user:hunter2@account/x":   fs.ErrInvalid,
		"box://c@user:hunter2@account/x": fs.ErrInvalid,
		"box://c@user:hunter2/x@account": fs.ErrInvalid,
		"box://@account/x":               fs.ErrInvalid,
		"hdfs://user@namenode/x":         fs.ErrInvalid,
	} {
		_, err := store.Stat(t.Context(), location)
		if WantError(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a secret is in %v", err)
		}
	}
	if len(opened) != 1 || opened[0] != "c@account:10000" {
		t.Errorf("back ends were opened for %q", opened)
	}
}

type closeCounter struct {
	storage.Store
	open *atomic.Int64
}

func (c closeCounter) Close() error { c.open.Add(-1); return nil }

func TestBackEndsAreSharedAndBounded(t *testing.T) {
	var opened, open atomic.Int64
	router := storage.NewRouter(storage.RouterConfig{Openers: map[string]storage.Opener{
		"": func(options map[string]string, _, _ string) (storage.Store, error) {
			if options["token"] == "broken" {
				return nil, fmt.Errorf("its configuration: %w", fs.ErrNotExist)
			}
			opened.Add(1)
			open.Add(1)
			return closeCounter{local.New(), &open}, nil
		},
	}})
	dir := t.TempDir()
	stat := func(token any) error {
		_, err := router.Store(map[string]string{"token": fmt.Sprint(token)}).Stat(t.Context(), dir)
		return err
	}
	WantError(t, stat("broken"), nil, "its configuration")
	for i := range 1000 {
		must.Succeed(t, errors.Join(stat("steady"), stat(i)))
	}
	if opened.Load() != 1001 || open.Load() != 256 {
		t.Errorf("%d back ends were opened and %d are open, want 1001 and 256", opened.Load(), open.Load())
	}
	if must.Succeed(t, router.Close()); open.Load() != 0 {
		t.Errorf("%d back ends are open after Close", open.Load())
	}
	WantError(t, stat("steady"), fs.ErrClosed)
}
