package nfs

import (
	"bytes"
	"io"
	"math"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	xdr "github.com/buildbarn/go-xdr/pkg/runtime"
)

// The library's types take only ASCII for a name, where clients and tables use
// any bytes. So the few messages that hold a name are put together here.

// lookupArgs is LOOKUP3args.
type lookupArgs struct{ name string }

func (a *lookupArgs) ReadFrom(r io.Reader) (int64, error) {
	n, err := new(nfsv3.NfsFh3).ReadFrom(r)
	if err != nil {
		return n, err
	}
	name, more, err := xdr.ReadVariableLengthOpaque(r, maxArguments)
	a.name = string(name)
	return n + more, err
}

// encoder writes XDR to memory, which cannot fail.
type encoder struct{ bytes.Buffer }

func (e *encoder) bool(v bool)         { _, _ = xdr.WriteBool(e, v) }
func (e *encoder) uint32(v uint32)     { _, _ = xdr.WriteUnsignedInt(e, v) }
func (e *encoder) uint64(v uint64)     { _, _ = xdr.WriteUnsignedHyper(e, v) }
func (e *encoder) text(v string)       { _, _ = xdr.WriteVariableLengthOpaque(e, math.MaxUint32, []byte(v)) }
func (e *encoder) value(v io.WriterTo) { _, _ = v.WriteTo(e) }
