package hive

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/base/kerberos"
)

// client calls any of the metastore's hosts, over a pool of connections.
type client struct {
	settings *settings
	monitor  *metastore.Monitor
	login    *kerberos.Login // nil without Kerberos
	slots    chan struct{}   // one for each call under way

	mu     sync.Mutex
	idle   []*connection
	first  int // the host to try first
	closed bool
}

func newClient(s *settings, options map[string]string, timeout time.Duration) (c *client, err error) {
	c = &client{
		settings: s, slots: make(chan struct{}, s.connections),
		monitor: metastore.NewMonitor("the Hive metastore at "+strings.Join(s.hosts, ","), timeout),
	}
	if s.kerberos {
		c.login, err = kerberos.New(options, true)
	}
	return c, err
}

// call returns a method's result, or its exception as an error.
func (c *client) call(ctx context.Context, m method, args record) (result record, err error) {
	err = c.monitor.Do(ctx, func() error {
		result, err = c.uncounted(ctx, m, args)
		return err
	})
	return result, err
}

// denial matches the words of Hive, Ranger and Sentry, which have no exception of their own for it.
var denial = regexp.MustCompile(`Permission denied|AccessControlException|AuthorizationException|Permission\.NotAllow|does not have privileges`)

func (c *client) uncounted(ctx context.Context, m method, args record) (record, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return nil, c.monitor.Unavailable(ctx.Err())
	}
	result, err := c.send(ctx, m, args)
	if failure, ok := errors.AsType[thrift.TApplicationException](err); ok {
		if failure.TypeId() == thrift.UNKNOWN_METHOD {
			return nil, c.monitor.Answered(errNoMethod, failure.Error())
		}
		return nil, c.monitor.Answered(nil, failure.Error())
	}
	if errors.Is(err, health.ErrCredentials) {
		return nil, c.monitor.Refused(err, "check the Kerberos login, and hive.metastore.kerberos.principal")
	} else if err != nil {
		return nil, c.monitor.Unavailable(err)
	}
	for field := range result {
		if field != returned {
			kind, message := m.throws[field], result.Struct(field).Text(1)
			if kind == nil && denial.MatchString(message) {
				kind = catalog.ErrDenied
			}
			return nil, c.monitor.Answered(kind, message)
		}
	}
	return result, nil
}

// send tries a pooled connection, and then each host once. A call that is not repeatable is sent only once.
func (c *client) send(ctx context.Context, m method, args record) (record, error) {
	var failures hostErrors
	conn := c.takeIdle()
	if conn != nil && !m.repeatable {
		// The metastore may have been restarted, and this is the last chance to find out for free.
		if _, err := conn.call(ctx, getStatus, record{}); !answered(err) {
			c.discard(conn)
			conn = nil
		}
	}
	if conn != nil {
		if result, err := c.sendOn(ctx, conn, m, args); answered(err) || !m.repeatable {
			return result, err
		}
		c.monitor.Retried()
	}
	c.mu.Lock()
	first := c.first
	c.mu.Unlock()
	for i := range c.settings.hosts {
		host := (first + i) % len(c.settings.hosts)
		conn, err := c.connect(ctx, host)
		if err == nil {
			var result record
			if result, err = c.sendOn(ctx, conn, m, args); answered(err) || !m.repeatable {
				return result, err
			}
		}
		failures = append(failures, err)
	}
	return nil, failures
}

// hostErrors is errors.Join on one line.
type hostErrors []error

func (e hostErrors) Error() string {
	return strings.ReplaceAll(errors.Join(e...).Error(), "\n", "; ")
}
func (e hostErrors) Unwrap() []error { return e }

func answered(err error) bool {
	_, isReply := errors.AsType[thrift.TApplicationException](err)
	return err == nil || isReply
}

func (c *client) sendOn(ctx context.Context, conn *connection, m method, args record) (record, error) {
	result, err := conn.call(ctx, m, args)
	switch {
	case err == nil:
		c.putIdle(conn)
	case answered(err) || ctx.Err() != nil: // no fault of the host's, but the stream may be out of step
		conn.close()
	default:
		c.discard(conn)
		err = fmt.Errorf("%s: %w", m.name, err)
	}
	return result, err
}

func (c *client) takeIdle() *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		return nil
	}
	conn := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return conn
}

func (c *client) putIdle(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle, c.first = append(c.idle, conn), conn.host; c.closed {
		c.closeIdle()
	}
}

// discard closes a connection that failed, and the others, which would fail too. Its host is then tried last.
func (c *client) discard(conn *connection) {
	conn.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.first = (conn.host + 1) % len(c.settings.hosts)
	c.closeIdle()
}

// closeIdle needs c.mu.
func (c *client) closeIdle() {
	for _, conn := range c.idle {
		conn.close()
	}
	c.idle = nil
}

func (c *client) close() {
	c.login.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.closeIdle()
}
