package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/storage"
)

// Error is a server's refusal or failure. It holds no response body and no secret.
type Error struct {
	Code         int    // the code in the body, or else the HTTP status
	ResourceType string // DATABASE, TABLE, SNAPSHOT and so on; may be empty
	RequestID    string // may be empty
	Message      string

	// Structured says that the body was the protocol's error object, and so came
	// from a catalog and not from a proxy before it.
	Structured bool
}

var codeNames = map[int]string{
	400: "invalid request", 401: "not authenticated", 403: "forbidden", 404: "not found", 409: "already exists",
	429: "too many requests", 500: "server failure", 501: "not implemented", 503: "unavailable",
}

func (e *Error) Error() string {
	name, known := codeNames[e.Code]
	if !known {
		name = "request failed"
	}
	return fmt.Sprintf("the REST catalog says %d, %s: %s%s", e.Code, name, e.Message, idSuffix(e.RequestID))
}

// Is matches storage.ErrUnavailable for failures that may pass.
func (e *Error) Is(target error) bool {
	return target == storage.ErrUnavailable &&
		(e.Code == http.StatusTooManyRequests || e.Code >= 500 && e.Code != http.StatusNotImplemented)
}

func idSuffix(id string) string {
	if id == "" {
		return ""
	}
	return " (request id " + id + ")"
}

// requestID finds the id under which the server logged a request.
func requestID(header http.Header) string {
	for _, name := range append([]string{"X-Request-Id"}, slices.Sorted(maps.Keys(header))...) {
		if id := header.Get(name); id != "" && strings.Contains(strings.ToLower(name), "request-id") {
			return oneLine(id, 128)
		}
	}
	return ""
}

func oneLine(text string, limit int) string {
	text = strings.Join(strings.FieldsFunc(text, func(c rune) bool { return c <= ' ' || c == 0x7f }), " ")
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

var resourceTypeForm = regexp.MustCompile(`^[A-Za-z_]{1,32}$`)

func errorOf(r *response, scrub func(string) string) *Error {
	e := &Error{Code: r.status, RequestID: r.id, Message: "the body is not an error object"}
	var body *struct {
		Message, ResourceType *string
		Code                  *int
	}
	if json.Unmarshal(r.body, &body) != nil || body == nil {
		return e
	}
	e.Structured = body.Code != nil || body.ResourceType != nil
	if body.Code != nil && *body.Code != 0 {
		e.Code = *body.Code
	}
	if body.ResourceType != nil && resourceTypeForm.MatchString(*body.ResourceType) {
		e.ResourceType = strings.ToUpper(*body.ResourceType)
	}
	e.Message = "the error object has no message"
	if body.Message != nil && *body.Message != "" {
		e.Message = oneLine(scrub(mask.Text(*body.Message)), 500)
	}
	return e
}

// Decode reads JSON from a server. Unlike json.Unmarshal's, its errors quote none of it.
func Decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		member, _, _ := strings.Cut(mismatch.Field, ".") // deeper names may be keys of a map
		return fmt.Errorf("the reply has a value of the wrong JSON type in %q", member)
	}
	if err != nil {
		return errors.New("the reply is not the JSON that was expected")
	}
	return nil
}

// transportError is a request that got no whole answer.
type transportError struct {
	cause       error
	established bool // there was a connection, TLS included
}

var quoted = regexp.MustCompile(` ?"(?:[^"\\]|\\.)*"`)

// Describe words an error of net/http without what it quotes, which is URLs and
// bytes of the reply.
func Describe(err error) string {
	if errors.Is(err, io.EOF) {
		return "it closed the connection"
	}
	return quoted.ReplaceAllString(err.Error(), "")
}

func (e *transportError) Error() string {
	return "no answer from the REST catalog: " + Describe(e.cause)
}

func (e *transportError) Unwrap() error { return storage.ErrUnavailable }

// streamError has the fields of net/http's unexported HTTP/2 stream error, which
// errors.As converts to any such struct.
type streamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (e streamError) Error() string { return fmt.Sprintf("HTTP/2 stream error %d", e.Code) }

// broke reports whether a working connection failed under the request. Nothing
// else is worth another try.
func (e *transportError) broke() bool {
	return e.established && (errors.Is(e.cause, syscall.ECONNRESET) || errors.Is(e.cause, syscall.ECONNABORTED) ||
		errors.Is(e.cause, syscall.EPIPE) || errors.Is(e.cause, net.ErrClosed) ||
		errors.Is(e.cause, io.ErrUnexpectedEOF) || errors.As(e.cause, new(streamError)))
}
