package hive

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"

	"github.com/paimonfs/paimonfs/internal/base/health"
)

// The status of a message of Thrift's TSaslTransport.
const (
	saslStart    = 1
	saslOK       = 2
	saslComplete = 5
)

// The security layers of RFC 4752, as bits.
const (
	layerNone      = 1
	layerIntegrity = 2
	layerPrivacy   = 4
)

var layers = map[string]byte{"authentication": layerNone, "integrity": layerIntegrity, "privacy": layerPrivacy}

const (
	maxSASLFrame = 256 << 20
	// wrapOverhead is more than a token adds to its payload, in bytes.
	wrapOverhead = 128
)

// saslStream is a stream in frames, each of which is a token if a layer protects it.
type saslStream struct {
	stream   io.ReadWriter
	context  *gssContext
	layer    byte
	maxWrite int    // the most payload that the server takes in a frame
	unread   []byte // of the last frame
}

// authenticate runs SASL's GSSAPI mechanism, and returns the stream for Thrift's messages.
func (c *client) authenticate(ctx context.Context, stream io.ReadWriter, hostname string) (io.ReadWriter, error) {
	login, release, err := c.login.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	service, _, _ := strings.Cut(strings.Replace(c.settings.principal, "/_HOST", "/"+strings.ToLower(hostname), 1), "@")
	s := &saslStream{stream: stream}
	var token []byte
	if s.context, token, err = newGSSContext(login, service); err != nil {
		return nil, c.login.Explain(fmt.Errorf("a ticket for %s: %w", service, err))
	}
	return s, s.negotiate(token, c.settings.protections)
}

func (s *saslStream) negotiate(token []byte, allowed byte) error {
	if err := s.writeFrame([]byte{saslStart}, []byte("GSSAPI")); err != nil {
		return err
	}
	// Only a holder of the service's key can sign the offer, so it also shows who the server is.
	offer, err := s.exchange(saslOK, token, saslOK)
	if err == nil {
		offer, err = s.context.unwrap(offer, false)
	}
	if err != nil {
		return err
	}
	if len(offer) != 4 || offer[0]&allowed == 0 {
		return fmt.Errorf("%w: the metastore offers no protection that hadoop.rpc.protection allows", health.ErrCredentials)
	}
	s.layer, s.maxWrite = 1<<(bits.Len8(offer[0]&allowed)-1), maxSASLFrame
	choice := []byte{s.layer, 0, 0, 0}
	if s.layer != layerNone {
		s.maxWrite = max(wrapOverhead, int(binary.BigEndian.Uint32(offer)&0xffffff)-wrapOverhead)
		copy(choice[1:], "\xff\xff\xff") // the longest frame that can be asked for
	}
	if token, err = s.context.wrap(choice, false); err == nil {
		_, err = s.exchange(saslComplete, token, saslComplete)
	}
	return err
}

func (s *saslStream) exchange(status byte, message []byte, want byte) ([]byte, error) {
	if err := s.writeFrame([]byte{status}, message); err != nil {
		return nil, err
	}
	var got [1]byte
	if _, err := io.ReadFull(s.stream, got[:]); err != nil {
		return nil, fmt.Errorf("no answer to the Kerberos login (hive.metastore.sasl.enabled): %w", err)
	}
	answer, err := s.readFrame()
	if err == nil && got[0] != want {
		err = fmt.Errorf("%w: %.200q", health.ErrCredentials, answer)
	}
	return answer, err
}

func (s *saslStream) writeFrame(prefix, payload []byte) error {
	_, err := s.stream.Write(append(binary.BigEndian.AppendUint32(prefix, uint32(len(payload))), payload...))
	return err
}

func (s *saslStream) readFrame() ([]byte, error) {
	var length uint32
	if err := binary.Read(s.stream, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > maxSASLFrame {
		return nil, errors.New("a SASL frame is too long")
	}
	frame, err := io.ReadAll(io.LimitReader(s.stream, int64(length)))
	if err == nil && len(frame) < int(length) {
		err = io.ErrUnexpectedEOF
	}
	return frame, err
}

func (s *saslStream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		frame, err := s.readFrame()
		if err == nil && s.layer != layerNone {
			frame, err = s.context.unwrap(frame, s.layer == layerPrivacy)
		}
		if err != nil {
			return 0, err
		}
		s.unread = frame
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *saslStream) Write(p []byte) (written int, err error) {
	for written < len(p) {
		frame := p[written:min(len(p), written+s.maxWrite)]
		size := len(frame)
		if s.layer != layerNone {
			frame, err = s.context.wrap(frame, s.layer == layerPrivacy)
		}
		if err == nil {
			err = s.writeFrame(nil, frame)
		}
		if err != nil {
			return written, err
		}
		written += size
	}
	return written, nil
}
