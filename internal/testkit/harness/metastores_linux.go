//go:build interop

package harness

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// Metastore is the real server of a JDBC or Hive catalog, on loopback. It stops when the test ends.
type Metastore struct {
	Dir string // for Hive, it holds hive-site.xml; with Kerberos also krb5.conf and alice.keytab

	t       testing.TB
	options map[string]string
	command func() *exec.Cmd
	ready   func() error
	stop    syscall.Signal // ends it at once, with its own processes
	running *exec.Cmd
}

// Options returns those of a catalog in this server, with further keys and values.
func (m *Metastore) Options(warehouse string, more ...string) map[string]string {
	options := maps.Clone(m.options)
	options["warehouse"] = warehouse
	for i := 0; i < len(more); i += 2 {
		options[more[i]] = more[i+1]
	}
	return options
}

// Start starts the server again after Kill, with its data and its port.
func (m *Metastore) Start() *Metastore {
	m.t.Helper()
	m.running = m.command()
	serve(m.t, m.running, m.stop, m.ready)
	return m
}

// Kill ends the server as a crash would.
func (m *Metastore) Kill() {
	must.Succeed(m.t, m.running.Process.Signal(m.stop))
	_ = m.running.Wait()
}

const databasePassword = "pa ss'w\\rd"

// PostgreSQLCatalog starts an empty database that asks for a password.
func PostgreSQLCatalog(t testing.TB) *Metastore {
	t.Helper()
	install(t, "postgres")
	dir := stateDir(t)
	data, password := filepath.Join(dir, "data"), filepath.Join(dir, "password")
	port, _ := freePort(t)
	must.Succeed(t, os.WriteFile(password, []byte(databasePassword), 0o600))
	Output(t, asPostgres("initdb", "--no-sync", "--auth=scram-sha-256", "--pwfile", password, "--encoding=UTF8", "--no-locale", "--username=paimon", data))
	return (&Metastore{
		t: t, Dir: dir, stop: syscall.SIGQUIT,
		options: map[string]string{"metastore": "jdbc", "uri": "jdbc:postgresql://127.0.0.1:" + port + "/postgres", "jdbc.user": "paimon", "jdbc.password": databasePassword},
		command: func() *exec.Cmd {
			return asPostgres("postgres", "-D", data, "-F", "-h", "127.0.0.1", "-p", port, "-k", "")
		},
		ready: func() error { return asPostgres("pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "paimon").Run() },
	}).Start()
}

// Java's paimon_table_properties has a key that is too long for utf8mb4.
const mariaDBSetup = `CREATE DATABASE IF NOT EXISTS lake CHARACTER SET utf8mb3;
CREATE USER IF NOT EXISTS paimon@'127.0.0.1' IDENTIFIED BY 'pa ss''w\\rd';
GRANT ALL ON *.* TO paimon@'127.0.0.1';
`

// MariaDBCatalog is PostgreSQLCatalog for jdbc:mysql:. It needs Debian's mariadb-server-core and mariadb-client-core.
func MariaDBCatalog(t testing.TB) *Metastore {
	t.Helper()
	dir := stateDir(t)
	port, listens := freePort(t)
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--innodb-log-file-size=8M", "--skip-name-resolve"}
	if os.Getuid() == 0 {
		common = append(common, "--user="+must.Get(user.Current()).Username)
	}
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "setup.sql"), []byte(mariaDBSetup), 0o600))
	Output(t, exec.Command("mariadb-install-db", append(common, "--skip-test-db")...))
	return (&Metastore{
		t: t, Dir: dir, stop: syscall.SIGKILL, ready: listens,
		options: map[string]string{"metastore": "jdbc", "uri": "jdbc:mysql://127.0.0.1:" + port + "/lake", "jdbc.user": "paimon", "jdbc.password": databasePassword},
		command: func() *exec.Cmd {
			return exec.Command("/usr/sbin/mariadbd", append(common, "--bind-address=127.0.0.1", "--port="+port, "--innodb-flush-log-at-trx-commit=2",
				"--socket="+filepath.Join(dir, "socket"), "--init-file="+filepath.Join(dir, "setup.sql"))...)
		},
	}).Start()
}

// Hive starts Hive's standalone metastore without authentication.
func Hive(t testing.TB) *Metastore { return startHive(t, "") }

// KerberosHive also starts a Kerberos server, and cannot be restarted. protection is a value
// of hadoop.rpc.protection. Its options name only hive-conf-dir, and log in as alice.
func KerberosHive(t testing.TB, protection string) *Metastore {
	m := startHive(t, protection)
	m.options = map[string]string{
		"metastore": "hive", "hive-conf-dir": m.Dir, "security.kerberos.krb5-conf.path": filepath.Join(m.Dir, "krb5.conf"),
		"security.kerberos.login.keytab": filepath.Join(m.Dir, "alice.keytab"), "security.kerberos.login.principal": "alice@EXAMPLE.COM",
	}
	return m
}

func startHive(t testing.TB, protection string) *Metastore {
	t.Helper()
	install(t, "hive")
	dir, hive := t.TempDir(), Path(".tools", "hive")
	// On Derby, this release deadlocks when two clients want one lock.
	database := PostgreSQLCatalog(t).options["uri"] + "?user=paimon&password=" + url.PathEscape(databasePassword)
	Output(t, asPostgres("psql", "--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1",
		"--file", filepath.Join(hive, "scripts/metastore/upgrade/postgres/hive-schema-4.0.0.postgres.sql"), strings.TrimPrefix(database, "jdbc:")))
	port, listens := freePort(t)
	return (&Metastore{
		t: t, Dir: dir, stop: syscall.SIGKILL, ready: listens,
		options: map[string]string{"metastore": "hive", "uri": "thrift://127.0.0.1:" + port},
		command: func() *exec.Cmd {
			cmd := exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", "-Dfile.encoding=UTF-8",
				"--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED",
				"-cp", hive+":"+Path(".tools", "hadoop", "*")+":"+filepath.Join(hive, "lib", "*"), "Metastore",
				dir, port, cmp.Or(protection, "plain"), database)
			cmd.Dir = dir
			return cmd
		},
	}).Start()
}
