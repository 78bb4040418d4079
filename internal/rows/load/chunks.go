package load

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	maxWorkers = 8
	// batchSlots bounds the values of a batch, which a short text can have very many of as NULLs.
	batchSlots = 256 << 10
	slotBytes  = 16
)

// builder gathers the rows of one batch.
type builder struct {
	column.Batch
	parser                *celltext.Parser
	rowSlots, nestedSlots int
}

// newBuilder makes room for rows like those of the batch before, if there is one.
func newBuilder(o *Options, fields []spec.Field, before *column.Batch) *builder {
	b := &builder{parser: o.newParser(), rowSlots: 1}
	for i, f := range fields {
		rows, size := 0, 0
		if before != nil {
			rows, size = before.Len, min(len(before.Columns[i].Data), chunkBytes)
		}
		v := column.New(f.Type, rows+rows/16)
		if size > 0 {
			v.Data = make([]byte, 0, size+size/16)
		}
		b.Columns = append(b.Columns, v)
		b.rowSlots += celltext.Slots(f.Type)
	}
	return b
}

// isFull must be asked before each row.
func (b *builder) isFull() bool {
	b.nestedSlots += b.parser.TakeSlots()
	return b.Len*b.rowSlots+b.nestedSlots >= batchSlots
}

// recordParser adds the record at the start of text to a batch, unless it is blank. It returns
// the position of the record's line end, or the length of text if it has none; also with a fault.
type recordParser func(b *builder, text []byte) (end int, fault *Error)

// chunk is whole records of a text. One goroutine at a time parses it, a batch at a time.
type chunk struct {
	text    []byte
	invalid int // see text.firstInvalid
	lines   int64
	at      int // where the next batch starts

	parsed chan struct{} // closed once the first batch is there
	batch  *column.Batch
	starts []int32 // of the batch's rows in text
	err    error   // a fault's Line counts from 0 in the chunk
}

// chunkDecoder parses the chunks of a text on all cores, and gives their rows in order.
type chunkDecoder struct {
	*input
	text      *text
	columns   []spec.Field
	lastEnd   func([]byte) int
	newParser func() recordParser
	inOrder   bool // parse one chunk at a time

	firstLine int64  // of current
	current   *chunk // whose batch was the last
	pending   []*chunk
	readErr   error // what follows pending
	spare     []byte
	lastBatch *column.Batch
	memory    budget.Hold
}

func (d *chunkDecoder) fields() []spec.Field { return d.columns }

func (d *chunkDecoder) line(i int) int64 {
	return d.firstLine + countLines(d.current.text[:d.current.starts[i]])
}

func (d *chunkDecoder) next(ctx context.Context) (*column.Batch, error) {
	c := d.current
	if c != nil && c.at < len(c.text) {
		d.parse(c, d.lastBatch)
	} else {
		if c != nil {
			if d.firstLine += c.lines; cap(c.text) <= 2*chunkBytes {
				d.spare = c.text
			}
		}
		d.current = nil
		if err := d.readAhead(ctx); err != nil {
			return nil, err
		}
		if len(d.pending) == 0 {
			return nil, d.locate(d.readErr)
		}
		c, d.pending[0], d.pending = d.pending[0], nil, d.pending[1:]
		<-c.parsed
	}
	if c.err != nil {
		return nil, d.locate(c.err)
	}
	d.current, d.lastBatch = c, c.batch
	return c.batch, nil
}

func (d *chunkDecoder) locate(err error) error {
	if fault, ok := errors.AsType[*Error](err); ok {
		fault.Line += d.firstLine
	}
	return err
}

// readAhead starts on as many chunks as keep the cores busy. A long record goes alone.
func (d *chunkDecoder) readAhead(ctx context.Context) error {
	most := min(runtime.GOMAXPROCS(0), maxWorkers) + 1
	if d.inOrder {
		most = 1
	}
	size := 0
	for _, c := range d.pending {
		size += len(c.text)
	}
	for d.readErr == nil && len(d.pending) < most && size < most*chunkBytes {
		text, err := d.text.take(d.lastEnd, d.spare)
		if d.spare, d.readErr = nil, err; errors.Is(err, errLongRecord) {
			d.readErr = longRecordFault(text)
		}
		if err != nil {
			break
		}
		size += len(text)
		// Each byte is held as text and as a value, in buffers that grow by doubling.
		if err := d.memory.GrowTo(ctx, int64(4*size+min(most*batchSlots, 4*size)*slotBytes/2)); err != nil {
			return err
		}
		c, before := &chunk{text: text, parsed: make(chan struct{})}, d.lastBatch
		d.pending = append(d.pending, c)
		go func() {
			defer close(c.parsed)
			defer safe.Recover(&c.err)
			c.invalid, c.lines = d.text.firstInvalid(c.text), countLines(c.text)
			d.parse(c, before)
		}()
	}
	return nil
}

func longRecordFault(start []byte) *Error {
	if lineEnd(start) < len(start)-1 {
		return badValue("", start, fmt.Errorf("%w; is a quote not closed?", errLongRecord))
	}
	return badValue("", start, errLongRecord)
}

// parse makes the next batch of c.
func (d *chunkDecoder) parse(c *chunk, before *column.Batch) {
	b, parseRecord := newBuilder(&d.Options, d.columns, before), d.newParser()
	if c.starts = c.starts[:0]; c.starts == nil && before != nil {
		c.starts = make([]int32, 0, before.Len+before.Len/16)
	}
	for c.at < len(c.text) && !b.isFull() {
		length, fault := parseRecord(b, c.text[c.at:])
		end := c.at + length
		if c.invalid >= 0 && c.invalid < end {
			fault = badValue("", c.text[max(c.at, c.invalid-40):end], d.text.errInvalid())
		}
		if fault != nil {
			if fault.Line = countLines(c.text[:c.at]); end == len(c.text) {
				fault.Cause = unfinished(fault.Cause)
			}
			c.err = fault
			return
		}
		if b.Len > len(c.starts) {
			c.starts = append(c.starts, int32(c.at))
		}
		c.at = skipLineEnd(c.text, end)
	}
	c.batch = &b.Batch
}

func (d *chunkDecoder) close() {
	for _, c := range d.pending {
		<-c.parsed
	}
	d.pending, d.current, d.spare, d.lastBatch, d.text.buffered = nil, nil, nil, nil, nil
	d.memory.Release()
}
