package load

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/xuri/nfp"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	errUncomputed = errors.New("it is a formula whose result the file does not have; open the file in a spreadsheet and save it")
	errCellError  = errors.New("the cell has an error")
	errFewDigits  = errors.New("a spreadsheet keeps only 15 digits of a number, so its last ones may be lost; store it as text")
	errNotDate    = errors.New("it is a plain number; format the cell as a date or time")
	errOldDate    = errors.New("spreadsheets disagree about days before 1900-03-01, and have none after 9999; store it as text")
	errFineTime   = errors.New("it is finer than a millisecond, which a spreadsheet does not keep exactly; store it as text")
)

// numberStyle is what a cell's number format says about its value.
type numberStyle struct {
	isMoment  bool // a date, a time of day or both, in days
	isElapsed bool // a duration, in days
	isUTC     bool // it shows a Z, as data.xlsx does for an instant
	isText    bool
	digits    int // it is padded with zeros to as many, as postal codes are
}

// styleOfID knows the formats that a file need not spell out (ECMA-376, 18.8.30).
func styleOfID(id int) numberStyle {
	within := func(first, last int) bool { return id >= first && id <= last }
	isMoment := within(14, 22) || within(27, 36) || within(45, 47) || within(50, 58) || within(71, 81)
	return numberStyle{isMoment: isMoment, isElapsed: id == 46 || id == 79, isText: id == 49}
}

func styleOfCode(code string) (style numberStyle) {
	const longest = 255 // that Excel takes
	if strings.Trim(code, "0") == "" && len(code) <= longest {
		return numberStyle{digits: len(code)}
	}
	parser := nfp.NumberFormatParser()
	for _, section := range parser.Parse(code[:min(len(code), longest)]) {
		for _, token := range section.Items {
			style.isElapsed = style.isElapsed || token.TType == nfp.TokenTypeElapsedDateTimes
			style.isMoment = style.isMoment || style.isElapsed || token.TType == nfp.TokenTypeDateTimes
		}
	}
	style.isUTC = strings.HasSuffix(code, `"Z"`) || strings.HasSuffix(code, `\Z`)
	return style
}

// appendValue adds the value of a cell that is not empty. It returns the text that it judged.
func (w *workbook) appendValue(p *celltext.Parser, v *column.Vector, cell *sheetCell) (text []byte, err error) {
	switch text = cell.text; {
	case cell.uncomputed:
		return nil, errUncomputed
	case cell.isString():
		return text, appendCell(p, v, text)
	case cell.kind == "e":
		return text, errCellError
	case cell.kind == "b":
		text = strconv.AppendBool(nil, string(text) == "1" || string(text) == "true")
	case cell.kind != "d": // which is ISO 8601 already
		if text, err = w.numberText(cell, v.Type); err != nil {
			return cell.text, err
		}
	}
	if isBinary(v.Type) {
		return text, errors.New("bytes must be a text cell in base64")
	}
	return text, p.AppendPlain(v, text)
}

// numberText spells a number as the column's type reads it.
func (w *workbook) numberText(cell *sheetCell, t *spec.DataType) ([]byte, error) {
	f, err := strconv.ParseFloat(string(cell.text), 64)
	switch {
	case err != nil || math.IsNaN(f):
		return nil, errors.New("the workbook is damaged: the cell should have a number")
	case cell.style.isMoment && isNumber(t):
		return nil, fmt.Errorf("it is a date or time, and the column is %s", celltext.TypeName(t))
	case cell.style.isMoment:
		return w.momentText(f, cell.style, t)
	case isMoment(t) || t.Kind == spec.Time:
		return nil, errNotDate
	case len(bytes.Trim(cell.text, "0123456789")) == 0 && isText(t):
		return fmt.Appendf(nil, "%0*s", cell.style.digits, cell.text), nil
	case len(bytes.Trim(cell.text, "-0123456789")) == 0:
		return cell.text, nil
	case math.Abs(f) < 1e15 && math.Abs(f) > 1e-15:
		return strconv.AppendFloat(nil, f, 'f', -1, 64), nil // Excel stores 0.1 as 0.10000000000000001
	case math.Abs(f) >= 1e15 && bytes.ContainsAny(cell.text, "eE") && isNumber(t) && !isFloat(t):
		return nil, errFewDigits
	default:
		return strconv.AppendFloat(nil, f, 'g', -1, 64), nil
	}
}

// momentText spells a count of days as a date, a time of day or both.
func (w *workbook) momentText(serial float64, style numberStyle, t *spec.DataType) ([]byte, error) {
	epoch, first := 25569.0, 61.0 // the serials of 1970-01-01, and of the first day that all agree on
	if w.from1904 {
		epoch, first = 24107, 0
	}
	const days1970To10000 = 2932897
	isClock := serial >= 0 && serial < 1 && (!isMoment(t) || style.isElapsed)
	switch {
	case !isClock && (t.Kind == spec.Time || style.isElapsed):
		return nil, errTimeOfDay
	case !isClock && (serial < first || serial >= epoch+days1970To10000):
		return nil, errOldDate
	}
	// A serial is only near its time: LibreOffice writes 15 digits of it.
	days, fraction := math.Modf(serial)
	millis := math.Round(fraction * valuetext.MillisPerDay)
	tolerance := 0.6 * math.Pow10(int(math.Log10(max(serial, 1e4)))-14) * valuetext.MillisPerDay
	if math.Abs(fraction*valuetext.MillisPerDay-millis) > tolerance {
		return nil, errFineTime
	}
	precision := 3
	if int64(millis)%1000 == 0 {
		precision = 0
	}
	switch day := int64(days - epoch); {
	case isClock && millis == valuetext.MillisPerDay:
		return nil, errTimeOfDay
	case isClock:
		return valuetext.AppendTime(nil, int64(millis), 0, precision), nil
	case style.isUTC && t.Kind != spec.Date:
		return append(valuetext.AppendTimestamp(nil, day*valuetext.MillisPerDay+int64(millis), 0, precision, 'T'), 'Z'), nil
	case millis == 0:
		return valuetext.AppendDate(nil, day), nil
	default:
		return valuetext.AppendTimestamp(nil, day*valuetext.MillisPerDay+int64(millis), 0, precision, 'T'), nil
	}
}
