package load

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/celltext"
)

const (
	maxSharedBytes = 128 << 20 // the text that a workbook's cells share, which is held in memory
	maxPartBytes   = 32 << 20  // the list of sheets, or the styles
)

var (
	errManyStrings = fmt.Errorf("%w of %d MiB for a workbook's shared strings; save it as CSV", celltext.ErrLimit, maxSharedBytes>>20)
	errLongPart    = fmt.Errorf("%w of %d MiB for a workbook's styles or list of sheets", celltext.ErrLimit, maxPartBytes>>20)
)

// workbook is the parts of an xlsx file that the cells of its sheets refer to (ECMA-376).
type workbook struct {
	parts  map[string]*zip.File // by name in lower case
	sheets []sheet              // those that are not hidden
	styles []numberStyle

	from1904 bool
	// uncomputed says that the writer stored no results of formulas, or stand-ins such as 0.
	uncomputed bool

	shared       []byte
	sharedBounds []int32 // string i is between i and i+1
	memory       budget.Hold
}

type sheet struct{ name, part string }

func errDamaged(err error) error {
	if _, isFault := errors.AsType[*Error](err); isFault {
		return err
	}
	return faultf(0, "the workbook is damaged: %w", err)
}

func readWorkbook(ctx context.Context, in *input) (*workbook, error) {
	const magic = "PK\x03\x04"
	if start, err := in.bytesAt(0, len(magic)); err != nil {
		return nil, err
	} else if !strings.HasPrefix(magic, string(start)) {
		return nil, faultf(0, "the file is not xlsx; if it is .xls, text or has a password, save it as an Excel workbook without one")
	}
	archive, err := zip.NewReader(in.src, in.size)
	if err != nil {
		return nil, &Error{Cause: unfinished(fmt.Errorf("the workbook is cut short: %w", err))}
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	w, left := &workbook{parts: map[string]*zip.File{}, sharedBounds: []int32{0}}, uint64(in.expansionLimit())
	for _, part := range archive.File {
		if part.UncompressedSize64 > left { // archive/zip holds each part to its stated size
			return nil, &Error{Cause: errExpansion}
		}
		w.parts[strings.ToLower(part.Name)], left = part, left-part.UncompressedSize64
	}
	if err := w.read(ctx); err != nil {
		w.memory.Release()
		return nil, err
	}
	return w, nil
}

func (w *workbook) read(ctx context.Context) error {
	root, err := w.relationships("")
	if err != nil {
		return err
	}
	var book struct {
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	bookPart := root.ofKind("officeDocument")
	if err := w.decode(bookPart, &book); err != nil {
		return err
	}
	related, err := w.relationships(bookPart)
	if err != nil {
		return err
	}
	w.from1904, w.uncomputed = book.Properties.From1904, book.Calculation.OnLoad
	seen := map[string]bool{}
	for _, s := range book.Sheets {
		r := related[s.ID]
		if seen[strings.ToLower(r.part)] {
			return errDamaged(errors.New("two sheets are the same part"))
		} else if r.kind != "chartsheet" && (s.State == "" || s.State == "visible") {
			w.sheets, seen[strings.ToLower(r.part)] = append(w.sheets, sheet{s.Name, r.part}), true
		}
	}
	if part := related.ofKind("styles"); part != "" {
		if err := w.readStyles(part); err != nil {
			return err
		}
	}
	if part := related.ofKind("sharedStrings"); part != "" {
		return w.readShared(ctx, part)
	}
	return nil
}

type relationship struct{ kind, part string }

// relationships are by id.
type relationships map[string]relationship

func (all relationships) ofKind(kind string) string {
	for _, r := range all {
		if r.kind == kind {
			return r.part
		}
	}
	return ""
}

// relationships returns those of a part, or with no name those of the package.
func (w *workbook) relationships(part string) (relationships, error) {
	var list struct {
		Items []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	dir, name := path.Split(part)
	if err := w.decode(dir+"_rels/"+name+".rels", &list); err != nil {
		return nil, err
	}
	all := relationships{}
	for _, item := range list.Items {
		target, isAbsolute := strings.CutPrefix(item.Target, "/")
		if !isAbsolute {
			target = path.Join(dir, target)
		}
		all[item.ID] = relationship{path.Base(item.Type), target}
	}
	return all, nil
}

// part is the XML of one file in the archive. Its reader sets limit.left as it goes.
type part struct {
	*xml.Decoder
	io.Closer
	limit *limitedReader
}

func (w *workbook) openPart(name string, limit int64, cause error) (*part, error) {
	file := w.parts[strings.ToLower(name)]
	if file == nil {
		return nil, errDamaged(fmt.Errorf("it lacks the part %q", name))
	}
	content, err := file.Open()
	if err != nil {
		return nil, errDamaged(err)
	}
	limited := &limitedReader{content, limit, cause}
	return &part{xml.NewDecoder(limited), content, limited}, nil
}

func (w *workbook) decode(name string, into any) error {
	p, err := w.openPart(name, maxPartBytes, errLongPart)
	if err != nil {
		return err
	}
	defer p.Close()
	if err = p.Decode(into); err == nil {
		_, err = io.Copy(io.Discard, p.limit) // the checksum is at the end
	}
	if err != nil {
		return errDamaged(err)
	}
	return nil
}

func (w *workbook) readStyles(name string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	if err := w.decode(name, &styles); err != nil {
		return err
	}
	custom := map[int]numberStyle{}
	for _, f := range styles.Formats {
		custom[f.ID] = styleOfCode(f.Code)
	}
	for _, cell := range styles.Cells {
		style, isCustom := custom[cell.ID]
		if !isCustom {
			style = styleOfID(cell.ID)
		}
		w.styles = append(w.styles, style)
	}
	return nil
}

func (w *workbook) readShared(ctx context.Context, name string) error {
	p, err := w.openPart(name, maxRecord, errLongRecord)
	if err != nil {
		return err
	}
	defer p.Close()
	// Once, since growing by steps would hold the strings twice. Their XML is longer than they are.
	size := int64(min(w.parts[strings.ToLower(name)].UncompressedSize64, maxSharedBytes))
	if err := w.memory.GrowTo(ctx, size); err != nil {
		return err
	}
	for w.shared = make([]byte, 0, size); ctx.Err() == nil; {
		token, err := p.RawToken()
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "si" {
			w.shared, err = p.appendString(w.shared)
			w.sharedBounds, p.limit.left = append(w.sharedBounds, int32(len(w.shared))), maxRecord
		}
		if err == io.EOF { //nolint:errorlint // the contract of RawToken
			return nil
		} else if err != nil {
			return errDamaged(err)
		} else if len(w.shared)+4*len(w.sharedBounds) > maxSharedBytes {
			return &Error{Cause: errManyStrings}
		}
	}
	return ctx.Err()
}
