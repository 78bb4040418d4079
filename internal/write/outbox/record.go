package outbox

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// Kind is a kind of write, known by how the keys of its records begin. No prefix
// may begin with another, of any kind.
type Kind struct {
	ChangePrefix string // of the records that its sources write
	BatchPrefix  string // of those that the outbox writes for its batches
}

// batchHeader is the outbox's members of a batch's record. docs/staging.md describes them.
type batchHeader struct {
	Target      Target          `json:"target"`
	ID          uint64          `json:"id"` // the snapshot's commitIdentifier
	Receipt     *commit.Receipt `json:"receipt"`
	CommittedAt time.Time       `json:"landed,omitzero"`
}

func (q *Queue) keyOf(b *batch) string { return fmt.Sprintf("%s%020d", q.kind.BatchPrefix, b.ID) }

// recordOf puts the header's members and the source's in one object.
func (q *Queue) recordOf(b *batch) staging.Record {
	members, data := b.Content()
	value := JSON(b.batchHeader)
	if own := JSON(members); len(own) > len("{}") {
		value = append(append(value[:len(value)-1], ','), own[1:]...)
	}
	return staging.Record{Key: q.keyOf(b), Value: value, Data: data}
}

// JSON encodes the value of a record. It panics for a type that JSON cannot hold.
func JSON(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
