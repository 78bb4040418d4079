package hive

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestOptionsBeatHiveSite(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "hive-site.xml"), []byte(`<configuration>
		<property><name>metastore.thrift.uris</name><value>thrift://a:1,thrift://b</value></property>
		<property><name>hive.metastore.warehouse.dir</name><value>/apps/hive</value></property>
		<property><name>fs.defaultFS</name><value>hdfs://lake</value></property>
	</configuration>`), 0o644))
	t.Setenv("HIVE_CONF_DIR", dir)
	for _, c := range [][3]string{
		{"", "", "[a:1 b:9083] hdfs://lake/apps/hive"},
		{"uri", "thrift://[::1]:2", "[[::1]:2] hdfs://lake/apps/hive"},
		{"hive.metastore.uris", "thrift://c:3", "[c:3] hdfs://lake/apps/hive"},
		{"warehouse", "hdfs:///paimon", "[a:1 b:9083] hdfs://lake/paimon"},
		{"warehouse", "s3://bucket/wh", "[a:1 b:9083] s3://bucket/wh"},
		{"hadoop.hive.metastore.warehouse.dir", "file:/wh", "[a:1 b:9083] file:/wh"},
	} {
		s := must.Get(readSettings(map[string]string{c[0]: c[1]}))
		if got := fmt.Sprint(s.hosts, " ", s.warehouse); got != c[2] {
			t.Errorf("with %s=%s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestSettingsThatCannotBeKeptAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"uri", "", "needs the option uri"},
		{"uri", "host:9083", "thrift://HOST:PORT"},
		{"hive-conf-dir", t.TempDir(), "hive-site.xml"},
		{"hive-conf-dir", "hdfs://lake/conf", "a local directory"},
		{"metastore.client.class", "com.amazonaws.glue.catalog.metastore.AWSCatalogMetastoreClient", "not supported"},
		{"metastore.client.transport.mode", "http", "not supported"},
		{"metastore.catalog.default", "spark", "not supported"},
		{"hive.metastore.sasl.enabled", "true", "needs hive.metastore.kerberos.principal"},
		{"table.type", "view", "managed or external"},
	} {
		options := map[string]string{"uri": "thrift://host"}
		options[c[0]] = c[1]
		if _, err := readSettings(options); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s=%s gives %v, want %q", c[0], c[1], err, c[2])
		}
	}
}
