package jdbc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/base/health"
)

var mySQL = dialect{port: "3306", connector: mySQLConnector, kind: mySQLKind}

// sslMode gives Connector/J's sslMode, also for its older properties and for MariaDB's words.
func sslMode(properties map[string]string) (string, error) {
	o := &metastore.Options{Values: properties}
	mode := "preferred"
	switch {
	case !o.Flag("useSSL", true):
		mode = "disabled"
	case o.Flag("verifyServerCertificate", false):
		mode = "verify_ca"
	case o.Flag("requireSSL", false):
		mode = "required"
	}
	if ours, isMariaDB := map[string]string{
		"disable": "disabled", "trust": "required", "verify-ca": "verify_ca", "verify-full": "verify_identity",
	}[strings.ToLower(properties["sslMode"])]; isMariaDB {
		return ours, nil
	}
	return o.Choice("sslMode", mode, "disabled", "preferred", "required", "verify_ca", "verify_identity"), o.Err()
}

// verifyChain checks a certificate against the system's roots, but not its name.
func verifyChain(state tls.ConnectionState) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range state.PeerCertificates[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Intermediates: intermediates})
	return err
}

func mySQLConnector(a *address, timeout time.Duration, _ *time.Location) (driver.Connector, error) {
	mode, err := sslMode(a.properties)
	if err != nil {
		return nil, err
	}
	var hosts failover
	for _, host := range a.hosts {
		config := mysql.NewConfig()
		config.Addr, config.DBName, config.User, config.Passwd = host, a.database, a.properties["user"], a.properties["password"]
		config.Timeout, config.ReadTimeout, config.WriteTimeout = timeout, timeout, timeout
		config.ParseTime, config.ClientFoundRows, config.Logger = true, true, &mysql.NopLogger{}
		// A lax server would cut a long name short. In UTC, no lock's time is ambiguous.
		config.Params = map[string]string{"sql_mode": "'STRICT_ALL_TABLES'", "time_zone": "'+00:00'"}
		config.TLSConfig = map[string]string{"preferred": "preferred", "required": "skip-verify", "verify_identity": "true"}[mode]
		if mode == "verify_ca" {
			config.TLS = &tls.Config{InsecureSkipVerify: true, VerifyConnection: verifyChain}
		}
		connector, err := mysql.NewConnector(config)
		if err != nil {
			return nil, fmt.Errorf("the JDBC properties: %w", err)
		}
		hosts = append(hosts, connector)
	}
	return hosts, nil
}

// failover connects to the first host that answers.
type failover []driver.Connector

func (f failover) Driver() driver.Driver { return f[0].Driver() }

func (f failover) Connect(ctx context.Context) (driver.Conn, error) {
	var failures []error
	for _, host := range f {
		conn, err := host.Connect(ctx)
		if err == nil {
			return conn, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func mySQLKind(err error) (kind error, fromServer bool) {
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return nil, false
	}
	switch answer.Number {
	case 1062:
		return catalog.ErrExists, true
	case 1146:
		return errNoTable, true
	case 1142, 1143, 1290, 1792: // no privilege; a read-only server
		return catalog.ErrDenied, true
	case 1267, 1366, 1406, 3988: // a value that is too long, or not in the column's character set
		return catalog.ErrInvalid, true
	case 1044, 1046, 1049:
		return errNoDatabase, true
	case 1045, 1130, 1698:
		return health.ErrCredentials, true
	case 1205, 1213:
		return errDeadlock, true
	case 1071:
		return errKeyTooLong, true
	case 1040, 1053, 1317, 1927, 4031: // too many connections; a shutdown; a connection that was killed
		return health.ErrUnavailable, true
	}
	return nil, true
}
