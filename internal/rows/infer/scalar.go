package infer

import (
	"bytes"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/spec"
)

// candidate is a type that a column may get. Of those that hold all its values, the first is chosen.
type candidate int

const (
	boolean candidate = iota
	bigint
	double
	decimal
	date
	timeOfDay
	timestamp
	fineTimestamp
	instant
	fineInstant
	candidates
)

var candidateTypes = [candidates]spec.DataType{
	boolean: {Kind: spec.Boolean}, bigint: {Kind: spec.BigInt}, double: {Kind: spec.Double},
	date: {Kind: spec.Date}, timeOfDay: {Kind: spec.Time, Precision: 3},
	timestamp: {Kind: spec.Timestamp, Precision: 6}, fineTimestamp: {Kind: spec.Timestamp, Precision: 9},
	instant: {Kind: spec.TimestampLTZ, Precision: 6}, fineInstant: {Kind: spec.TimestampLTZ, Precision: 9},
}

// candidateSet has a bit for each candidate.
type candidateSet uint

const allCandidates candidateSet = 1<<candidates - 1

func (s candidateSet) has(c candidate) bool { return s&(1<<c) != 0 }

// The precisions of DECIMAL that are chosen. The first is stored in 64 bits.
const (
	usualDigits = 18
	mostDigits  = 38
)

// scalars is what the values of a column have shown so far.
type scalars struct {
	ruledOut candidateSet
	hasValue bool // other than NaN and Infinity, which may be words

	whole, scale int  // the most digits before and after the decimal mark
	scalesDiffer bool // not all numbers have scale digits
	hasPadding   bool // as in 12.50
}

func (s *scalars) dataType() *spec.DataType {
	// Amounts keep their zeros, and a long whole number is more likely an id than a measure.
	isExact := s.hasPadding && !s.scalesDiffer || s.scale == 0 && s.ruledOut.has(bigint) || s.ruledOut.has(double)
	for c := range candidates {
		switch {
		case !s.hasValue || s.ruledOut.has(c) || c == double && isExact && !s.ruledOut.has(decimal):
		case c == decimal && s.whole+s.scale <= usualDigits:
			return &spec.DataType{Kind: spec.Decimal, Precision: usualDigits, Scale: s.scale}
		case c == decimal:
			return &spec.DataType{Kind: spec.Decimal, Precision: mostDigits, Scale: s.scale}
		default:
			return new(candidateTypes[c])
		}
	}
	return stringType()
}

// judge tries values as each candidate.
type judge struct {
	parser  celltext.Parser
	mark    byte // the decimal mark of cells
	vectors [candidates]*column.Vector
}

func newJudge(d dialect.Dialect) *judge {
	j := &judge{mark: '.'}
	j.parser.Style = celltext.Style{DayFirst: d.DateOrder == dialect.DayFirst, MonthFirst: d.DateOrder == dialect.MonthFirst}
	if d.DecimalComma {
		j.mark = ','
	}
	return j
}

// loads returns the set of c if text loads as it, else the empty set.
func (j *judge) loads(s *scalars, c candidate, text []byte) candidateSet {
	if s.ruledOut.has(c) {
		return 0
	}
	if v := j.vectors[c]; v == nil || v.Len == column.BatchRows {
		j.vectors[c] = column.New(&candidateTypes[c], column.BatchRows)
	}
	if j.parser.Append(j.vectors[c], text) != nil {
		return 0
	}
	return 1 << c
}

// addCell takes text that may spell any type. A blank one is NULL.
func (j *judge) addCell(s *scalars, text []byte) {
	switch text = celltext.TrimSpace(text); {
	case len(text) == 0 || s.ruledOut == allCandidates:
	case bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false")):
		s.keep(1 << boolean)
	case !j.addNumber(s, text, j.mark):
		j.addString(s, text)
	}
}

func (s *scalars) keep(possible candidateSet) {
	s.ruledOut, s.hasValue = s.ruledOut|allCandidates&^possible, true
}

// addString takes text that is not a plain number or a boolean.
func (j *judge) addString(s *scalars, text []byte) {
	switch hasClock := bytes.IndexByte(text, ':') >= 0; {
	case !bytes.ContainsAny(text, "0123456789") && j.loads(s, double, text) != 0:
		s.ruledOut |= allCandidates &^ (1 << double)
	case len(bytes.Trim(text, "0123456789")) == 0: // 20260131 may be a number or a code
		s.keep(0)
	case len(text) > 2 && text[2] == ':': // 1:30 may be a ratio or a duration
		s.keep(j.loads(s, timeOfDay, text))
	default:
		possible := j.loads(s, timestamp, text)
		if possible != 0 {
			possible |= 1 << fineTimestamp
		} else if possible = j.loads(s, fineTimestamp, text); possible == 0 && hasClock && j.loads(&scalars{}, fineTimestamp, text) == 0 {
			possible = j.loads(s, instant, text) | j.loads(s, fineInstant, text) // it has a zone, or is no time
		}
		if !hasClock {
			possible |= j.loads(s, date, text)
		}
		s.keep(possible)
	}
}

// addNumber returns false unless text is a number with nothing that a number would lose:
// no plus, as a telephone number has, no leading zero, and no groups.
func (j *judge) addNumber(s *scalars, text []byte, mark byte) bool {
	rest := bytes.TrimPrefix(text, []byte("-"))
	whole, scale := countDigits(rest), 0
	if whole > 1 && rest[0] == '0' {
		return false
	}
	if rest = rest[whole:]; len(rest) > 1 && rest[0] == mark {
		scale = countDigits(rest[1:])
		rest = rest[1+scale:]
	}
	hasExponent := len(rest) > 1 && rest[0]|0x20 == 'e'
	if whole+scale == 0 || len(rest) > 0 && !hasExponent {
		return false
	}
	j.parser.Style.DecimalComma = mark == ','
	possible := j.loads(s, double, text)
	s.scalesDiffer = s.scalesDiffer || s.hasValue && scale != s.scale
	s.hasPadding = s.hasPadding || scale > 1 && text[len(text)-1] == '0'
	if s.whole, s.scale = max(s.whole, whole), max(s.scale, scale); !hasExponent && s.whole+s.scale <= mostDigits {
		possible |= 1 << decimal
	}
	if scale == 0 && !hasExponent {
		possible |= j.loads(s, bigint, text)
	}
	s.keep(possible)
	return true
}

func countDigits(text []byte) (n int) {
	for n < len(text) && text[n]-'0' < 10 {
		n++
	}
	return n
}
