package hive

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/base/hadoopconf"
	"github.com/paimonfs/paimonfs/storage"
)

// settings are the catalog's options laid over hive-site.xml and Hadoop's files, as in Java's HiveConf.
type settings struct {
	conf hadoopconf.Conf

	uris        string
	hosts       []string // host:port
	connections int
	user        string

	kerberos, setUser, tls, framed, compact bool
	principal                               string // the metastore's
	protections                             byte   // the SASL layers that hadoop.rpc.protection allows

	warehouse                                string
	locationInProperties, external           bool
	syncProperties, cascade, skipUpdateStats bool
	batchSize                                int
	lockTimeout                              time.Duration // after which the metastore drops a lock with no heartbeat
}

// newerKeys are the names that Hive 3 gave to the keys that are read here.
var newerKeys = map[string]string{
	"hive.metastore.uris": "metastore.thrift.uris", "hive.metastore.warehouse.dir": "metastore.warehouse.dir",
	"hive.metastore.sasl.enabled": "metastore.sasl.enabled", "hive.metastore.kerberos.principal": "metastore.kerberos.principal",
	"hive.metastore.execute.setugi": "metastore.execute.setugi", "hive.metastore.use.SSL": "metastore.use.SSL",
	"hive.metastore.thrift.framed.transport.enabled": "metastore.thrift.framed.transport.enabled",
	"hive.metastore.thrift.compact.protocol.enabled": "metastore.thrift.compact.protocol.enabled",
	"hive.metastore.batch.retrieve.max":              "metastore.batch.retrieve.max", "hive.txn.timeout": "metastore.txn.timeout",
	"hive.metastore.client.thrift.transport.mode": "metastore.client.transport.mode",
	"hive.metastore.client.auth.mode":             "metastore.client.auth.mode",
	"hive.metastore.service.discovery.mode":       "metastore.service.discovery.mode",
	"hive.metastore.catalog.default":              "metastore.catalog.default",
}

// onlyValues has the one value of each of these keys that paimonfs can act on, besides none.
var onlyValues = map[string]string{
	"metastore.client.class":                      "org.apache.hadoop.hive.metastore.HiveMetaStoreClient",
	"hive.metastore.client.thrift.transport.mode": "binary",
	"hive.metastore.client.auth.mode":             "NOSASL",
	"hive.metastore.service.discovery.mode":       "",
	"hive.metastore.catalog.default":              "hive",
}

func readConf(options map[string]string) (hadoopconf.Conf, error) {
	var files []string
	if dir := cmp.Or(strings.TrimSpace(options["hive-conf-dir"]), os.Getenv("HIVE_CONF_DIR")); dir != "" {
		if _, local := storage.LocalPath(dir); !local {
			return nil, errors.New("hive-conf-dir must be a local directory; copy hive-site.xml to one")
		}
		files = []string{storage.Join(dir, "hive-site.xml")}
	}
	conf, err := hadoopconf.Load(options, files...)
	if err != nil {
		return nil, fmt.Errorf("read the configuration of Hive (hive-conf-dir): %w", err)
	}
	for _, layer := range []map[string]string{maps.Clone(conf), options} {
		maps.Copy(conf, layer)
		for key, newer := range newerKeys {
			if layer[newer] != "" {
				conf[key] = layer[newer]
			}
		}
	}
	for key, only := range onlyValues {
		if value := strings.TrimSpace(conf[key]); value != "" && !strings.EqualFold(value, only) && !strings.EqualFold(value, "KERBEROS") {
			return nil, fmt.Errorf("%s=%s is not supported; paimonfs speaks Thrift to the hosts in uri, plain or with Kerberos, in the catalog hive", key, value)
		}
	}
	return conf, nil
}

func readSettings(options map[string]string) (*settings, error) {
	conf, err := readConf(options)
	if err != nil {
		return nil, err
	}
	const lockTimeout = "hive.txn.timeout"
	if text := conf[lockTimeout]; text != "" && strings.Trim(text, "0123456789") == "" {
		conf[lockTimeout] += "s"
	}
	o := &metastore.Options{Values: conf}
	s := &settings{
		conf: conf, uris: cmp.Or(options["uri"], conf["hive.metastore.uris"]), connections: o.Count("client-pool-size", 4),

		kerberos: o.Flag("hive.metastore.sasl.enabled", false), principal: conf["hive.metastore.kerberos.principal"],
		setUser: o.Flag("hive.metastore.execute.setugi", true), tls: o.Flag("hive.metastore.use.SSL", false),
		framed:  o.Flag("hive.metastore.thrift.framed.transport.enabled", false),
		compact: o.Flag("hive.metastore.thrift.compact.protocol.enabled", false),

		locationInProperties: o.Flag("location-in-properties", false),
		external:             o.Choice("table.type", "managed", "managed", "external") == "external",
		syncProperties:       o.Flag("sync-all-properties", true),
		cascade:              o.Flag("alter-table-cascade", true),
		skipUpdateStats:      o.Flag("hive.skip-update-stats", false),
		batchSize:            o.Count("hive.metastore.batch.retrieve.max", 300),
		lockTimeout:          cmp.Or(o.Duration(lockTimeout, 0), 5*time.Minute),
	}
	return s, cmp.Or(o.Err(), s.parseHosts(), s.findWarehouse(options["warehouse"]), s.readLogin(options))
}

func (s *settings) parseHosts() error {
	if strings.TrimSpace(s.uris) == "" {
		return errors.New("a Hive catalog needs the option uri, such as thrift://HOST:9083, or a hive-conf-dir whose hive-site.xml has hive.metastore.uris")
	}
	for uri := range strings.SplitSeq(s.uris, ",") {
		u, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || u.Scheme != "thrift" || u.Hostname() == "" {
			return errors.New("the uri of a Hive metastore must be thrift://HOST:PORT, with commas between several")
		}
		s.hosts = append(s.hosts, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "9083")))
	}
	return nil
}

// findWarehouse puts a location with no host on Hadoop's default file system, as Java does.
func (s *settings) findWarehouse(given string) (err error) {
	s.warehouse = cmp.Or(strings.TrimSpace(given), s.conf["hive.metastore.warehouse.dir"], "/user/hive/warehouse")
	scheme, authority, path := storage.Split(s.warehouse)
	defaultScheme, defaultAuthority, _ := storage.Split(s.conf["fs.defaultFS"])
	switch {
	case authority == "" && defaultAuthority != "" && (scheme == "" || scheme == defaultScheme):
		s.warehouse = defaultScheme + "://" + defaultAuthority + "/" + strings.Trim(path, "/")
	case scheme == "":
		s.warehouse, err = filepath.Abs(s.warehouse)
	}
	return err
}

func (s *settings) readLogin(options map[string]string) (err error) {
	if !s.kerberos {
		s.user, err = s.conf.User()
		if principal := cmp.Or(options["security.kerberos.login.principal"], options["security.principal"]); principal != "" {
			s.user, err = shortName(principal), nil
		}
		return err
	}
	if !strings.Contains(s.principal, "/") {
		return errors.New("hive.metastore.sasl.enabled needs hive.metastore.kerberos.principal, such as hive/_HOST@EXAMPLE.COM")
	}
	for word := range strings.SplitSeq(cmp.Or(s.conf["hadoop.rpc.protection"], "authentication,integrity,privacy"), ",") {
		layer, known := layers[strings.ToLower(strings.TrimSpace(word))]
		if !known {
			return fmt.Errorf("hadoop.rpc.protection must be authentication, integrity or privacy, not %q", word)
		}
		s.protections |= layer
	}
	return nil
}

// shortName is Hadoop's default mapping of a principal to a user.
func shortName(principal string) string {
	return principal[:strings.IndexAny(principal+"@", "/@")]
}

// withFileSystems adds what Hadoop's files say of the cluster, for the access policy.
func (s *settings) withFileSystems(options map[string]string) map[string]string {
	options = maps.Clone(options)
	for _, key := range []string{"fs.defaultFS", "dfs.nameservices"} {
		if s.conf[key] != "" {
			options[key] = s.conf[key]
		}
	}
	return options
}
