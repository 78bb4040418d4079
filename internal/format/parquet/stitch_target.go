package parquet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/spec"
)

// form is what writers differ in when they store one type. It changes the bytes of
// a chunk, but not the type that a reader shows. A zero width stands for Java's physical type.
type form struct {
	required bool
	physical format.Type // of a DECIMAL
	width    int         // of a DECIMAL, in bytes
}

// Target is the schema of a file for tools that know nothing of Paimon. VARIANT is
// JSON text, TIME has no zone, and timestamps are stored as its survey advises.
type Target struct {
	fields []spec.Field
	forms  [][]form // of each field; nil if no source holds it
	survey *Survey
	codec  format.CompressionCodec

	allOptional bool // NOT NULL does not make a column required
}

// ChooseTarget returns the schema that takes the most bytes of the sources, which
// are matched with fields. Their order does not matter. A column that none holds is
// required where its type is NOT NULL, as in their files: pyarrow cannot read two files
// together that differ so in a member of a ROW. The survey must have seen all other rows
// before the target is used to write.
func ChooseTarget(fields []spec.Field, sources []*Source, survey *Survey) *Target {
	type alike struct {
		example *Source
		bytes   int64
	}
	kinds := map[string]alike{}
	for _, s := range sources {
		key := s.formsKey()
		kinds[key] = alike{s, kinds[key].bytes + s.footer.file.dataEnd}
	}
	t := &Target{fields: fields, forms: make([][]form, len(fields)), survey: survey, codec: commonCodec(sources)}
	for _, key := range slices.SortedFunc(maps.Keys(kinds), func(a, b string) int {
		return cmp.Or(cmp.Compare(kinds[b].bytes, kinds[a].bytes), cmp.Compare(a, b))
	}) {
		if s := kinds[key].example; t.Takes(s) {
			for i, c := range s.columns {
				if c.forms != nil {
					t.forms[i] = c.forms
				}
			}
		}
	}
	return t
}

// OptionalTarget returns a schema that allows NULL in every column.
func OptionalTarget(fields []spec.Field, survey *Survey) *Target {
	t := ChooseTarget(fields, nil, survey)
	t.allOptional = true
	return t
}

// commonCodec returns the codec of the most bytes, or zstd. Our own chunks follow the
// copied ones, because parquet-go takes a column's first codec for all of its chunks.
func commonCodec(sources []*Source) format.CompressionCodec {
	bytes, best := map[format.CompressionCodec]int64{}, format.Zstd
	for _, s := range sources {
		if groups := s.footer.file.groups; len(groups) > 0 && len(groups[0].Columns) > 0 {
			bytes[groups[0].Columns[0].MetaData.V.Codec] += s.footer.file.dataEnd
		}
	}
	for _, codec := range slices.Sorted(maps.Keys(compressors)) {
		if bytes[codec] > bytes[best] {
			best = codec
		}
	}
	return best
}

func (s *Source) formsKey() string {
	var key []byte
	for _, c := range s.columns {
		for _, f := range c.forms {
			if key = append(key, 'o', byte(f.physical), byte(f.width)); f.required {
				key[len(key)-3] = 'r'
			}
		}
		key = append(key, ';')
	}
	return string(key)
}

// Takes reports whether the chunks of a source, one of those that t was chosen
// from, can stand under t. None can once the survey has ruled out nanoseconds.
func (t *Target) Takes(s *Source) bool {
	for i, c := range s.columns {
		if c.forms != nil && t.forms[i] != nil && !slices.Equal(c.forms, t.forms[i]) {
			return false
		}
	}
	return t.survey.AllowsNanos()
}

// Key names the schema: the same rows under targets of one key are the same bytes.
func (t *Target) Key() (string, error) {
	w, err := NewPortableWriter(nil, t)
	if err != nil {
		return "", err
	}
	data, err := thrift.Marshal(compact, &w.footer)
	return fmt.Sprintf("%s %x", t.codec, sha256.Sum256(data)), err
}

// Whole returns the source for a file that NewPortableWriter wrote under the stitcher's target.
func (f *Footer) Whole() *Source {
	s := &Source{footer: f, columns: make([]sourceColumn, len(f.file.root.children))}
	for i, e := range f.file.root.children {
		s.columns[i].leaves = e.appendLeaves(nil)
	}
	return s
}

func (e *element) appendLeaves(leaves []*element) []*element {
	if e.isLeaf() {
		return append(leaves, e)
	}
	for _, child := range e.children {
		leaves = child.appendLeaves(leaves)
	}
	return leaves
}
