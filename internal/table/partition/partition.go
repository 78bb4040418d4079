// Package partition names partitions. A partition is a BinaryRow in a manifest,
// and it has three spellings: Java's directories, pypaimon's directories, and the
// readable ones that paimonfs shows.
package partition

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// Layout is how one table is partitioned.
type Layout struct {
	Fields []spec.Field
	// DefaultName stands for NULL and blank values, so several partitions can share it.
	DefaultName string

	writer jvm // whose names new directories get
}

// New is NewIn for writers at UTC.
func New(schema *spec.Schema) *Layout { return NewIn(schema, time.UTC) }

// NewIn returns the layout of a schema whose writers are JVMs in a zone.
func NewIn(schema *spec.Schema, zone *time.Location) *Layout {
	return &Layout{
		Fields:      schema.PartitionFields(),
		DefaultName: options.DefaultPartitionName.Of(schema),
		writer:      jvm{legacy: options.LegacyPartitionNames.Of(schema), zone: zone},
	}
}

// NamedByWallClock reports whether Java's names depend on its zone. Two partitions
// then share a name when clocks go back, so only manifests tell them apart.
func (l *Layout) NamedByWallClock() bool {
	return !l.writer.legacy && slices.ContainsFunc(l.Fields, func(f spec.Field) bool { return f.Type.Kind == spec.TimestampLTZ })
}

// Decode returns partition rows as one vector per key.
func (l *Layout) Decode(rows ...[]byte) ([]*column.Vector, error) {
	values := make([]*column.Vector, len(l.Fields))
	for i, f := range l.Fields {
		values[i] = column.New(f.Type, len(rows))
	}
	for _, row := range rows {
		if err := column.DecodeRow(row, values); err != nil {
			return nil, fmt.Errorf("decode a partition: %w", err)
		}
	}
	return values, nil
}

// Dirs returns a partition's readable directory names, such as "dt=2026-01-31".
func (l *Layout) Dirs(row []byte) ([]string, error) {
	values, err := l.Decode(row)
	if err != nil {
		return nil, err
	}
	return l.DirsOf(values, 0), nil
}

// DirsOf is Dirs for row i of decoded values, which may be only the leading keys.
func (l *Layout) DirsOf(values []*column.Vector, i int) []string {
	dirs := make([]string, len(values))
	for level, v := range values {
		dirs[level] = l.dir(level, l.readable(v, i))
	}
	return dirs
}

func (l *Layout) dir(level int, value string) string {
	return Escape(l.Fields[level].Name) + "=" + Escape(value)
}

func (l *Layout) readable(v *column.Vector, i int) string {
	if v.IsNull(i) {
		return l.DefaultName
	}
	return l.orDefault(string(column.AppendText(nil, v, i)), isJavaSpace)
}

func (l *Layout) orDefault(text string, isSpace func(rune) bool) string {
	if strings.TrimFunc(text, isSpace) == "" {
		return l.DefaultName
	}
	return text
}

// Values returns the unescaped values in readable directory names, by key.
func (l *Layout) Values(dirs []string) map[string]string {
	values := make(map[string]string, len(dirs))
	for level, dir := range dirs {
		_, value, _ := strings.Cut(dir, "=")
		values[l.Fields[level].Name] = Unescape(value)
	}
	return values
}

// Spec returns a partition as a REST catalog names it: the values of Java's
// directories, unescaped.
func (l *Layout) Spec(row []byte) (map[string]string, error) {
	values, err := l.Decode(row)
	if err != nil {
		return nil, err
	}
	out := make(map[string]string, len(values))
	for level, v := range values {
		if out[l.Fields[level].Name], err = l.JavaValue(v); err != nil {
			return nil, fmt.Errorf("partition key %q: %w", l.Fields[level].Name, err)
		}
	}
	return out, nil
}

// JavaValue spells the first value of v as Java does in a path or a REST spec, unescaped.
func (l *Layout) JavaValue(v *column.Vector) (string, error) {
	return l.javaValue(v, l.writer)
}

func (l *Layout) javaValue(v *column.Vector, writer jvm) (string, error) {
	if v.IsNull(0) {
		return l.DefaultName, nil
	}
	text, err := writer.text(v)
	return l.orDefault(text, isJavaSpace), err
}

// Path returns the directory in which Java keeps a partition, relative to the
// table's data directory. It is empty for a table without partition keys.
func (l *Layout) Path(row []byte) (string, error) {
	values, err := l.Decode(row)
	if err != nil {
		return "", err
	}
	return l.javaPath(values, l.writer)
}

func (l *Layout) javaPath(values []*column.Vector, writer jvm) (string, error) {
	dirs := make([]string, len(values))
	for level, v := range values {
		text, err := l.javaValue(v, writer)
		if err != nil {
			return "", fmt.Errorf("partition key %q: %w", l.Fields[level].Name, err)
		}
		dirs[level] = l.dir(level, text)
	}
	return strings.Join(dirs, "/"), nil
}

// Paths returns the distinct directories in which a partition's files may lie:
// Path, then those of other JVMs, then pypaimon's. None of them leads out of the data directory.
func (l *Layout) Paths(row []byte) ([]string, error) {
	values, err := l.Decode(row)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, writer := range l.writer.andOthers() {
		var path string
		if path, err = l.javaPath(values, writer); err == nil && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	for _, zone := range pythonZones {
		dirs := make([]string, len(values))
		for level, v := range values {
			dirs[level] = l.Fields[level].Name + "=" + l.pythonValue(v, zone)
		}
		path := strings.Join(dirs, "/")
		if !slices.Contains(paths, path) && !slices.Contains(strings.Split(path, "/"), "..") {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return nil, err
	}
	return paths, nil
}

func (l *Layout) pythonValue(v *column.Vector, zone string) string {
	if v.IsNull(0) {
		return l.DefaultName
	}
	return l.orDefault(pythonText(v, zone), isPythonSpace)
}

// Parse returns the values that leading directory names stand for, in any of
// the spellings, as vectors of one value. The default name gives NULL. Names that
// no partition could have are EINVAL.
func (l *Layout) Parse(dirs []string) ([]*column.Vector, error) {
	if len(dirs) > len(l.Fields) {
		return nil, refusal.Errorf(syscall.EINVAL, "%q has more levels than the table has partition keys", strings.Join(dirs, "/"))
	}
	values := make([]*column.Vector, len(dirs))
	for level, dir := range dirs {
		f := l.Fields[level]
		text, found := strings.CutPrefix(dir, Escape(f.Name)+"=")
		if !found {
			text, found = strings.CutPrefix(dir, f.Name+"=")
		}
		// pypaimon escapes nothing, so text that Java would not write is literal.
		if unescaped := Unescape(text); Escape(unescaped) == text {
			text = unescaped
		}
		if found {
			values[level], found = l.ParseValue(level, text)
		}
		if !found {
			return nil, refusal.Errorf(syscall.EINVAL, "%q is not a partition name: expected %s=VALUE with a value of type %s", dir, f.Name, f.Type)
		}
	}
	return values, nil
}

// ParseValue reads one key's unescaped value, as in a REST spec.
func (l *Layout) ParseValue(level int, text string) (*column.Vector, bool) {
	t := l.Fields[level].Type
	if text == l.DefaultName {
		return column.Nulls(t, 1), true
	}
	for _, v := range append(l.writer.zonedReadings(t, text), readings(t, text)...) {
		isJava := func(writer jvm) bool {
			java, err := l.javaValue(v, writer)
			return err == nil && java == text
		}
		isPython := func(zone string) bool { return l.pythonValue(v, zone) == text }
		if l.readable(v, 0) == text || slices.ContainsFunc(l.writer.andOthers(), isJava) || slices.ContainsFunc(pythonZones, isPython) {
			return v, true
		}
	}
	return nil, false
}

// Canonical turns leading directory names, in any spelling, into the readable ones.
func (l *Layout) Canonical(dirs []string) ([]string, error) {
	values, err := l.Parse(dirs)
	if err != nil {
		return nil, err
	}
	return l.DirsOf(values, 0), nil
}

// Row returns the partition that a directory name for every key stands for.
func (l *Layout) Row(dirs []string) ([]byte, error) {
	if len(dirs) < len(l.Fields) {
		return nil, refusal.Errorf(syscall.EINVAL, "%q lacks the partition key %s", strings.Join(dirs, "/"), l.Fields[len(dirs)].Name)
	}
	values, err := l.Parse(dirs)
	if err != nil {
		return nil, err
	}
	return column.EncodeRow(values, 0), nil
}
