package settings

import (
	"maps"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Setenv("PAIMONFS_TEST_KEY", "0123")
	want := map[string]string{"warehouse": "s3://b/wh", "s3.access-key": "0123", "s3.path.style.access": "true"}
	const yaml = "warehouse: s3://b/wh\ns3.access-key: 0123\ns3.path.style.access: true\n"
	const properties = "warehouse=s3://b/wh\ns3.access-key=0123\ns3.path.style.access=true\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(yaml)
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]struct{ extension, text string }{
		"yaml":              {".yaml", yaml},
		"BOM and CRLF":      {".yaml", "\ufeff" + strings.ReplaceAll(yaml, "\n", "\r\n")},
		"UTF-16":            {".yaml", utf16},
		"quotes, comments":  {".yml", "---\n# ours\nwarehouse:   \"s3://b/wh\"  # here\n's3.access-key': '0123'\n\ns3.path.style.access: \"true\"\nunset:\n"},
		"nested":            {".yaml", "warehouse: s3://b/wh\ns3:\n  access-key: ${PAIMONFS_TEST_KEY}\n  path.style.access: true"},
		"json":              {".json", `{"warehouse": "s3://b/wh", "s3.access-key": "0123", "s3.path.style.access": true}`},
		"properties":        {".properties", properties},
		"by content":        {".conf", "# ours\n\n" + properties},
		"properties, CR":    {".properties", "\ufeff" + strings.ReplaceAll(properties, "\n", "\r")},
		"spaces and quotes": {".properties", " warehouse = \"s3://b/wh\" # here\n! ours\ns3.access-key :'0123' \ns3.path.style.access=\ttrue  \n"},
		"yaml from the web": {".yaml", "warehouse:\u00a0s3://b/wh\n\u00a0\ns3:\n\u00a0\u00a0access-key:\u00a00123\n\u00a0\u00a0path.style.access: true"},
		"pasted properties": {".conf", "\u00a0# ours\n" + strings.ReplaceAll(properties, "=", "\u00a0=\u00a0")},
		"as Java stores":    {".properties", "warehouse=s3\\://b/\\\n   wh\ns3.access-key=\\u0030123\ns3.path.style.access=true"},
	} {
		got, err := parseFile([]byte(file.text), file.extension)
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

// The values for properties are those of java.util.Properties, but for the one in quotes.
func TestValuesKeepEveryCharacter(t *testing.T) {
	for _, c := range []struct{ extension, text, want string }{
		{".properties", `k=\uD83D\uDE00`, "😀"},
		{".properties", "k=\\u00e9\\ud83d\\\n  \\ude00\\u00A0", "é😀\u00a0"},
		{".properties", `k=\\uD83D\tx\é`, "\\uD83D\txé"},
		{".properties", "k=a\u00a0b:\u00a0c", "a\u00a0b:\u00a0c"},
		{".properties", "k=a\\\n\u00a0b", "a\u00a0b"},
		{".properties", "k=a\\\n\u00a0b=c", "a\u00a0b=c"},
		{".properties", "k=\u3000a\u2003", "\u3000a\u2003"},
		{".properties", `k=\ a\ `, " a "},
		{".properties", `\u006b=a\`, "a"},
		{".properties", "k='\u00a0a\u00a0'", "\u00a0a\u00a0"},
		{".json", `{"k": "\ud83d\uDE00\\ud83d"}`, `😀\ud83d`},
		{".yaml", "k: a\u00a0b", "a\u00a0b"},
		{".yaml", "k: \"\u00a0a\u00a0\"", "\u00a0a\u00a0"},
	} {
		if got, err := parseFile([]byte(c.text), c.extension); err != nil || !maps.Equal(got, map[string]string{"k": c.want}) {
			t.Errorf("%q: got %q, %v; want %q", c.text, got, err, c.want)
		}
	}
	if _, value, _ := ParseOption("k=a\u00a0"); value != "a\u00a0" {
		t.Errorf("a flag gave %q", value)
	}
}

func TestBadFilesNameTheLineAndNoValue(t *testing.T) {
	for _, file := range []struct{ extension, text, want string }{
		{".yaml", "a: b\ntoken: [hunter2]\n", "line 2"},
		{".yaml", "a: b\ntoken: \"hunter2\n", "line 2"},
		{".yaml", "a: b\ntoken: !hunter2\n", "line 2"},
		{".yaml", "token: *hunter2\n", "anchor"},
		{".yaml", "token:hunter2\n", "line 1"},
		{".yaml", "token: hunter2\ntoken: other\n", "line 2: token is set a second time"},
		{".yaml", "a: b\ntoken: “hunter2”\n", "line 2"},
		{".yaml", "a: b\ntoken: hunter2\xe9\n", "line 2"},
		{".yaml", "a: b\ntoken: hunter2\u00a0\n", "line 2: a no-break space"},
		{".properties", "token=\u00a0hunter2\n", "line 1: a no-break space"},
		{".properties", `token=hunter2\uD83D`, "line 1: a \\u escape is half"},
		{".properties", `token=\uDE00\uD83Dhunter2`, "surrogate"},
		{".properties", `token=C:\users\hunter2`, "four hex digits"},
		{".properties", "a=b\n\nhunter2\n", "line 3"},
		{".properties", "token=hunter2 # mine\n", "line 1"},
		{".properties", "a=b\ntoken=hunter2${PAIMONFS_TEST_UNSET}\n", "line 2: the environment variable PAIMONFS_TEST_UNSET"},
	} {
		_, err := parseFile([]byte(file.text), file.extension)
		if err == nil || !strings.Contains(err.Error(), file.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want an error with %q", file.text, err, file.want)
		}
	}
}

func FuzzParseFile(f *testing.F) {
	f.Add("a: b\nc:\n  d: ${HOME}\n")
	f.Add("a=b\\\n c\\u00e9\n")
	f.Fuzz(func(t *testing.T, text string) {
		options, _ := parseFile([]byte(text), "")
		for key := range options {
			if !validKey(key) {
				t.Errorf("accepted the key %q", key)
			}
		}
	})
}

func TestParseOption(t *testing.T) {
	key, value, err := ParseOption(" a.b = c=d,$${e} ")
	if key != "a.b" || value != "c=d,${e}" || err != nil {
		t.Errorf("got %q, %q, %v", key, value, err)
	}
	if _, _, err := ParseOption("hunter2"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestSuggest(t *testing.T) {
	for key, want := range map[string]string{
		"warehose": "warehouse", "s3.acess-key": "s3.access-key", "url": "uri", "Metastore": "metastore",
		"warehouse": "", "header.X-Team": "", "table-default.bucket": "",
	} {
		if got := Suggest(key); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", key, got, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"512MiB": 512 << 20, "2g": 2 << 30, "1.5 GB": 3 << 29, "4096": 4096, "1T": 1 << 40,
		"": 0, "0": 0, "-1": 0, "1,5G": 0, "9999999T": 0, "G": 0,
	} {
		if got, err := ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}
