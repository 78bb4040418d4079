package hadoop

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/internal/base/hadoopconf"
	"github.com/paimonfs/paimonfs/internal/base/kerberos"
	"github.com/paimonfs/paimonfs/storage"
)

// Conf is a Hadoop configuration, as the stores read it.
type Conf hadoopconf.Conf

// LoadConf is hadoopconf.Load.
func LoadConf(options map[string]string) (Conf, error) {
	conf, err := hadoopconf.Load(options)
	return Conf(conf), err
}

// LoadSite is hadoopconf.LoadSite.
func LoadSite(options map[string]string) (Conf, error) {
	conf, err := hadoopconf.LoadSite(options)
	return Conf(conf), err
}

// User is who we say we are to a cluster without Kerberos.
func (c Conf) User() (string, error) { return hadoopconf.Conf(c).User() }

// Kerberos is a login that is kept alive.
type Kerberos = kerberos.Login

// NewKerberos returns nil if neither the options nor conf ask for Kerberos.
func NewKerberos(options map[string]string, conf Conf) (*Kerberos, error) {
	return kerberos.New(options, strings.EqualFold(conf["hadoop.security.authentication"], "kerberos"))
}

// NameNodes resolves an authority, which is a host, a nameservice, or empty for
// that of fs.defaultFS. kind is "rpc", "http" or "https".
func (c Conf) NameNodes(authority, kind string, defaultPort int) ([]string, error) {
	key := "dfs.namenode." + kind + "-address"
	if authority == "" {
		scheme, host, _ := storage.Split(cmp.Or(c["fs.defaultFS"], c["fs.default.name"]))
		if host == "" || !strings.HasSuffix(scheme, "hdfs") {
			return nil, fmt.Errorf("%w: the location names no NameNode, and fs.defaultFS is not HDFS; write HOST:PORT or set hadoop-conf-dir", fs.ErrInvalid)
		}
		authority = host
		if name, _, err := net.SplitHostPort(host); err == nil && (scheme == "hdfs") != (kind == "rpc") {
			// Its port is that of the other protocol.
			_, port, _ := net.SplitHostPort(c[key])
			authority = net.JoinHostPort(name, cmp.Or(port, strconv.Itoa(defaultPort)))
		}
	}
	addresses := []string{cmp.Or(c[key+"."+authority], authority)}
	if ids := c["dfs.ha.namenodes."+authority]; ids != "" {
		addresses = nil
		for id := range strings.SplitSeq(ids, ",") {
			idKey := key + "." + authority + "." + strings.TrimSpace(id)
			if c[idKey] == "" {
				return nil, fmt.Errorf("%w: the Hadoop configuration lacks %s", fs.ErrInvalid, idKey)
			}
			addresses = append(addresses, c[idKey])
		}
	}
	for i, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			addresses[i] = net.JoinHostPort(strings.Trim(address, "[]"), strconv.Itoa(defaultPort))
		}
	}
	return addresses, nil
}

// Umask is what Hadoop's clients take from the permissions of new files.
func (c Conf) Umask() (fs.FileMode, error) {
	const key = "fs.permissions.umask-mode"
	mask, err := strconv.ParseUint(cmp.Or(c[key], "022"), 8, 9)
	if err != nil {
		return 0, fmt.Errorf("%w: %s is %q; write it in octal", fs.ErrInvalid, key, c[key])
	}
	return fs.FileMode(mask), nil
}
