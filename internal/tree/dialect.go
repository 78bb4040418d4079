package tree

import (
	"context"

	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// inDialect returns the directory as/WORDS/.
func (s scope) inDialect(_ context.Context, words string) (_ node.Node, err error) {
	s = s.below("as", words)
	if s.dialect, err = dialect.Parse(words); err == nil {
		err = s.dialect.CheckOutput()
	}
	if err != nil {
		return nil, unlessProbe(words, err)
	}
	return &queryDir{scope: s}, nil
}

func (s scope) hasDialect() bool { return s.dialect != dialect.Dialect{} }
