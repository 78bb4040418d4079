package render

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/spec"
)

// formVersion goes into the names of parts. Raise it when the same rows get other
// bytes, so that a mirror does not keep the old ones.
const formVersion = 1

// Form is how rows become the bytes of a file.
type Form struct {
	Format  Format
	Dialect dialect.Dialect
	Gzip    bool
}

// IsText reports whether the format has one line a row.
func (f Format) IsText() bool { return f == CSV || f == TSV || f == JSONL }

// Identity names the bytes of a part with these fields in this form.
func (f Form) Identity(fields []spec.Field) func(*parts.Part) string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	shared := digest("%d %s %q %t %q", formVersion, f.Format, f.Dialect, f.Gzip, names)
	return func(part *parts.Part) string { return digest("%s %s", shared, part.Identity) }
}

// writeText writes rows as lines, or as one gzip member of them.
func (f Form) writeText(ctx context.Context, w io.Writer, lines *lineFormat, src *source) error {
	if !f.Gzip {
		return writeLines(ctx, w, lines, src)
	}
	member := gzip.NewWriter(w)
	if err := writeLines(ctx, member, lines, src); err != nil {
		return err
	}
	return member.Close()
}

// withoutHeader returns the format of the lines that follow others.
func (f *lineFormat) withoutHeader() *lineFormat {
	body := *f
	body.header = nil
	return &body
}

// digest returns 32 hexadecimal digits that stand for some formatted values.
func digest(format string, args ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return hex.EncodeToString(sum[:16])
}
