package blobdir

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
)

var (
	modelSeeds = flag.Uint64("model.seeds", 2, "seeds for each kind of table in TestModel")
	modelSteps = flag.Int("model.steps", 80, "operations for each seed")
)

// modelFile is a file of the model, which follows it through renames.
type modelFile struct {
	content string
	node    node.Node // held, as the kernel would; nil after a restart
	out     node.Writer
}

// model is a plain directory that gets the same operations as the world.
type model struct {
	*world
	random *rand.Rand
	files  map[string]*modelFile
	dirs   map[string]bool
	other  *world
	log    []string

	top    []string // the partitions
	arrays bool
}

func TestModel(t *testing.T) {
	partitioned := fileTable()
	partitioned.Fields = append(partitioned.Fields, spec.Field{ID: 5, Name: "p", Type: &spec.DataType{Kind: spec.Int}})
	partitioned.HighestFieldID, partitioned.PartitionKeys = 5, []string{"p"}
	plain := withoutDeletionVectors("name STRING", "label STRING", "data BLOB")
	for name, schema := range map[string]*spec.Schema{
		"files": fileTable(), "partitioned": partitioned, "no deletion vectors": plain, "arrays": rowedit.FileTableSchema(true),
	} {
		for seed := range *modelSeeds {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, schema, func(c *settings) {
					if seed%2 == 1 { // commits race with the operations
						eager(c)
					}
				})
				m := &model{
					world: w, random: rand.New(rand.NewPCG(seed, uint64(len(name)))), other: w.beside(),
					files: map[string]*modelFile{}, dirs: map[string]bool{}, top: []string{""}, arrays: name == "arrays",
				}
				if name == "partitioned" {
					m.top = []string{"p=1", "p=2"}
				}
				defer func() {
					if t.Failed() {
						t.Log(strings.Join(m.log, "\n"))
					}
				}()
				m.run(*modelSteps)
			})
		}
	}
}

func (m *model) run(steps int) {
	operations := []func(){
		m.doWrite, m.doWrite, m.doWrite, m.doPatch, m.doTruncate, m.doTouch, m.doKeepOpen,
		m.doMkdir, m.doMkdir, m.doRmdir, m.doUnlink, m.doRename, m.doRename, m.doRename, m.doRenameDir, m.doFsync,
	}
	rarer := []func(){m.doSync, m.doCrash, m.doReopen, m.doOutsideWrite, m.doLoseReply, m.doLoseSnapshot}
	for range steps {
		if first := m.top[0]; first != "" && !m.dirs[first] { // without a partition, nearly every operation just fails
			m.check(m.mkdir(first))
			m.dirs[first] = true
		}
		if m.random.IntN(7) == 0 {
			pick(m, rarer)()
		} else {
			pick(m, operations)()
		}
		m.compare()
	}
	m.doReopen()
	m.endsClean()
}

func pick[T any](m *model, from []T) T { return from[m.random.IntN(len(from))] }

func (m *model) note(format string, args ...any) { m.log = append(m.log, fmt.Sprintf(format, args...)) }

func (m *model) anyDir() string {
	switch top := pick(m, m.top); {
	case m.arrays:
		return pick(m, []string{"r", "s", "t"})
	case top != "" && m.random.IntN(3) == 0:
		return top
	default:
		return paths.Join(top, pick(m, []string{"d", "d", "d/e~2", "a"}))
	}
}

func (m *model) anyPath() string {
	dir := m.anyDir()
	if !m.arrays && m.random.IntN(2) == 0 {
		dir = pick(m, m.top)
	}
	return paths.Join(dir, pick(m, []string{"a", "b~1", "c.txt"}))
}

// anyFile returns a file that exists, or "".
func (m *model) anyFile() string {
	if len(m.files) == 0 {
		return ""
	}
	return pick(m, slices.Sorted(maps.Keys(m.files)))
}

func (m *model) anyText() string {
	size := pick(m, []int{0, 1, 5, 5, 20, 70_000})
	return strings.Repeat(fmt.Sprint(len(m.log), ";"), size)[:size]
}

// parentError is what a path's directory makes of any operation.
func (m *model) parentError(path string) syscall.Errno {
	for dir := paths.Parent(path); dir != ""; dir = paths.Parent(dir) {
		if m.files[dir] != nil {
			return syscall.ENOTDIR
		}
	}
	if dir := paths.Parent(path); dir != "" && !m.dirs[dir] {
		return syscall.ENOENT
	}
	return 0
}

// agrees checks an operation's outcome, and reports whether it succeeded.
func (m *model) agrees(err error, want ...syscall.Errno) bool {
	m.t.Helper()
	want = append(slices.DeleteFunc(want, func(e syscall.Errno) bool { return e == 0 }), 0)
	if errnoOf(err) != want[0] {
		m.t.Fatalf("got %v, want errno %v", err, want[0])
	}
	return err == nil
}

func when(condition bool, errno syscall.Errno) syscall.Errno {
	if condition {
		return errno
	}
	return 0
}

func (m *model) isEmpty(dir string) bool {
	below := func(path string) bool { return path != dir && paths.Within(path, dir) }
	return !slices.ContainsFunc(slices.Collect(maps.Keys(m.files)), below) && !slices.ContainsFunc(slices.Collect(maps.Keys(m.dirs)), below)
}

func (m *model) want() files {
	want := files{}
	for path, f := range m.files {
		want[path] = f.content
	}
	for dir := range m.dirs {
		if m.isEmpty(dir) {
			want[dir+"/"] = ""
		}
	}
	return want
}

func (m *model) compare() {
	m.t.Helper()
	m.shows(m.want())
	for _, o := range m.m.allOverlays() {
		o.locked(func() {
			var counted totals
			for _, e := range o.entries {
				counted.add(e.totals(), +1)
			}
			if counted != o.totals {
				m.t.Fatalf("the totals are %+v, and the entries add up to %+v", o.totals, counted)
			}
		})
	}
	for path, f := range m.files {
		found := must.Get(m.lookup(path))
		if f.node != nil && f.node.Attr().Identity != found.Attr().Identity {
			m.t.Fatalf("%s has changed its identity", path)
		}
		f.node = found
	}
}

func (m *model) doWrite() {
	path, text := m.anyPath(), m.anyText()
	m.note("write %s, %d bytes", path, len(text))
	if m.agrees(m.writeAt(path, text, 0, true), m.parentError(path), when(m.dirs[path], syscall.EISDIR)) {
		if m.files[path] == nil {
			m.files[path] = &modelFile{}
		}
		m.files[path].content = text
	}
}

func resize(text string, size int) string {
	return (text + strings.Repeat("\x00", max(size-len(text), 0)))[:size]
}

func (m *model) doPatch() {
	path := m.anyFile()
	if path == "" {
		return
	}
	f := m.files[path]
	offset := pick(m, []int{0, len(f.content) / 2, len(f.content), len(f.content) + 3})
	m.note("patch %s at %d, open = %v", path, offset, f.out != nil)
	if f.out != nil {
		m.check(f.out.WriteAt(m.ctx, []byte("++"), int64(offset)))
	} else {
		m.check(m.writeAt(path, "++", int64(offset), false))
	}
	padded := resize(f.content, max(len(f.content), offset+2))
	f.content = padded[:offset] + "++" + padded[offset+2:]
}

func (m *model) doTruncate() {
	if path, size := m.anyFile(), m.random.IntN(8); path != "" {
		m.note("truncate %s to %d", path, size)
		m.check(m.file(path).Truncate(m.ctx, int64(size)))
		m.files[path].content = resize(m.files[path].content, size)
	}
}

func (m *model) doTouch() {
	if path := m.anyFile(); path != "" {
		m.note("touch %s", path)
		m.check(m.file(path).SetModTime(m.ctx, time.Unix(int64(len(m.log)), 0)))
	}
}

func (m *model) doKeepOpen() {
	path := m.anyFile()
	if path == "" {
		return
	}
	m.note("open or close %s", path)
	if f := m.files[path]; f.out == nil {
		f.out = must.Get(m.openWrite(path, false))
	} else {
		m.closeFile(f)
	}
}

func (m *model) closeFile(f *modelFile) {
	if f == nil || f.out == nil {
		return
	}
	if got := must.Get(readAll(m.ctx, f.out, int64(len(f.content)))); got != f.content {
		m.t.Fatalf("an open file reads %.40q, want %.40q", got, f.content)
	}
	m.check(f.out.Flush(m.ctx))
	m.check(f.out.Close())
	f.out = nil
}

func (m *model) closeAll() {
	for _, f := range m.files {
		m.closeFile(f)
	}
}

func (m *model) doMkdir() {
	path := m.anyDir()
	m.note("mkdir %s", path)
	if m.agrees(m.mkdir(path), m.parentError(path), when(m.dirs[path] || m.files[path] != nil, syscall.EEXIST)) {
		m.dirs[path] = true
	}
}

func (m *model) doRmdir() {
	path := m.anyDir()
	m.note("rmdir %s", path)
	if m.agrees(m.rmdir(path), m.parentError(path), when(m.files[path] != nil, syscall.ENOTDIR),
		when(!m.dirs[path], syscall.ENOENT), when(!m.isEmpty(path), syscall.ENOTEMPTY)) {
		delete(m.dirs, path)
	}
}

func (m *model) doUnlink() {
	if path := m.anyFile(); path != "" {
		m.note("unlink %s", path)
		m.check(m.unlink(path))
		m.closeFile(m.files[path])
		delete(m.files, path)
	}
}

func (m *model) doRename() {
	from, to := m.anyFile(), m.anyPath()
	if from == "" || from == to {
		return
	}
	m.note("rename %s to %s", from, to)
	if m.agrees(m.rename(from, to), m.parentError(to), when(m.dirs[to], syscall.EISDIR)) {
		m.closeFile(m.files[to])
		m.files[to] = m.files[from]
		delete(m.files, from)
	}
}

func (m *model) doRenameDir() {
	from, to := m.anyDir(), m.anyDir()
	if !m.dirs[from] || from == to || slices.Contains(m.top, from) != slices.Contains(m.top, to) {
		return
	}
	m.note("rename directory %s to %s", from, to)
	if !m.agrees(m.rename(from, to), m.parentError(to), when(paths.Within(to, from), syscall.EINVAL),
		when(m.files[to] != nil, syscall.ENOTDIR), when(!m.isEmpty(to), syscall.ENOTEMPTY)) {
		return
	}
	moveKeys(m.files, from, to)
	moveKeys(m.dirs, from, to)
}

func moveKeys[T any](all map[string]T, from, to string) {
	for path, value := range maps.Clone(all) {
		if paths.Within(path, from) {
			delete(all, path)
			all[to+path[len(from):]] = value
		}
	}
}

func (m *model) doFsync() {
	if path := m.anyFile(); path != "" {
		m.note("fsync %s", path)
		m.check(m.file(path).Sync(m.ctx))
		if got, found := m.walk(m.m.DirAt(m.view(), m.column), "", files{})[path]; !found || got != m.files[path].content {
			m.t.Fatalf("after fsync the table has %.40q at %s (%v)", got, path, found)
		}
	}
}

func (m *model) doSync() {
	m.note("sync")
	m.sync()
}

// forget drops what only the mount knew: its nodes.
func (m *model) forget() {
	for _, f := range m.files {
		f.node = nil
	}
}

// wantCommitted is want without the directories that only the state directory has.
func (m *model) wantCommitted() files {
	want := m.want()
	maps.DeleteFunc(want, func(path, _ string) bool { return strings.HasSuffix(path, "/") && !m.arrays })
	return want
}

func (m *model) doCrash() {
	m.note("crash")
	m.closeAll()
	m.crash()
	m.sync()
	m.forget()
	m.holds(m.wantCommitted())
}

func (m *model) doReopen() {
	m.note("reopen")
	m.closeAll()
	m.check(m.outbox.Close(m.ctx))
	m.open()
	m.forget()
	m.holds(m.wantCommitted())
}

func (m *model) doOutsideWrite() {
	path, text := m.anyPath(), m.anyText()
	if m.parentError(path) != 0 || m.dirs[path] || m.arrays {
		return
	}
	m.note("someone else writes %s", path)
	m.closeAll()
	m.sync()
	m.other.table.Refresh()
	m.other.write(path, text)
	m.check(m.other.outbox.Settle(m.ctx))
	m.table.Refresh()
	if old := m.files[path]; old != nil && old.node.Attr().Identity == m.file(path).Attr().Identity {
		m.t.Fatalf("%s has been replaced, and has kept its identity", path)
	}
	m.files[path] = &modelFile{content: text}
}

// doLoseReply lets a snapshot be published, and then cuts the storage off until the commit has failed.
func (m *model) doLoseReply() {
	m.note("lose a reply")
	m.faults.Set(storetest.On(storetest.Publish, func(_ context.Context, call storetest.Call, do func() error) error {
		if err := do(); err != nil || !strings.Contains(call.Location, "snapshot-") {
			return err
		}
		m.faults.Set(storetest.Fail(errInject))
		return errInject
	}))
	m.outbox.Sync(m.ctx) //nolint:errcheck // it fails, unless there was nothing to commit
	m.quietly(func() { m.faults.Set(nil) })
}

// quietly runs do while no commit is under way.
func (m *model) quietly(do func()) {
	for _, o := range m.m.allOverlays() {
		defer m.pause(o)()
	}
	do()
}

func (m *model) doLoseSnapshot() {
	m.note("lose a snapshot")
	m.closeAll()
	m.sync()
	ours := int64(m.outbox.Status().AwaitingRecheck)
	if latest := m.view().Snapshot; ours == 0 || latest.CommitUser != m.outbox.User() {
		return
	}
	m.quietly(func() { m.loseSnapshots(1) })
	if m.random.IntN(2) == 0 {
		m.doCrash()
		return
	}
	m.doReopen()
}
