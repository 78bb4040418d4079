package jdbc

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/base/health"
)

var postgres = dialect{port: "5432", uriWins: true, numbered: true, zoneless: true, connector: postgresConnector, kind: postgresKind}

var targetServers = map[string]string{
	"": "any", "any": "any", "primary": "read-write", "master": "read-write", "preferPrimary": "any",
	"secondary": "read-only", "slave": "read-only", "preferSecondary": "prefer-standby", "preferSlave": "prefer-standby",
}

// postgresSettings turns the properties of pgJDBC into those of libpq.
func postgresSettings(a *address, zone *time.Location) (map[string]string, error) {
	p := a.properties
	for _, key := range []string{"channelBinding", "gssEncMode"} {
		if strings.EqualFold(p[key], "require") {
			return nil, fmt.Errorf("paimonfs cannot do what the JDBC property %s=require asks; use sslmode=verify-full", key)
		}
	}
	target, known := targetServers[p["targetServerType"]]
	if !known {
		return nil, fmt.Errorf("the JDBC property targetServerType must be any, primary or secondary, not %q", p["targetServerType"])
	}
	var hosts, ports []string
	for _, hostPort := range a.hosts {
		host, port, _ := net.SplitHostPort(hostPort)
		hosts, ports = append(hosts, host), append(ports, port)
	}
	settings := map[string]string{
		"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "dbname": a.database, "user": p["user"], "password": p["password"],
		"sslmode": "prefer", "sslrootcert": p["sslrootcert"], "sslcert": p["sslcert"], "sslkey": p["sslkey"],
		"search_path": p["currentSchema"], "options": p["options"], "application_name": cmp.Or(p["ApplicationName"], "paimonfs"),
		"target_session_attrs": target, "timezone": postgresZone(zone),
	}
	if ssl, set := p["ssl"]; set && (ssl == "" || strings.EqualFold(ssl, "true")) {
		settings["sslmode"] = "verify-full"
	}
	settings["sslmode"] = cmp.Or(strings.ToLower(p["sslmode"]), settings["sslmode"])
	if strings.HasSuffix(p["sslfactory"], ".NonValidatingFactory") && strings.HasPrefix(settings["sslmode"], "verify") {
		settings["sslmode"] = "require"
	}
	return settings, nil
}

// postgresZone names a region, or else gives an offset with POSIX's sign, which is west of Greenwich.
func postgresZone(zone *time.Location) string {
	_, east := time.Now().In(zone).Zone()
	switch {
	case strings.Contains(zone.String(), "/"):
		return zone.String()
	case east == 0:
		return "UTC"
	case east > 0:
		return fmt.Sprintf("UTC-%02d:%02d", east/3600, east/60%60)
	}
	return fmt.Sprintf("UTC+%02d:%02d", -east/3600, -east/60%60)
}

func postgresConnector(a *address, timeout time.Duration, zone *time.Location) (driver.Connector, error) {
	settings, err := postgresSettings(a, zone)
	if err != nil {
		return nil, err
	}
	var dsn strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for key, value := range settings {
		if value != "" {
			fmt.Fprintf(&dsn, "%s='%s' ", key, quote.Replace(value))
		}
	}
	connector, err := pq.NewConnector(dsn.String())
	if err != nil {
		return nil, fmt.Errorf("the JDBC properties: %w", err)
	}
	connector.Dialer(dialer{timeout})
	return connector, nil
}

// dialer gives the driver connections that time out, since a context does not end its wait for a silent server.
type dialer struct{ timeout time.Duration }

func (d dialer) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	return metastore.Dial(ctx, address, d.timeout)
}

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

func (d dialer) DialTimeout(network, address string, _ time.Duration) (net.Conn, error) {
	return d.Dial(network, address)
}

func postgresKind(err error) (kind error, fromServer bool) {
	answer, ok := errors.AsType[*pq.Error](err)
	if !ok {
		return nil, false
	}
	switch code := string(answer.Code); {
	case code == "23505":
		return catalog.ErrExists, true
	case code == "42P01":
		return errNoTable, true
	case code == "3D000":
		return errNoDatabase, true
	case code == "42501", code == "25006": // no privilege; a read-only server
		return catalog.ErrDenied, true
	case strings.HasPrefix(code, "22"): // a value that is too long, or not in the database's encoding
		return catalog.ErrInvalid, true
	case strings.HasPrefix(code, "28"):
		return health.ErrCredentials, true
	case strings.HasPrefix(code, "40"):
		return errDeadlock, true
	case strings.HasPrefix(code, "08"), strings.HasPrefix(code, "53"), strings.HasPrefix(code, "57"):
		return health.ErrUnavailable, true
	}
	return nil, true
}
