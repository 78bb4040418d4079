package filter

import "github.com/paimonfs/paimonfs/internal/data/column"

// Values returns values of which a column must equal one for the condition to hold,
// or nil if the condition does not list them. They are not NULL, and may repeat.
// As floats compare here, 0 also stands for -0, and NaN for every NaN.
func (e *Expr) Values(name string) (values *column.Vector) {
	switch {
	case e == nil:
	case e.op == opIn && e.field.Name == name:
		return e.values
	case e.op == opAnd:
		for _, child := range e.children {
			if v := child.Values(name); v != nil && (values == nil || v.Len < values.Len) {
				values = v
			}
		}
	case e.op == opOr:
		for _, child := range e.children {
			v := child.Values(name)
			if v == nil {
				return nil
			}
			if values == nil {
				values = column.New(v.Type, v.Len)
			}
			for i := range v.Len {
				values.AppendFrom(v, i)
			}
		}
	}
	return values
}
