package webhdfs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/jcmturner/gokrb5/v8/spnego"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/hadoop"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// RefusedError is a request that a server received and turned down. One that
// reached no server is a *net.OpError instead.
type RefusedError struct {
	Status    int    // HTTP's
	Exception string // Java's simple class name, if the server gave one
	Message   string
}

func (e *RefusedError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s %s", e.Status, e.Exception, e.Message))
}

const (
	nameNodeRemedy = "check the NameNode's host and HTTP port, or hadoop-conf-dir for a nameservice"
	dataNodeRemedy = "the DataNodes must be reachable under the names that the NameNode gives"
	cookieName     = "hadoop.auth"
)

// cookie is what a NameNode gives in return for a Kerberos ticket.
type cookie struct{ host, value string }

// askNameNode returns a success or a redirect from the active NameNode. It moves
// on only from one that cannot have acted: a standby, or one it did not reach.
func (c *cluster) askNameNode(ctx context.Context, method, target string, params url.Values) (*http.Response, error) {
	params = maps.Clone(params)
	if c.token != "" {
		params.Set("delegation", c.token)
	} else if c.user != "" {
		params.Set("user.name", c.user)
	}
	var failures []error
	first := int(c.active.Load())
	for i := range c.nameNodes {
		index := (first + i) % len(c.nameNodes)
		address := c.protocol + "://" + c.nameNodes[index] + "/webhdfs/v1" + escapePath(target) + "?" + params.Encode()
		response, err := c.authenticated(ctx, method, address)
		if !errors.Is(err, storage.ErrUnavailable) && ctx.Err() == nil {
			c.active.Store(int32(index))
			return response, err
		}
		if err == nil {
			response.Body.Close()
			return nil, ctx.Err()
		}
		c.active.CompareAndSwap(int32(index), int32((index+1)%len(c.nameNodes)))
		refusal, refused := errors.AsType[*RefusedError](err)
		op, failed := errors.AsType[*net.OpError](err)
		if standby, unreached := refused && isStandby(refusal), failed && op.Op == "dial"; !standby && !unreached {
			return nil, err
		}
		failures = append(failures, err)
	}
	err := failures[0]
	for _, failure := range failures[1:] {
		err = fmt.Errorf("%w; %w", err, failure)
	}
	return nil, err
}

// isStandby also knows the form in which a standby turns down a delegation token.
func isStandby(refusal *RefusedError) bool {
	return refusal.Exception == "StandbyException" ||
		refusal.Exception == "SecurityException" && strings.Contains(refusal.Message, "StandbyException")
}

// authenticated sends a request without a body: with the NameNode's cookie if
// there is one and it is still good, else with a Kerberos ticket.
func (c *cluster) authenticated(ctx context.Context, method, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: the NameNode's address is not HOST:PORT", fs.ErrInvalid)
	}
	if c.kerberos == nil {
		return c.send(request, nameNodeRemedy)
	}
	if known := c.cookie.Load(); known != nil && known.host == request.URL.Host {
		withCookie := request.Clone(ctx)
		withCookie.Header.Set("Cookie", cookieName+`="`+known.value+`"`)
		response, err := c.send(withCookie, nameNodeRemedy)
		if refusal, refused := errors.AsType[*RefusedError](err); !refused || refusal.Exception != "" {
			return response, err
		}
		c.cookie.CompareAndSwap(known, nil)
	}
	if err := c.negotiate(request); err != nil {
		return nil, err
	}
	return c.send(request, nameNodeRemedy)
}

func (c *cluster) negotiate(request *http.Request) error {
	client, release, err := c.kerberos.Acquire(request.Context())
	if err != nil {
		return err
	}
	defer release()
	if err := spnego.SetSPNEGOHeader(client, request, "HTTP/"+strings.ToLower(request.URL.Hostname())); err != nil {
		return c.kerberos.Explain(err)
	}
	return nil
}

// redirected makes the request for the second hop. It is built anew, so that no
// header of the first reaches a DataNode; the URL carries what that needs.
func (c *cluster) redirected(ctx context.Context, response *http.Response, body io.Reader) (*http.Request, error) {
	discard(response)
	target, err := response.Location()
	if err != nil || response.StatusCode < 300 || target.Scheme != "https" && target.Scheme != "http" {
		return nil, errors.New("the NameNode did not name a DataNode")
	}
	if target.Scheme != "https" && c.protocol == "https" {
		return nil, errors.New("the NameNode redirected from HTTPS to plain HTTP; check the cluster's dfs.http.policy")
	}
	target.User = nil
	request, err := http.NewRequestWithContext(ctx, response.Request.Method, target.String(), body)
	if err != nil {
		return nil, errors.New("the NameNode named a DataNode by an invalid URL")
	}
	// HttpFS redirects to itself, and wants to be told again who is asking.
	if c.kerberos != nil && target.Host == response.Request.URL.Host {
		return request, c.negotiate(request)
	}
	return request, nil
}

func (c *cluster) askDataNode(request *http.Request) (*http.Response, error) {
	response, err := c.send(request, dataNodeRemedy)
	if err == nil && response.StatusCode >= 300 {
		response.Body.Close()
		return nil, fmt.Errorf("the DataNode %s redirected the request again", request.URL.Host)
	}
	return response, err
}

// discard lets a connection be used again.
func discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	response.Body.Close()
}

var tokenInText = regexp.MustCompile(`(?i)(delegation=)[^&\s"]+`)

// send turns every status from 400 into an error.
func (c *cluster) send(request *http.Request, remedy string) (*http.Response, error) {
	host := request.URL.Host
	response, err := c.http.Do(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // the URL may hold a token
		}
		return nil, remote.TransportError(request.Context(), err, host, remedy)
	}
	if request.Header.Get("Authorization") != "" {
		for _, given := range response.Cookies() {
			if given.Name == cookieName && given.Value != "" {
				c.cookie.Store(&cookie{host, given.Value})
			}
		}
	}
	if response.StatusCode < 400 {
		return response, nil
	}
	defer discard(response)
	var answer struct {
		RemoteException struct{ Exception, Message string }
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) // a proxy's page has no exception
	message, _, _ := strings.Cut(answer.RemoteException.Message, "\n")
	if message = tokenInText.ReplaceAllString(message, "${1}******"); c.token != "" {
		message = strings.ReplaceAll(message, c.token, "******")
	}
	refusal := &RefusedError{Status: response.StatusCode, Exception: answer.RemoteException.Exception, Message: message}
	switch status := response.StatusCode; {
	case isStandby(refusal):
		return nil, remote.Errorf(storage.ErrUnavailable, refusal, "%s is a standby NameNode", host)
	case refusal.Exception != "":
		return nil, hadoop.Exception(refusal.Exception, refusal.Message, refusal)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		kind := fs.ErrPermission
		if status == http.StatusUnauthorized {
			kind = health.ErrCredentials
		}
		return nil, remote.Errorf(kind, refusal,
			"%s refused the request: %s; check HADOOP_USER_NAME, or set security.kerberos.login.keytab and .principal", host, response.Status)
	case status >= 500, status == http.StatusTooManyRequests:
		return nil, remote.Errorf(storage.ErrUnavailable, refusal, "%s refused the request: %s", host, response.Status)
	}
	return nil, remote.Errorf(nil, refusal, "%s refused the request: %s; %s", host, response.Status, nameNodeRemedy)
}
