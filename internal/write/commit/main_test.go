package commit_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/paimonfs/paimonfs/internal/testkit/committest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	row  = committest.Row
	edit = committest.Edit
)

var (
	files  = committest.NamedRows
	update = committest.Update
)
