package storage

import "testing"

func TestSplit(t *testing.T) {
	for location, want := range map[string][3]string{
		"/data/wh":           {"", "", "/data/wh"},
		"wh/a:b/c":           {"", "", "wh/a:b/c"},
		"file:/data":         {"file", "", "/data"},
		"FILE:///data":       {"file", "", "/data"},
		"abfs://c@a.net/x@y": {"abfs", "c@a.net", "/x@y"},
		"s3://b":             {"s3", "b", "/"},
		"hdfs://h:1/a?b#c":   {"hdfs", "h:1", "/a?b#c"},
	} {
		if scheme, authority, path := Split(location); [3]string{scheme, authority, path} != want {
			t.Errorf("%s splits into %q %q %q, want %q", location, scheme, authority, path, want)
		}
	}
}
