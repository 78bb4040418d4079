package hadoop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

// site is a configuration file that gives value to each key.
func site(value string, keys ...string) string {
	text := ""
	for _, key := range keys {
		text += fmt.Sprintf("<property><name>%s</name><value> %s </value><description>d</description></property>", key, value)
	}
	return "<configuration>" + text + "</configuration>"
}

func TestStrongerSourcesWin(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HADOOP_HOME", "home")
	t.Setenv("HADOOP_CONF_DIR", "env")
	keys := []string{"dfs.a", "dfs.b", "dfs.c", "dfs.d", "dfs.e", "dfs.f", "dfs.g", "dfs.h"}
	for i, file := range []string{"home/conf/hdfs", "home/etc/hadoop/core", "env/core", "option/core", "option/hdfs"} {
		writeFile(t, file+"-site.xml", site(fmt.Sprint(i), keys[i:]...))
	}
	conf, err := LoadConf(map[string]string{
		"hadoop-conf-dir": "option",
		"dfs.f":           "5", "dfs.g": "5", "dfs.h": "5",
		"hdfs.config.dfs.g": "6", "hdfs.config.dfs.h": "6",
		"hadoop.dfs.h": "7",
	})
	if err != nil {
		t.Fatal(err)
	}
	for i, key := range keys {
		if conf[key] != fmt.Sprint(i) {
			t.Errorf("%s is %q, want %d", key, conf[key], i)
		}
	}
}

func TestIncludesAndVariables(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("LAKE_PORT", "9000")
	writeFile(t, dir+"/parts/host.xml", site("nn", "host"))
	include := func(text string) {
		writeFile(t, dir+"/core-site.xml", `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">`+text+`</configuration>`)
	}
	include(`<xi:include href="parts/host.xml"/><xi:include href="absent.xml"><xi:fallback>` + site("fell back", "other") + `</xi:fallback></xi:include>`)
	options := map[string]string{"hdfs.conf-dir": dir, "dfs.x": "${host}:${env.LAKE_PORT}/${env.LAKE_UNSET:-d}/${unknown}/${other}", "dfs.loop": "${dfs.loop}${dfs.loop}"}
	conf, err := LoadConf(options)
	if want := "nn:9000/d/${unknown}/fell back"; err != nil || conf["dfs.x"] != want {
		t.Errorf("got %q, %v; want %q", conf["dfs.x"], err, want)
	}
	for text, says := range map[string]string{`<xi:include href="absent.xml"/>`: "absent.xml", `<xi:include href="core-site.xml"/>`: "too deeply", "<a>": "syntax"} {
		include(text)
		if _, err := LoadConf(options); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want an error that says %q", text, err, says)
		}
	}
	if _, err := LoadConf(map[string]string{"hadoop-conf-dir": dir + "/absent"}); err == nil {
		t.Error("a missing hadoop-conf-dir was accepted")
	}
}

func TestNameNodes(t *testing.T) {
	conf := Conf{
		"dfs.ha.namenodes.ha":             "b, a",
		"dfs.namenode.rpc-address.ha.a":   "a:1",
		"dfs.namenode.rpc-address.ha.b":   "b",
		"dfs.namenode.rpc-address.single": "s:2",
		"dfs.namenode.http-address":       "0.0.0.0:50070",
	}
	for _, c := range []struct{ defaultFS, authority, kind, want string }{
		{"", "host", "rpc", "host:8"},
		{"", "[::1]", "rpc", "[::1]:8"},
		{"", "host:3", "http", "host:3"},
		{"", "single", "rpc", "s:2"},
		{"hdfs://ha", "", "rpc", "b:8 a:1"},
		{"hdfs://host:9000", "", "rpc", "host:9000"},
		{"hdfs://host:9000", "", "http", "host:50070"},
		{"", "ha", "http", "lacks dfs.namenode.http-address.ha.b"},
		{"viewfs://x", "", "rpc", "set hadoop-conf-dir"},
	} {
		conf["fs.defaultFS"] = c.defaultFS
		addresses, err := conf.NameNodes(c.authority, c.kind, 8)
		if strings.Join(addresses, " ") != c.want && (err == nil || !strings.HasSuffix(err.Error(), c.want)) {
			t.Errorf("%+v: got %q, %v", c, addresses, err)
		}
	}
}

func TestKerberosSettings(t *testing.T) {
	secure := Conf{"hadoop.security.authentication": "Kerberos"}
	t.Setenv("KRB5CCNAME", "KEYRING:persistent:0")
	t.Setenv("KRB5_CONFIG", t.TempDir()+"/absent")
	for says, options := range map[string]map[string]string{
		"set together":  {"security.keytab": "/k"},
		"FILE:":         nil,
		"uses Kerberos": {"security.kerberos.login.use-ticket-cache": "false"},
		"KRB5_CONFIG":   {"security.keytab": "/k", "security.principal": "p"},
	} {
		if _, err := NewKerberos(options, secure); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%v: got %v, want an error that says %q", options, err, says)
		}
	}
	if k, err := NewKerberos(nil, Conf{}); k != nil || err != nil {
		t.Errorf("without Kerberos: %v, %v", k, err)
	}
}
