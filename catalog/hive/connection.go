package hive

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/base/thriftvalue"
)

// connection serves one call at a time.
type connection struct {
	host   int // an index of settings.hosts
	socket net.Conn
	thrift thrift.TClient
}

func (c *client) connect(ctx context.Context, host int) (*connection, error) {
	address := c.settings.hosts[host]
	socket, err := metastore.Dial(ctx, address, c.monitor.Timeout)
	if err != nil {
		return nil, err
	}
	conn := &connection{host: host, socket: socket}
	defer context.AfterFunc(ctx, conn.close)()
	if err = c.greet(ctx, conn); err == nil {
		return conn, nil
	}
	conn.close()
	if hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET); hungUp && !c.settings.kerberos {
		return nil, fmt.Errorf("%s closed the connection, as it also would if it needs hive.metastore.sasl.enabled=true", address)
	}
	if garbled, ok := errors.AsType[thrift.TProtocolException](err); ok && garbled.TypeId() == thrift.BAD_VERSION {
		return nil, fmt.Errorf("%s does not answer as a metastore would (%w); check the port, and give hive-conf-dir for its transport and protocol", address, err)
	}
	return nil, err
}

// greet stacks the transports as Java's HiveMetaStoreClient does, and says who we are.
func (c *client) greet(ctx context.Context, conn *connection) error {
	s, config := c.settings, &thrift.TConfiguration{TBinaryStrictRead: new(true)}
	hostname, _, _ := net.SplitHostPort(s.hosts[conn.host])
	var stream io.ReadWriter = conn.socket
	if s.tls {
		stream = tls.Client(conn.socket, &tls.Config{ServerName: hostname})
	}
	if s.kerberos {
		var err error
		if stream, err = c.authenticate(ctx, stream, hostname); err != nil {
			return err
		}
	}
	var transport thrift.TTransport = thrift.NewStreamTransportRW(stream)
	if s.framed && !s.kerberos {
		transport = thrift.NewTFramedTransportConf(transport, config)
	}
	var protocol thrift.TProtocol = thrift.NewTBinaryProtocolConf(transport, config)
	if s.compact {
		protocol = thrift.NewTCompactProtocolConf(transport, config)
	}
	conn.thrift = thrift.NewTStandardClient(protocol, protocol)
	if s.kerberos || !s.setUser {
		return nil
	}
	if _, err := conn.call(ctx, setUser, record{1: s.user, 2: thriftvalue.ListOf[string]()}); !answered(err) {
		return err
	}
	return nil
}

func (c *connection) call(ctx context.Context, m method, args record) (record, error) {
	defer context.AfterFunc(ctx, c.close)()
	result := record{}
	// With a deadline in its context, the library would repeat a read that timed out.
	_, err := c.thrift.Call(context.WithoutCancel(ctx), m.name, args, result)
	return result, err
}

func (c *connection) close() { c.socket.Close() }
