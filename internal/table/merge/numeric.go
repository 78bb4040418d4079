package merge

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// As in Java, an integer that overflows is an error, and a DECIMAL becomes NULL.

var errDivideByZero = errors.New("a product cannot retract zero")

// exact returns n as a value of an integer type. ok says that it fitted 64 bits.
func (s *scratch) exact(n int64, ok bool) (cell, error) {
	if !ok || column.Wrap(s.t, n) != n {
		return cell{}, fmt.Errorf("the result overflows %s", s.t.Kind)
	}
	return s.int(n), nil
}

func (s *scratch) decimal(unscaled *big.Int, scale int) (cell, error) {
	s.next().AppendRoundedBig(unscaled, scale)
	return lastCell(s.v), nil
}

func (c cell) unscaled() *big.Int { return c.v.Big(c.i) }

func sum(a *aggregator) {
	a.add = skippingNull(func(x, y cell) (cell, error) { return a.plus(x, y, false) })
	a.retract = func(x, y cell) (cell, error) {
		switch {
		case y.isNull():
			return x, nil
		case !x.isNull():
			return a.plus(x, y, true)
		case a.t.Kind == spec.Decimal:
			return a.decimal(new(big.Int).Neg(y.unscaled()), a.t.Scale)
		case y.v.Layout == column.Float:
			return a.float(-y.float()), nil
		}
		return a.exact(-y.int(), y.int() != math.MinInt64)
	}
}

// plus returns x+y, or x-y.
func (s *scratch) plus(x, y cell, subtract bool) (cell, error) {
	switch layout := x.v.Layout; {
	case layout == column.Float && subtract:
		return s.float(x.float() - y.float()), nil
	case layout == column.Float:
		return s.float(x.float() + y.float()), nil
	case layout == column.Int:
		n := x.int() + y.int()
		ok := n > x.int() == (y.int() > 0)
		if subtract {
			n = x.int() - y.int()
			ok = n < x.int() == (y.int() > 0)
		}
		if s.t.Kind != spec.Decimal {
			return s.exact(n, ok)
		}
		if ok { // DecimalUtils does not check a compact sum against its precision
			return s.int(n), nil
		}
	}
	if subtract {
		return s.decimal(new(big.Int).Sub(x.unscaled(), y.unscaled()), s.t.Scale)
	}
	return s.decimal(new(big.Int).Add(x.unscaled(), y.unscaled()), s.t.Scale)
}

func product(a *aggregator) {
	a.add = skippingNull(func(x, y cell) (cell, error) {
		switch {
		case a.t.Kind == spec.Decimal:
			return a.decimal(new(big.Int).Mul(x.unscaled(), y.unscaled()), 2*a.t.Scale)
		case x.v.Layout == column.Float:
			return a.float(x.float() * y.float()), nil
		}
		n := x.int() * y.int()
		return a.exact(n, y.int() == 0 || n/y.int() == x.int() && (x.int() != math.MinInt64 || y.int() != -1))
	})
	a.retract = keepingNull(func(x, y cell) (cell, error) {
		switch {
		case x.v.Layout == column.Float:
			return a.float(x.float() / y.float()), nil
		case y.unscaled().Sign() == 0:
			return cell{}, errDivideByZero
		case a.t.Kind != spec.Decimal:
			return a.exact(x.int()/y.int(), x.int() != math.MinInt64 || y.int() != -1)
		}
		// BigDecimal.divide wants a quotient that ends. One of a 128-bit divisor does so within 128 places.
		const places = 128
		n := new(big.Int).Exp(big.NewInt(10), big.NewInt(places), nil)
		n, rest := n.QuoRem(n.Mul(n, x.unscaled()), y.unscaled(), new(big.Int))
		if rest.Sign() != 0 {
			return cell{}, errors.New("a product cannot retract a value that leaves no exact DECIMAL")
		}
		return a.decimal(n, places)
	})
}
