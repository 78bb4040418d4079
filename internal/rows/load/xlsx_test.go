package load

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// The styles of testBook, by their index.
const (
	dateStyle = 1 + iota
	customDateStyle
	elapsedStyle
	zerosStyle
	unitStyle
)

// testBook is the parts of a workbook that a test varies.
type testBook struct {
	settings, shared string
	sheets           []string // what is in each worksheet element; one that starts with ! is hidden
}

func (b testBook) String() string {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	add := func(name, content string) { must.Get(io.WriteString(must.Get(archive.Create(name)), content)) }
	link := func(id, kind, target string) string {
		return fmt.Sprintf(`<Relationship Id=%q Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/%s" Target=%q/>`, id, kind, target)
	}
	links, sheets := link("a", "styles", "styles.xml")+link("b", "sharedStrings", "/xl/SharedStrings.xml"), ""
	for i, content := range b.sheets {
		name := fmt.Sprint("S", i)
		content, isHidden := strings.CutPrefix(content, "!")
		links += link(name, "worksheet", "worksheets/"+name+".xml")
		sheets += fmt.Sprintf(`<sheet name=%q r:id=%[1]q state=%q/>`, name, map[bool]string{false: "visible", true: "hidden"}[isHidden])
		add("xl/worksheets/"+name+".xml", `<?xml version="1.0" encoding="UTF-8"?><worksheet>`+content+"</worksheet>\n")
	}
	add("_rels/.rels", "<Relationships>"+link("a", "officeDocument", "xl/workbook.xml")+"</Relationships>")
	add("xl/_rels/workbook.xml.rels", "<Relationships>"+links+"</Relationships>")
	add("xl/workbook.xml", "<workbook>"+b.settings+"<sheets>"+sheets+"</sheets></workbook>")
	add("xl/sharedStrings.xml", "<sst>"+b.shared+"</sst>")
	add("xl/styles.xml", `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[$-409]dd\.mm\.yyyy\ hh:mm;@"/><numFmt numFmtId="165" formatCode="[h]:mm"/>
		<numFmt numFmtId="166" formatCode="00000"/><numFmt numFmtId="167" formatCode="[Red]0.0E+00 &quot;days&quot;"/></numFmts><cellXfs><xf numFmtId="0"/>
		<xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="165"/><xf numFmtId="166"/><xf numFmtId="167"/></cellXfs></styleSheet>`)
	must.OK(archive.Close())
	return file.String()
}

func inline(text string) string { return `<c t="inlineStr"><is><t>` + text + `</t></is></c>` }

func number(style int, value string) string {
	return fmt.Sprintf(`<c s="%d"><v>%s</v></c>`, style, value)
}

func sheetOf(rows ...string) string {
	return "<sheetData><row>" + strings.Join(rows, "</row><row>") + "</row></sheetData>"
}

func TestCells(t *testing.T) {
	const shared = `<si><t>a</t></si><si><r><rPr><b/></rPr><t>東</t></r><r><t xml:space="preserve"> 京_x000D__x005F_x0041_</t></r><rPh><t>トウ</t></rPh></si>`
	for _, c := range []struct{ settings, typ, cell, want string }{
		{"", "STRING", `<c t="s"><v>1</v></c>`, `"東 京\r_x0041_"`},
		{"", "STRING", `<c t="s"><v>2</v></c>`, "refused: lacks the shared string"},
		{"", "STRING", inline("_xD83D__xDE00_ &amp;"), `"😀 &"`},
		{"", "INT", inline(" 12 "), "12"},
		{"", "BOOLEAN", `<c t="b"><v>1</v></c>`, "true"},
		{"", "DECIMAL(5, 2)", number(0, "19.989999999999998"), `"19.99"`},
		{"", "DECIMAL(5, 2)", number(0, "0.30000000000000004"), "refused: would round"},
		{"", "DOUBLE", number(unitStyle, "1.5E-3"), "0.0015"},
		{"", "BIGINT", number(0, "9007199254740993"), "9007199254740993"},
		{"", "BIGINT", number(0, "1.23456789012345E+18"), "refused: only 15 digits"},
		{"", "STRING", number(zerosStyle, "123"), `"00123"`},
		{"", "STRING", number(0, "0.10000000000000001"), `"0.1"`},
		{"", "DATE", number(dateStyle, "46053"), `"2026-01-31"`},
		{`<workbookPr date1904="1"/>`, "DATE", number(dateStyle, "44591"), `"2026-01-31"`},
		{`<workbookPr date1904="false"/>`, "STRING", number(customDateStyle, "46053.5"), `"2026-01-31T12:00:00"`},
		{"", "TIMESTAMP(0)", number(customDateStyle, "46053.4305671296"), `"2026-01-31T10:20:01"`},
		{"", "TIMESTAMP(6)", number(customDateStyle, "46053.500000002"), "refused: finer than a millisecond"},
		{"", "TIMESTAMP(0)", `<c t="d"><v>2026-01-31T10:00:00</v></c>`, `"2026-01-31T10:00:00"`},
		{"", "DATE", number(customDateStyle, "46053.5"), "refused: time of day"},
		{"", "DATE", number(dateStyle, "60"), "refused: before 1900-03-01"},
		{"", "DATE", number(0, "46053"), "refused: plain number"},
		{"", "INT", number(dateStyle, "46053"), "refused: it is a date"},
		{"", "TIME(0)", number(elapsedStyle, "0.75"), `"18:00:00"`},
		{"", "STRING", number(elapsedStyle, "100.5"), "refused: not a time of day"},
		{"", "INT", `<c><f>1+1</f><v>2</v></c>`, "2"},
		{"", "STRING", `<c t="str"><f>"a"</f><v>a</v></c>`, `"a"`},
		{"", "INT", `<c><f>1+1</f><v/></c>`, "refused: formula"},
		{`<calcPr fullCalcOnLoad="1"/>`, "INT", `<c><f>1+1</f><v>0</v></c>`, "refused: formula"},
		{"", "STRING", `<c t="e"><f>1/0</f><v>#DIV/0!</v></c>`, `refused: row 2, column "v", value "#DIV/0!"`},
	} {
		if !strings.HasPrefix(c.want, "refused") {
			c.want = "v " + c.want
		}
		book := testBook{c.settings, shared, []string{sheetOf(inline("v"), c.cell)}}
		example{c.cell, "", "v " + c.typ, book.String(), c.want}.check(t, XLSX)
	}
}

func TestSheets(t *testing.T) {
	header, first, second := inline("ID ")+inline("name"), number(0, "1")+inline("a"), number(0, "2")+inline("b")
	clean := sheetOf(header, first, second)
	merged := func(area string) string { return `<mergeCells><mergeCell ref="` + area + `"/></mergeCells>` }
	for _, c := range []struct {
		name, words string
		sheets      []string
		want        string
	}{
		{"titles and blank rows", "", []string{sheetOf(inline("Report"), "", header, first, `<c s="1"/>`, second, `<c t="str"><f>""</f><v></v></c>`) + merged("A1:B1")}, ""},
		{"a margin", "", []string{sheetOf("<c/>"+header, "<c/>"+first, strings.Replace(second, "<c", `<c r="B3"`, 1))}, ""},
		{"a prefix", "", []string{strings.NewReplacer("</", "</x:", "<", "<x:").Replace(clean)}, ""},
		{"other sheets", "", []string{sheetOf(inline("Notes")), "<sheetData/>", clean, "!" + clean}, ""},
		{"noheader", "noheader", []string{sheetOf(first, second)}, ""},
		{"ignoreextra", "ignoreextra", []string{sheetOf(header+inline("x"), first+`<c t="e"><v>#N/A</v></c>`+inline("y"), second)}, ""},
		{"a gap", "", []string{sheetOf(header, `<c r="B2"><v>7</v></c>`)}, `id,name null,"7"`},
		{"two sheets", "", []string{clean, clean}, `refused: "S0" and "S1"`},
		{"no rows", "", []string{"<sheetData/>"}, "refused: empty"},
		{"no header", "", []string{sheetOf(first)}, "refused: as/noheader"},
		{"a stray cell", "", []string{sheetOf(header, first+inline("note"))}, `refused: row 2, value "note"`},
		{"merged values", "", []string{clean + merged("B2:B3")}, "refused: B2:B3 are merged"},
		{"a cell twice", "", []string{sheetOf(header, first+`<c r="A2"><v>1</v></c>`)}, "refused: out of place"},
		{"bad XML", "", []string{clean + "<"}, "refused: damaged"},
		{"a word for text", "semicolon", []string{clean}, "refused: as/semicolon does not apply"},
	} {
		example{c.name, c.words, "", testBook{sheets: c.sheets}.String(), cmp.Or(c.want, twoPeople)}.check(t, XLSX)
	}
	example{"xls", "", "", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "refused: not xlsx"}.check(t, XLSX)
}

func TestWorkbookExpansion(t *testing.T) {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	must.Get(archive.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", Method: zip.Deflate, UncompressedSize64: 1 << 30}))
	must.OK(archive.Close())
	example{"a bomb", "", "", file.String(), "refused: expands too far"}.check(t, XLSX)
}

func TestSharedStringsCountAsOftenAsTheyAreUsed(t *testing.T) {
	rows := append([]string{inline("id") + inline("x")}, slices.Repeat([]string{number(0, "1") + `<c t="s"><v>0</v></c>`}, 400)...)
	book := testBook{shared: "<si><t>" + strings.Repeat("a", 1<<20) + "</t></si>", sheets: []string{sheetOf(rows...)}}
	example{"one long string", "ignoreextra", "", book.String(), "refused: expands too far"}.check(t, XLSX)
}

func FuzzSheet(f *testing.F) {
	f.Add(sheetOf(inline("id")+inline("name")+inline("at"), number(0, "1")+`<c r="B2" t="s"><f/><v>0</v></c>`+number(dateStyle, "46053.5")), "<si><r><t>_x0041_</t></r></si>")
	f.Fuzz(func(t *testing.T, sheet, shared string) {
		checkAnyFile(t, []byte(testBook{shared: shared, sheets: []string{sheet}}.String()), optionsOf(t, XLSX, "", people+", at TIMESTAMP(3)"))
	})
}

func FuzzNumberFormat(f *testing.F) {
	f.Add(`[$-409]dd\.mm "at" [h]:mm AM/PM;[Red]0.0E+00_)`)
	f.Fuzz(func(t *testing.T, code string) {
		if style := styleOfCode(code); style.isMoment && style.digits > 0 {
			t.Fatalf("%q is both a date and a padded number", code)
		}
	})
}
