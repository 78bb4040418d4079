package blobindex

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A path in an index is made of escaped names. Escaping need not be reversible:
// names that escape alike simply clash. But two names that a file can have never
// escape alike, and no escaped name ends like the ~ID of a clash. Staging records
// hold these paths. Users see the names of spelling.go instead.

// MaxName is the most bytes that one segment of a path may have.
const MaxName = 255

// Escape turns any text but the empty one into a segment of a path. Most names stay as they are.
func Escape(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	if strings.ContainsAny(name, "/\x00") || !utf8.ValidString(name) {
		var out strings.Builder
		for len(name) > 0 {
			r, n := utf8.DecodeRuneInString(name)
			if r == '/' || r == 0 || r == utf8.RuneError && n == 1 {
				fmt.Fprintf(&out, "%%%02X", name[0])
			} else {
				out.WriteString(name[:n])
			}
			name = name[n:]
		}
		name = out.String()
	}
	fits := len(name) <= MaxName
	if tilde := idSuffixAt(name); tilde >= 0 {
		name = name[:tilde] + "%7E" + name[tilde+1:]
	} else if percent := escapedTildeAt(name); percent >= 0 && fits {
		name = name[:percent] + "%25" + name[percent+1:]
	}
	if fits {
		return name
	}
	return abbreviate(name)
}

// Unescape returns the file name that a segment was made from, or else the segment.
func Unescape(segment string) string {
	percent := escapedTildeAt(segment)
	switch {
	case percent < 0:
		return segment
	case segment[percent+1] == '7':
		return segment[:percent] + "~" + segment[percent+3:]
	}
	return segment[:percent+1] + segment[percent+3:]
}

// abbreviate gives a name that is too long its start and a hash.
func abbreviate(name string) string {
	if len(name) <= MaxName {
		return name
	}
	return fmt.Sprintf("%s%%%08x", shorten(name, MaxName-9), crc32.ChecksumIEEE([]byte(name)))
}

// appendPath adds the path that a stored name stands for. A slash that would
// leave a segment empty becomes part of a segment.
func appendPath(dst []byte, name string, nested bool) []byte {
	for nested && len(name) > 2 {
		slash := strings.IndexByte(name[1:len(name)-1], '/') + 1
		if slash == 0 {
			break
		}
		dst = append(append(dst, Escape(name[:slash])...), '/')
		name = name[slash+1:]
	}
	return append(dst, Escape(name)...)
}

// idSuffixAt returns the position of the tilde in a name that ends in one and some digits, or -1.
func idSuffixAt(name string) int {
	if stem := trimDigits(name); stem != name && strings.HasSuffix(stem, "~") {
		return len(stem) - 1
	}
	return -1
}

// escapedTildeAt is idSuffixAt for a tilde that has been escaped once or more: %7E, %257E and so on.
func escapedTildeAt(name string) int {
	stem, found := strings.CutSuffix(trimDigits(name), "7E")
	if !found || len(stem)+2 == len(name) {
		return -1
	}
	for strings.HasSuffix(stem, "25") {
		stem = stem[:len(stem)-2]
	}
	if !strings.HasSuffix(stem, "%") {
		return -1
	}
	return len(stem) - 1
}

func trimDigits(name string) string {
	i := len(name)
	for i > 0 && name[i-1] >= '0' && name[i-1] <= '9' {
		i--
	}
	return name[:i]
}

// CutID takes apart the name or path of a file that lost a clash.
func CutID(name string) (stem string, id int64, found bool) {
	tilde := idSuffixAt(name)
	if tilde < 0 {
		return name, 0, false
	}
	id, err := strconv.ParseInt(name[tilde+1:], 10, 64)
	if err != nil {
		return name, 0, false
	}
	return name[:tilde], id, true
}

// withID gives the path of a file that lost a clash.
func withID(path string, id int64) string {
	suffix := "~" + strconv.FormatInt(id, 10)
	last := strings.LastIndexByte(path, '/') + 1
	return path[:last] + shorten(path[last:], MaxName-len(suffix)) + suffix
}

func shorten(name string, most int) string {
	if len(name) <= most {
		return name
	}
	for !utf8.RuneStart(name[most]) {
		most--
	}
	return name[:most]
}
