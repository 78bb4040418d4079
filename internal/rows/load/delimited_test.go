package load

import "testing"

const twoPeople = `id,name 1,"a" 2,"b"`

func TestCSVAsPeopleSaveIt(t *testing.T) {
	for name, file := range map[string]string{
		"clean":                          "id,name\n1,a\n2,b\n",
		"no last line end":               "id,name\n1,a\n2,b",
		"CRLF":                           "id,name\r\n1,a\r\n2,b\r\n",
		"CR":                             "id,name\r1,a\r2,b\r",
		"mixed line ends":                "id,name\r\r\n1,a\n2,b\r",
		"BOM":                            "\ufeffid,name\n1,a\n2,b\n",
		"UTF-16":                         "\xff\xfei\x00d\x00,\x00n\x00a\x00m\x00e\x00\n\x001\x00,\x00a\x00\n\x002\x00,\x00b\x00",
		"semicolons":                     "id;name\n1;a\n2;b\n",
		"tabs":                           "id\tname\n1\ta\n2\tb\n",
		"pipes":                          "id|name\n1|a\n2|b\n",
		"sep line":                       "sep=;\r\nid;name\r\n1;a\r\n2;b\r\n",
		"case and spaces":                " ID , Name\n 1 ,a\n2,b\n",
		"spaces and quotes":              "id, name\n1, \"a\"\n2, b\n",
		"spaces, but none before quotes": "id, name\n1,\"a\"\n2, b\n",
		"spaces after commas":            "id, name\n1, a\n2,  b\n",
		"aligned":                        "id | name\n1  | a   \n2  | b   \n",
		"blank lines":                    "\n\nid,name\n\n1,a\n  \n2,b\n\n",
		"a sheet's blank rows":           "id,name\r\n1,a\r\n,\r\n2,b\r\n,\r\n",
		"titles":                         "Report\nMade on 1 May, by \"us\"\n\nid,name\n1,a\n2,b\n",
		"padded titles":                  "Report,\n,\nid,name\n1,a\n2,b\n",
		"title that is a name":           "Name\nid,name\n1,a\n2,b\n",
		"title with a quote":             "\"Q1\" report\nid,name\n1,a\n2,b\n",
		"trailing separators":            "id,name,\n1,a,\n2,b,\n",
		"trailing in the rows":           "id,name\n1,a,\n2,b,\n",
		"trailing in the names":          "id,name,\n1,a\n2,b\n",
		"empty first column":             ",id,name\n,1,a\n,2,b\n",
		"quotes":                         "\"id\",\"name\"\n\"1\",\"a\"\n\"2\", \"b\" \n",
		"exponents":                      "id,name\n1.0,a\n0.2E+01,b\n",
	} {
		example{name: name, file: file, want: twoPeople}.check(t, CSV)
	}
}

func TestCSV(t *testing.T) {
	for _, e := range []example{
		{"order", "", "", "name,id\na,1\n", `name,id "a",1`},
		{"some columns", "", "", "id\n1\n", `id 1`},
		{"only a header", "", "", "id,name", `id,name`},
		{"NULL and empty", "", "", "id,name\n,\"\"\n\"\",\n1, \n", `id,name null,"" null,null 1," "`},
		{"spaces of a string", "", "", "id,name\n1, a \n", `id,name 1," a "`},
		{"spaces under a header in quotes", "", "", "\"ID\",\"name\"\n1, a\n", `id,name 1," a"`},
		{"spaces of the header alone", "", "", "id, name\n1,a\n2, b\n", `id,name 1,"a" 2," b"`},
		{"a total", "", "", "id,name\n1,a\nTotal,\n", `refused: line 3, column "id", value "Total"`},
		{"quoted", "", "", "id,name\n1,\"a,\"\"b\"\"\r\nc\"\n2,5\" disk\n", `id,name 1,"a,\"b\"\r\nc" 2,"5\" disk"`},
		{"NULL row of data.csv", "", "", "id,name\n,\n", `id,name null,null`},
		{"NULL row under crlf", "crlf", "", "id,name\r\n,\r\n", `id,name null,null`},
		{"keepblank", "keepblank", "", "ID,name\r\n,\r\n", `id,name null,null`},
		{"skipblank", "skipblank", "", "id,name\n,\n", `id,name`},
		{"blank row beside a key", "", "id INT NOT NULL, name STRING", "id,name\n,\n", `id,name`},
		{"empty string is a value", "", "", "ID,name\r\n,\"\"\r\n", `id,name null,""`},
		{"one column", "", "", "id\n\"\"\n\n1\n", `id null 1`},
		{"noheader", "noheader", "", "1;a\n2;b\n", twoPeople},
		{"ignoreextra", "ignoreextra", "", ",id,x,name\n0,1,?,a\n1,2,?,b\n", twoPeople},
		{"charset", "windows-1252", "", "id,name\n1,caf\xe9\n", `id,name 1,"café"`},
		{"names in a row", "", "a STRING, b STRING, c STRING", "a,b\nb,c\n", `a,b "b","c"`},
		{"names that differ in case", "", "a INT, A INT", "A,a\n1,2\n", `A,a 1,2`},

		{"unknown", "", "", "id,colour\n1,a\n", `refused: line 1, column "colour": the table has no such column`},
		{"rowkind", "ignoreextra", "", "RowKind,id\n+I,1\n", `refused: column "RowKind"`},
		{"twice", "", "", "id,ID\n1,1\n", `refused: has it twice`},
		{"no header", "", "", "1,a\n2,b\n", `refused: as/noheader`},
		{"sorted with its header", "", "", "1,a\nid,name\n", `refused: line 1, value "1 a": it is above the header`},
		{"names in the value of one column", "", "", "name\nx\nid;name\n", `refused: above the header`},
		{"value", "", "", "id,name\n1,\"a\nb\"\n\nx,c\n", `refused: line 5, column "id", value "x": it is not a number`},
		{"NOT NULL", "", "id INT NOT NULL, name STRING", "id,name\n,a\n", `refused: line 2, column "id": it is NULL`},
		{"short", "", "", "id,name\n1,a\n2\n", `refused: line 3, value "2": it should have 2 cells separated by ',', and has 1`},
		{"long", "", "", "id,name\n1,a,b\n", `refused: goes in quotes`},
		{"shifted into a NULL", "", "id INT, name STRING, note STRING", "id,name,note\n1,a,\n2,Smith, J,\n", `refused: line 3`},
		{"first row shifted", "", "id INT, name STRING, note STRING", "id,name,note\n2,Smith, J,\n1,a,\n", `refused: line 3`},
		{"unnamed", "", "", ",id,name\n0,1,a\n", `refused: has no name`},
		{"after a quote", "", "", "id,name\n1,\"a\"b\n", `refused: text follows a closing quote`},
		{"not UTF-8", "", "", "id,name\n1,a\n2,caf\xe9\n", `refused: line 3, value "2,caf\xe9": it is not UTF-8`},
		{"UTF-16 with no BOM", "", "", "i\x00d\x00\n\x001\x00\n\x00", `refused: as/utf-16le`},
		{"not in the charset", "shift_jis", "", "id,name\n1,\x81\n", `refused: no character`},
		{"two separators", "comma", "", "sep=;\nid;name\n", `refused: separator`},
		{"gzip by another name", "", "", "\x1f\x8b\x08\x00", `refused: .gz`},
		{"a fault before an unfinished line", "", "", "id,name\nx,a\n2", `refused: line 2`},

		{"empty", "", "", "", `unfinished: empty`},
		{"only blank", "", "", "\n", `unfinished: no header`},
		{"only a title", "", "", "Report\n", `unfinished: no header`},
		{"half a header", "", "", "id,na", `unfinished: "na"`},
		{"half a row", "", "", "id,name\n1,a\n2", `unfinished: line 3`},
		{"open quote", "", "", "id,name\n1,\"a\n2,b\n", `unfinished: line 2, value "1,\"a": a quote is not closed`},
		{"half a character", "", "", "id,name\n1,caf\xc3", `unfinished: not UTF-8`},
		{"half a UTF-16 unit", "", "", "\xff\xfen\x00a\x00m\x00e\x00\n\x00a\x00b", `unfinished: no character`},
	} {
		e.check(t, CSV)
	}
}

func TestTSV(t *testing.T) {
	for _, e := range []example{
		{"escapes", "", "", "id\tname\n\\N\ta\\tb\\\\\n1\t\\N\n\t\n2\t\n", `id,name null,"a\tb\\" 1,null 2,""`},
		{"quotes of data.tsv", "", "", "id\tname\n1\t\"a\"\n2\t\"\n", `id,name 1,"\"a\"" 2,"\""`},
		{"one column of strings", "", "", "name\n\n \n\\N\n", `name "" " " null`},
		{"one column of numbers", "", "", "id\n\n1\n", `id 1`},
		{"quoted header", "", "", "\"id\"\t\"name\"\n1\t\"a\\b\"\n", `id,name 1,"a\\b"`},
		{"commas", "", "", "id,name\n1,a\n2,\"b\"\n", twoPeople},
		{"as/quotes", "quotes", "", "id\tname\n1\t\"a\t\"\"\"\n2\tC:\\new\n", `id,name 1,"a\t\"" 2,"C:\\new"`},
		{"as/backslashes", "backslashes", "", "id\tname\r\n1\t\"a\"\"\\n\"\r\n", `id,name 1,"\"a\"\"\n\""`},
		{"a path", "", "", "id\tname\n1\tC:\\Users\n", `refused: as/quotes`},
		{"a path from Windows", "", "", "id\tname\r\n1\tC:\\new\r\n", `refused: two readings`},
		{"quotes from Windows", "", "", "id\tname\r\n1\t\"a, b\"\r\n", `refused: two readings`},
		{"quotes of pandas", "", "", "id\tname\n1\t\"a \"\"b\"\"\"\n", `refused: two readings`},
		{"a tab in quotes", "", "", "id\tname\n1\t\"a\tb\"\n", `refused: as/quotes`},
	} {
		e.check(t, TSV)
	}
}
