package safe

import (
	"strings"
	"testing"
)

func TestAPanicFailsTheGroup(t *testing.T) {
	group, ctx := NewGroup(t.Context(), 2)
	group.Go(func() error {
		<-ctx.Done()
		return ctx.Err()
	})
	group.Go(func() error { panic("burst") })
	if err := group.Wait(); err == nil || !strings.Contains(err.Error(), "burst") {
		t.Errorf("got %v", err)
	}
}
