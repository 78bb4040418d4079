package hadoopconf

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func load(t *testing.T, core, hdfs string, options map[string]string) (Conf, error) {
	t.Setenv("HADOOP_HOME", "")
	t.Setenv("HADOOP_CONF_DIR", t.TempDir())
	for name, text := range map[string]string{"core-site.xml": core, "hdfs-site.xml": hdfs} {
		if err := os.WriteFile(filepath.Join(os.Getenv("HADOOP_CONF_DIR"), name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return Load(options)
}

func TestTheDeclaredCharsetIsUsed(t *testing.T) {
	for charset, name := range map[string]string{"ISO-8859-1": "J\xfcrgen", "utf-8": "Jürgen", "GBK": "J\xa8\xb9rgen"} {
		conf, err := load(t, `<?xml version="1.0" encoding="`+charset+`"?>
			<configuration><property><name>user</name><value>`+name+`</value></property></configuration>`, "<configuration/>", nil)
		if err != nil || conf["user"] != "Jürgen" {
			t.Errorf("%s: got %q, %v", charset, conf["user"], err)
		}
	}
	_, err := load(t, `<?xml version="1.0" encoding="Klingon"?><configuration/>`, "<configuration/>", nil)
	if err == nil || !strings.Contains(err.Error(), "core-site.xml") || !strings.Contains(err.Error(), "Klingon") {
		t.Errorf("an unknown charset gave %v", err)
	}
}

func TestWhatALaterFileCannotChange(t *testing.T) {
	conf, err := load(t, `<configuration>
		<property><name>fs.final</name><value>core</value><final>true</final></property>
		<property><name>fs.final</name><value>again</value></property>
		<property name="fs.short" value="core" final="true"/>
		<property><name>fs.open</name><value>core</value><final>false</final></property>
		<property><name>fs.unset</name><final>true</final></property>
		<property><name>fs.option</name><value>core</value><final>true</final></property>
		<property><name>fs.kept</name><value>core</value></property>
	</configuration>`, `<configuration>
		<property><name>fs.final</name><value>hdfs</value><final>true</final></property>
		<property><name>fs.short</name><value>hdfs</value></property>
		<property><name>fs.open</name><value>hdfs</value></property>
		<property><name>fs.unset</name><value>hdfs</value></property>
		<property><name>fs.kept</name><value/></property>
	</configuration>`, map[string]string{"fs.option": "option"})
	if want := (Conf{"fs.final": "core", "fs.short": "core", "fs.open": "hdfs", "fs.option": "option", "fs.kept": "core"}); err != nil || !maps.Equal(conf, want) {
		t.Errorf("got %v, %v; want %v", conf, err, want)
	}
}
