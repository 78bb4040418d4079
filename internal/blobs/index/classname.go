package blobindex

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	nullClass  = "%NULL"
	emptyClass = "%EMPTY"

	// tagMark goes before the hash or row id that tells a name from others. Nothing else in a name looks like it.
	tagMark = "%~"

	// maxExtension is the most bytes, with the dot, that are kept at the end of a tagged name.
	maxExtension = 16
)

var (
	// readsAsEscape matches text whose first byte must be escaped to stand for itself.
	readsAsEscape = regexp.MustCompile(`^%(~|[0-9A-Fa-f]{2})`)

	// mediaType matches the content types whose subtype is also an extension, such as image/png.
	mediaType = regexp.MustCompile(`^(?:image|audio|video)/([a-z0-9]{2,5})$`)
)

// className returns a name that no other value has. Percent-decoding gives the value back, unless it is NULL, empty or too long.
func className(v *column.Vector, i int) string {
	var value string
	switch {
	case v.IsNull(i):
		return nullClass
	case v.Type.Kind == spec.Char || v.Type.Kind == spec.VarChar:
		value = string(v.Bytes(i)) // AppendText would spell all bytes that are not UTF-8 alike
	default:
		value = string(column.AppendText(nil, v, i))
	}
	if value == "" {
		return emptyClass
	}
	// Hugging Face's loaders pass over directories that begin with a dot or with two underscores.
	escapeFirst := value[0] == '.' || strings.HasPrefix(value, "__") || value == nullClass || value == emptyClass
	var name []byte
	for at := 0; at < len(value); {
		r, n := utf8.DecodeRuneInString(value[at:])
		if at == 0 && escapeFirst || r == '/' || r == 0 || r == utf8.RuneError && n == 1 || r == '%' && readsAsEscape.MatchString(value[at:]) {
			name = fmt.Appendf(name, "%%%02X", value[at])
		} else {
			name = append(name, value[at:at+n]...)
		}
		at += n
	}
	if len(name) <= MaxName {
		return string(name)
	}
	sum := sha256.Sum256(name)
	tag := fmt.Sprintf("%s%x", tagMark, sum[:8])
	return shorten(string(name), MaxName-len(tag)) + tag
}

// extensionOf returns the extension that a content type implies, or "".
func extensionOf(contentType string) string {
	if match := mediaType.FindStringSubmatch(contentType); match != nil {
		return "." + match[1]
	}
	return ""
}

var flattener = strings.NewReplacer("/", "%2F", tagMark, "%25~")

// flatName turns a path into one name that is not hidden, and gives it an extension if it has none.
// The name may be too long or that of another path, and that of an empty path is only the extension.
func flatName(prefix, rest, extension string) string {
	if path.Ext(rest) != "" {
		extension = ""
	}
	name := flattener.Replace(prefix + UnescapePath(rest))
	if strings.HasPrefix(name, ".") {
		name = "%2E" + name[1:]
	}
	return name + extension
}

// flatNameWithID puts the id before the extension, by which loaders choose their files.
func flatNameWithID(name string, id int64) string {
	extension := path.Ext(name)
	if len(extension) > maxExtension || strings.Contains(extension, "%") {
		extension = ""
	}
	end := tagMark + strconv.FormatInt(id, 10) + extension
	return shorten(strings.TrimSuffix(name, extension), MaxName-len(end)) + end
}
