package hive

import (
	"bytes"
	"slices"
	"testing"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

var (
	cipher  = crypto.Aes128CtsHmacSha96{}
	key     = []byte("a key of 16 byte")
	payload = []byte("get_all_databases")
)

// serverTokens returns a signed token that the library makes, and a sealed one that is rotated as Windows does.
func serverTokens() (signed, secret []byte) {
	token := gssapi.WrapToken{Flags: fromAcceptor, EC: 12, SndSeqNum: 7, Payload: payload}
	must.OK(token.SetCheckSum(types.EncryptionKey{KeyType: cipher.GetETypeID(), KeyValue: key}, keyusage.GSSAPI_ACCEPTOR_SEAL))
	header := wrapHeader(fromAcceptor|sealed, 2, 8)
	_, body, err := cipher.EncryptMessage(key, slices.Concat(payload, []byte{0, 0}, header), keyusage.GSSAPI_ACCEPTOR_SEAL)
	must.OK(err)
	header[7] = 28
	return must.Get(token.Marshal()), slices.Concat(header, body[len(body)-28:], body[:len(body)-28])
}

func TestTokensAreCheckedForOrderAndSealing(t *testing.T) {
	signed, secret := serverTokens()
	g := &gssContext{cipher: cipher, key: key}
	for i, step := range []struct {
		token        []byte
		sealed, good bool
	}{{signed, true, false}, {signed, false, true}, {signed, false, false}, {secret, true, true}, {must.Get(g.wrap(payload, true)), true, false}} {
		if got, err := g.unwrap(step.token, step.sealed); bytes.Equal(got, payload) != step.good {
			t.Errorf("token %d gives %q, %v", i, got, err)
		}
	}
}

func FuzzUnwrap(f *testing.F) {
	signed, secret := serverTokens()
	f.Add(signed)
	f.Add(secret)
	f.Fuzz(func(t *testing.T, token []byte) {
		if got, err := (&gssContext{cipher: cipher, key: key}).unwrap(token, false); err == nil && !bytes.Equal(got, payload) {
			t.Errorf("a forged token gives %q", got)
		}
	})
}
