package hive

import (
	"bytes"
	"crypto/hmac"
	"encoding/binary"
	"errors"
	"slices"

	krb5 "github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/spnego"
)

// The header of a wrap token of RFC 4121: 05 04, flags, FF, extra count, rotation, sequence number.
const (
	wrapHeaderSize = 16
	fromAcceptor   = 1
	sealed         = 2
)

var errToken = errors.New("a Kerberos token from the metastore is damaged, or out of order")

// gssContext protects the messages of one connection. The library has no sealed or rotated tokens.
type gssContext struct {
	cipher etype.EType
	key    []byte

	sent, received uint64 // the next sequence numbers
	hasReceived    bool   // implementations differ in the server's first number
}

// newGSSContext also returns the token that starts it.
func newGSSContext(login *krb5.Client, service string) (*gssContext, []byte, error) {
	ticket, key, err := login.GetServiceTicket(service)
	if err != nil {
		return nil, nil, err
	}
	if key.KeyType == etypeID.RC4_HMAC || key.KeyType == etypeID.DES3_CBC_SHA1_KD {
		return nil, nil, errors.New("its session key is RC4 or DES3, and must be AES")
	}
	cipher, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return nil, nil, err
	}
	request, err := spnego.NewKRB5TokenAPREQ(login, ticket, key, []int{gssapi.ContextFlagInteg, gssapi.ContextFlagConf}, nil)
	if err == nil {
		err = request.APReq.DecryptAuthenticator(key) // for the sequence number that the library chose
	}
	if err != nil {
		return nil, nil, err
	}
	token, err := request.Marshal()
	return &gssContext{cipher: cipher, key: key.KeyValue, sent: uint64(request.APReq.Authenticator.SeqNumber)}, token, err
}

func wrapHeader(flags byte, extra int, sequence uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{5, 4, flags, 0xff, byte(extra >> 8), byte(extra), 0, 0}, sequence)
}

func (g *gssContext) wrap(payload []byte, seal bool) ([]byte, error) {
	sequence := g.sent
	g.sent++
	if seal {
		header := wrapHeader(sealed, 0, sequence)
		_, secret, err := g.cipher.EncryptMessage(g.key, slices.Concat(payload, header), keyusage.GSSAPI_INITIATOR_SEAL)
		return slices.Concat(header, secret), err
	}
	sum, err := g.cipher.GetChecksumHash(g.key, slices.Concat(payload, wrapHeader(0, 0, sequence)), keyusage.GSSAPI_INITIATOR_SEAL)
	return slices.Concat(wrapHeader(0, len(sum), sequence), payload, sum), err
}

func (g *gssContext) unwrap(token []byte, mustBeSealed bool) ([]byte, error) {
	sumSize := g.cipher.GetHMACBitLength() / 8
	if len(token) < wrapHeaderSize+sumSize || token[0] != 5 || token[1] != 4 {
		return nil, errToken
	}
	flags, extra, sequence, body := token[2], int(binary.BigEndian.Uint16(token[4:])), binary.BigEndian.Uint64(token[8:]), token[wrapHeaderSize:]
	if flags&fromAcceptor == 0 || mustBeSealed && flags&sealed == 0 || g.hasReceived && sequence != g.received {
		return nil, errToken
	}
	g.received, g.hasReceived = sequence+1, true
	rotation := int(binary.BigEndian.Uint16(token[6:])) % len(body)
	body = slices.Concat(body[rotation:], body[:rotation])

	if flags&sealed == 0 {
		payload, sum := body[:len(body)-sumSize], body[len(body)-sumSize:]
		want, err := g.cipher.GetChecksumHash(g.key, slices.Concat(payload, wrapHeader(flags, 0, sequence)), keyusage.GSSAPI_ACCEPTOR_SEAL)
		if err != nil || !hmac.Equal(sum, want) {
			return nil, errToken
		}
		return payload, nil
	}
	if len(body) < g.cipher.GetConfounderByteSize()+extra+wrapHeaderSize+sumSize {
		return nil, errToken
	}
	plain, err := g.cipher.DecryptMessage(g.key, body, keyusage.GSSAPI_ACCEPTOR_SEAL)
	if err != nil || !bytes.HasSuffix(plain, wrapHeader(flags, extra, sequence)) {
		return nil, errToken
	}
	return plain[:len(plain)-wrapHeaderSize-extra], nil
}
