package filter

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"
)

// pattern is a compiled LIKE pattern: the runs between its % signs. Each run is
// the literal texts between its _ signs.
type pattern struct{ runs [][][]byte }

// compilePattern takes one escape character, or "" for none.
func compilePattern(text, escape string) (*pattern, error) {
	p := &pattern{runs: [][][]byte{{nil}}}
	escaped := false
	for _, c := range text {
		run := &p.runs[len(p.runs)-1]
		switch {
		case !escaped && string(c) == escape:
			escaped = true
		case !escaped && c == '%':
			p.runs = append(p.runs, [][]byte{nil})
		case !escaped && c == '_':
			*run = append(*run, nil)
		default:
			last := &(*run)[len(*run)-1]
			*last, escaped = utf8.AppendRune(*last, c), false
		}
	}
	if escaped {
		return nil, errors.New("the pattern ends with its escape character")
	}
	return p, nil
}

var patternEscaper = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

// String spells the pattern with the default escape character.
func (p *pattern) String() string {
	runs := make([]string, len(p.runs))
	for i, run := range p.runs {
		texts := make([]string, len(run))
		for j, text := range run {
			texts[j] = patternEscaper.Replace(string(text))
		}
		runs[i] = strings.Join(texts, "_")
	}
	return strings.Join(runs, "%")
}

// prefix is the text that every match starts with.
func (p *pattern) prefix() []byte { return p.runs[0][0] }

// match takes each run at its earliest place, which is always safe, so it never
// backtracks over an earlier one.
func (p *pattern) match(s []byte) bool {
	s, ok := cutRun(s, p.runs[0])
	if !ok || len(p.runs) == 1 {
		return ok && len(s) == 0
	}
	last := len(p.runs) - 1
	for _, run := range p.runs[1:last] {
		if s, ok = findRun(s, run, false); !ok {
			return false
		}
	}
	if run := p.runs[last]; len(run) == 1 {
		return bytes.HasSuffix(s, run[0])
	}
	_, ok = findRun(s, p.runs[last], true)
	return ok
}

// cutRun matches a run at the start of s, and returns what follows.
func cutRun(s []byte, run [][]byte) (rest []byte, ok bool) {
	for i, text := range run {
		if i > 0 {
			if len(s) == 0 {
				return nil, false
			}
			_, size := utf8.DecodeRune(s)
			s = s[size:]
		}
		if s, ok = bytes.CutPrefix(s, text); !ok {
			return nil, false
		}
	}
	return s, true
}

// findRun returns what follows the first match of a run in s.
func findRun(s []byte, run [][]byte, atEnd bool) (rest []byte, ok bool) {
	for {
		start := bytes.Index(s, run[0])
		if start < 0 {
			return nil, false
		}
		s = s[start:]
		if rest, ok = cutRun(s, run); ok && (!atEnd || len(rest) == 0) {
			return rest, true
		}
		if len(s) == 0 {
			return nil, false
		}
		_, size := utf8.DecodeRune(s)
		s = s[size:]
	}
}
