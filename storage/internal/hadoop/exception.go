package hadoop

import (
	"io/fs"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// PermissionRemedy ends the message of a refusal.
const PermissionRemedy = "check HADOOP_USER_NAME, or the Kerberos principal"

// Exception turns a NameNode's or DataNode's Java exception into an error of
// the right kind. class may or may not have its package; cause may be nil.
func Exception(class, message string, cause error) error {
	class = class[strings.LastIndexAny(class, ".$")+1:]
	message, _, _ = strings.Cut(strings.TrimSpace(message), "\n") // a stack trace follows
	var kind error
	switch class {
	case "FileNotFoundException", "ParentNotDirectoryException":
		kind = fs.ErrNotExist
	case "FileAlreadyExistsException", "AlreadyBeingCreatedException":
		kind = fs.ErrExist
	case "AccessControlException", "AuthorizationException", "SecurityException":
		kind, message = fs.ErrPermission, message+"; "+PermissionRemedy
	case "InvalidToken", "AuthenticationException":
		kind, message = health.ErrCredentials, message+"; "+PermissionRemedy
	case "StandbyException", "RetriableException", "ObserverRetryOnActiveException", "SafeModeException",
		"NotReplicatedYetException", "BlockMissingException", "RpcServerException":
		kind = storage.ErrUnavailable
	case "PathComponentTooLongException":
		return refusal.Errorf(syscall.ENAMETOOLONG, "the name is too long: %s", message)
	case "InvalidPathException", "HadoopIllegalArgumentException", "IllegalArgumentException":
		kind = fs.ErrInvalid
	}
	return remote.Errorf(kind, cause, "the cluster refused the request: %s: %s", class, message)
}
