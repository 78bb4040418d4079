package filter

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	maxDepth  = 64       // of parentheses; bounds every recursion in this package
	maxLength = 64 << 10 // bytes
)

// Parse reads a condition on these columns:
//
//	or      = and {OR and}
//	and     = not {AND not}
//	not     = {NOT} ( "(" or ")" | TRUE | FALSE | literal compare column | column [test] )
//	test    = compare literal | IS [NOT] NULL | [NOT] IN "(" literal {"," literal} ")"
//	        | [NOT] BETWEEN literal AND literal | [NOT] LIKE string [ESCAPE string]
//	compare = "=" | "==" | "!=" | "<>" | "<" | "<=" | ">" | ">=" | EQ | NE | LT | LE | GT | GE
//	literal = number | [DATE | TIME | TIMESTAMP] string | X'hex' | TRUE | FALSE | NULL
//
// EQ and its like are keywords only where compare belongs, so a column may have
// such a name. A literal takes the type of its column. An error is an EINVAL that
// gives the position, in characters from 1, and the cause.
func Parse(text string, fields []spec.Field) (*Expr, error) {
	e, err := parse(text, fields)
	if fault, ok := errors.AsType[*problem](err); ok {
		position := utf8.RuneCountInString(text[:fault.offset]) + 1
		return nil, refusal.Errorf(syscall.EINVAL, "bad filter at position %d: %s", position, fault.cause)
	}
	return e, err
}

func parse(text string, fields []spec.Field) (*Expr, error) {
	if len(text) > maxLength {
		return nil, token{from: maxLength}.errorf("a filter may have at most %d bytes", maxLength)
	}
	for i, c := range text {
		if c == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			return nil, token{from: i}.errorf("this is not UTF-8")
		}
	}
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	p := &parser{source: text, tokens: tokens, fields: fields}
	e, err := p.or(false)
	if err == nil && p.peek().kind != tokenEnd {
		return nil, p.expected("AND, OR or the end")
	}
	return e, err
}

// parser's methods take negate when an odd number of NOTs is above them.
type parser struct {
	source string
	tokens []token // those left; tokenEnd is never taken
	fields []spec.Field
	depth  int
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(text string) bool {
	if !p.peek().is(text) {
		return false
	}
	p.next()
	return true
}

func (p *parser) expected(what string) error {
	t := p.peek()
	if t.kind == tokenEnd {
		return t.errorf("expected %s, but the filter ends", what)
	}
	return t.errorf("expected %s, found %s", what, p.source[t.from:t.to])
}

func (p *parser) or(negate bool) (*Expr, error)  { return p.series(opOr, negate, p.and) }
func (p *parser) and(negate bool) (*Expr, error) { return p.series(opAnd, negate, p.not) }

func (p *parser) series(op operator, negate bool, operand func(bool) (*Expr, error)) (*Expr, error) {
	var parts []*Expr
	for more := true; more; more = p.accept(operatorNames[op]) {
		part, err := operand(negate)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return join(op.negatedIf(negate), parts...), nil
}

func (p *parser) not(negate bool) (*Expr, error) {
	for p.accept("NOT") {
		negate = !negate
	}
	switch first := p.peek(); {
	case p.accept("("):
		if p.depth++; p.depth > maxDepth {
			return nil, first.errorf("parentheses may nest at most %d deep", maxDepth)
		}
		e, err := p.or(negate)
		if p.depth--; err == nil && !p.accept(")") {
			return nil, p.expected("AND, OR or )")
		}
		return e, err
	case p.atLiteral():
		return p.mirroredComparison(negate)
	}
	field, err := p.column()
	if err != nil {
		return nil, err
	}
	return p.test(field, negate)
}

var comparisons = map[string]struct{ op, mirrored operator }{
	"=": {opIn, opIn}, "==": {opIn, opIn}, "!=": {opNotIn, opNotIn}, "<>": {opNotIn, opNotIn},
	"<": {opLess, opGreater}, "<=": {opAtMost, opAtLeast}, ">": {opGreater, opLess}, ">=": {opAtLeast, opAtMost},
	// For paths that Hive partitioning would misread, or that Windows would refuse.
	"eq": {opIn, opIn}, "ne": {opNotIn, opNotIn},
	"lt": {opLess, opGreater}, "le": {opAtMost, opAtLeast}, "gt": {opGreater, opLess}, "ge": {opAtLeast, opAtMost},
}

func (p *parser) atComparison() bool {
	name := strings.ToLower(p.peek().text)
	_, found := comparisons[name]
	return found && p.peek().is(name)
}

// mirroredComparison reads what starts with a literal.
func (p *parser) mirroredComparison(negate bool) (*Expr, error) {
	value, err := p.literal()
	switch {
	case err != nil:
		return nil, err
	case !p.atComparison() && (value.is("TRUE") || value.is("FALSE")):
		return constant(value.is("TRUE") != negate), nil
	case !p.atComparison():
		return nil, p.expected("a comparison such as EQ or LT")
	}
	op := comparisons[strings.ToLower(p.next().text)].mirrored
	field, err := p.column()
	if err != nil {
		return nil, err
	}
	return comparison(field, op.negatedIf(negate), value)
}

func (p *parser) test(field spec.Field, negate bool) (*Expr, error) {
	if p.atComparison() {
		op := comparisons[strings.ToLower(p.next().text)].op
		return p.compareWithNext(field, op.negatedIf(negate))
	}
	if p.accept("IS") {
		negate = negate != p.accept("NOT")
		if !p.accept("NULL") {
			return nil, p.expected("NULL")
		}
		return &Expr{op: opNull.negatedIf(negate), field: field}, nil
	}
	not := p.accept("NOT")
	negate = negate != not
	switch keyword := p.peek(); {
	case p.accept("IN"):
		return p.in(field, negate)
	case p.accept("BETWEEN"):
		return p.between(field, negate)
	case p.accept("LIKE"):
		if !isText(field.Type) {
			return nil, keyword.errorf("LIKE needs text, and column %q is %s", field.Name, field.Type)
		}
		return p.like(field, negate)
	case not:
		return nil, p.expected("IN, BETWEEN or LIKE")
	case field.Type.Kind == spec.Boolean:
		return comparison(field, opIn.negatedIf(negate), literal{token: token{kind: tokenWord, text: "TRUE"}})
	}
	return nil, p.expected("a comparison such as EQ or LT, or IS, IN, BETWEEN or LIKE")
}

func (p *parser) compareWithNext(field spec.Field, op operator) (*Expr, error) {
	value, err := p.literal()
	if err != nil {
		return nil, err
	}
	return comparison(field, op, value)
}

func (p *parser) in(field spec.Field, negate bool) (*Expr, error) {
	if !p.accept("(") {
		return nil, p.expected("(")
	}
	var values []literal
	for more := true; more; more = p.accept(",") {
		value, err := p.literal()
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if !p.accept(")") {
		return nil, p.expected(", or )")
	}
	return membership(field, opIn.negatedIf(negate), values)
}

func (p *parser) between(field spec.Field, negate bool) (*Expr, error) {
	low, err := p.compareWithNext(field, opAtLeast.negatedIf(negate))
	if err != nil {
		return nil, err
	}
	if !p.accept("AND") {
		return nil, p.expected("AND")
	}
	high, err := p.compareWithNext(field, opAtMost.negatedIf(negate))
	if err != nil {
		return nil, err
	}
	return join(opAnd.negatedIf(negate), low, high), nil
}

func (p *parser) like(field spec.Field, negate bool) (*Expr, error) {
	if p.accept("NULL") {
		return constant(false), nil
	}
	if p.peek().kind != tokenString {
		return nil, p.expected("a pattern in single quotes")
	}
	text, escape := p.next(), `\`
	if p.accept("ESCAPE") {
		if t := p.peek(); t.kind != tokenString || utf8.RuneCountInString(t.text) > 1 {
			return nil, p.expected("one character in single quotes")
		}
		escape = p.next().text
	}
	compiled, err := compilePattern(text.text, escape)
	if err != nil {
		return nil, text.errorf("%v", err)
	}
	return &Expr{op: opLike.negatedIf(negate), field: field, pattern: compiled}, nil
}

func (p *parser) atTypedLiteral() bool {
	t := p.peek()
	return (t.is("DATE") || t.is("TIME") || t.is("TIMESTAMP")) && p.tokens[1].kind == tokenString
}

func (p *parser) atLiteral() bool {
	t := p.peek()
	return t.kind == tokenString || t.kind == tokenBinary || t.kind == tokenNumber ||
		t.is("TRUE") || t.is("FALSE") || t.is("NULL") || p.atTypedLiteral()
}

func (p *parser) literal() (literal, error) {
	switch t := p.peek(); {
	case p.atTypedLiteral():
		keyword := strings.ToUpper(p.next().text)
		return literal{token: p.next(), keyword: keyword}, nil
	case p.atLiteral():
		return literal{token: p.next()}, nil
	case t.kind == tokenWord || t.kind == tokenColumn:
		return literal{}, p.expected("a value (text goes in single quotes)")
	}
	return literal{}, p.expected("a value")
}

// column finds a column by its exact name or, if it is not quoted, by the only
// name that differs just in case.
func (p *parser) column() (spec.Field, error) {
	t := p.peek()
	if t.kind != tokenWord && t.kind != tokenColumn {
		return spec.Field{}, p.expected("a column")
	}
	var names []string
	var similar []spec.Field
	for _, f := range p.fields {
		if f.Name == t.text {
			p.next()
			return f, nil
		}
		if t.kind == tokenWord && strings.EqualFold(f.Name, t.text) {
			similar = append(similar, f)
		}
		names = append(names, f.Name)
	}
	switch {
	case len(similar) == 1:
		p.next()
		return similar[0], nil
	case len(similar) > 1:
		return spec.Field{}, t.errorf("%s could be %q or %q; use the exact case", t.text, similar[0].Name, similar[1].Name)
	case slices.ContainsFunc([]string{"AND", "OR", "IS", "IN", "BETWEEN", "LIKE"}, t.is):
		return spec.Field{}, p.expected("a column")
	}
	const shown = 20
	if len(names) > shown {
		names = append(names[:shown], "…")
	}
	return spec.Field{}, t.errorf("there is no column %q; the columns are %s", t.text, strings.Join(names, ", "))
}

// comparison builds column <op> value.
func comparison(field spec.Field, op operator, value literal) (*Expr, error) {
	if op == opIn || op == opNotIn {
		return membership(field, op, []literal{value})
	}
	if value.is("NULL") {
		return constant(false), nil
	}
	values := newValues(field.Type)
	fit, err := value.appendTo(values, field)
	if err != nil {
		return nil, err
	}
	wantsLower := op == opLess || op == opAtMost
	switch {
	case fit == roundedDown && wantsLower:
		op = opAtMost
	case fit == roundedDown:
		op = opGreater
	case fit != exact && wantsLower == (fit == aboveAll):
		return &Expr{op: opNotNull, field: field}, nil
	case fit != exact:
		return constant(false), nil
	}
	return &Expr{op: op, field: field, values: values}, nil
}

// membership builds IN or NOT IN, without the values that the column cannot hold.
func membership(field spec.Field, op operator, literals []literal) (*Expr, error) {
	values := newValues(field.Type)
	var kept []int
	hasNull := false
	for _, value := range literals {
		if value.is("NULL") {
			hasNull = true
			continue
		}
		fit, err := value.appendTo(values, field)
		if err != nil {
			return nil, err
		}
		if fit == exact {
			kept = append(kept, values.Len-1)
		}
	}
	switch {
	case op == opNotIn && hasNull, op == opIn && len(kept) == 0:
		return constant(false), nil
	case len(kept) == 0:
		return &Expr{op: opNotNull, field: field}, nil
	}
	slices.SortFunc(kept, func(i, j int) int { return compare(values, i, values, j) })
	kept = slices.CompactFunc(kept, func(i, j int) bool { return compare(values, i, values, j) == 0 })
	return &Expr{op: op, field: field, values: values.Take(kept)}, nil
}

// newValues returns a vector for a column's literals, which may be longer or
// finer than the column's own values.
func newValues(t *spec.DataType) *column.Vector {
	wider := *t
	switch t.Kind {
	case spec.Char, spec.VarChar:
		wider = *column.StringType
	case spec.Binary, spec.VarBinary:
		wider = *column.BytesType
	case spec.Time:
		wider.Precision = 3
	case spec.Timestamp, spec.TimestampLTZ:
		wider.Precision = 9
	}
	return column.New(&wider, 1)
}
