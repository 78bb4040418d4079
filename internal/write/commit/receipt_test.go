package commit_test

import (
	"encoding/json"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/commit"
)

func TestReceiptKeepsItsStagedForm(t *testing.T) {
	const staged = `{"user":"u","identifier":1,"snapshotId":2,"rowIds":[3],"deltaManifestList":"list",` +
		`"files":[{"location":"/t/new","size":4,"key":"k"}],"moves":[{"from":"old","fromOffset":5,"to":"new","toOffset":6,"size":7}]}`
	var receipt commit.Receipt
	must.Succeed(t, json.Unmarshal([]byte(staged), &receipt))
	if got := string(must.Get(json.Marshal(receipt))); got != staged {
		t.Errorf("the receipt is written as %s", got)
	}
}
