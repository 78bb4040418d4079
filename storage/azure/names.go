package azure

import (
	"io/fs"
	"regexp"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// Azure drops a dot from the end of a name. Hadoop's NativeAzureFileSystem (WASB)
// writes a placeholder for it, and its AzureBlobFileSystem (ABFS) refuses the name.
var (
	trailingDot         = regexp.MustCompile(`\.(/|$)`)
	trailingPlaceholder = regexp.MustCompile(`\[\[\.\]\](/|$)`)
)

// blobName is the name under which the service has a key.
func (a account) blobName(key string) string {
	if !a.isWASB() {
		return key
	}
	return trailingDot.ReplaceAllString(key, "[[.]]$1")
}

// key reverses blobName.
func (a account) key(blobName string) string {
	if !a.isWASB() {
		return blobName
	}
	return trailingPlaceholder.ReplaceAllString(blobName, ".$1")
}

// checkName refuses to write a key that would be stored under another name. A refusal, unlike
// another error, makes a load that needs the key fail, and not wait for ever.
func (a account) checkName(key string) error {
	switch {
	case strings.Contains(key, `\`):
		return refusal.Errorf(syscall.EINVAL, "%w: Azure takes a backslash in a name for a slash", fs.ErrInvalid)
	case trailingDot.MatchString(a.blobName(key)):
		return refusal.Errorf(syscall.EINVAL, "%w: on %s:// no file or directory may have a name that ends in a dot", fs.ErrInvalid, a.scheme)
	}
	return nil
}
