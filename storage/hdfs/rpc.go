package hdfs

import (
	"errors"
	"reflect"

	gohdfs "github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// fields are the fields of a request, by their names in Hadoop's .proto files. A value is a scalar, or fields.
type fields map[protoreflect.Name]any

type nameNode interface {
	Execute(method string, request, response proto.Message) error
}

var errLibraryChanged = remote.Errorf(errors.ErrUnsupported, nil, "this build's HDFS library hides its connections; use webhdfs://")

// call sends a ClientProtocol request on the library's own connection.
//
// A commit needs rename2 with overwriteDest off: the library's Rename always
// overwrites, and its exclusive Create shows an empty file until Close. Its
// connection is an unexported field, reached here by reflection, which keeps
// its Kerberos and fail-over code. If the field ever changes, this refuses and
// the package's tests fail.
func call(client *gohdfs.Client, method, message string, values fields) error {
	field := reflect.ValueOf(client).Elem().FieldByName("namenode")
	if field.Kind() != reflect.Pointer {
		return errLibraryChanged
	}
	connection, ok := reflect.NewAt(field.Type().Elem(), field.UnsafePointer()).Interface().(nameNode)
	request, response := newMessage(message+"RequestProto"), newMessage(message+"ResponseProto")
	if !ok || request == nil || response == nil {
		return errLibraryChanged
	}
	values.fill(request)
	return connection.Execute(method, request.Interface(), response.Interface())
}

func (f fields) fill(message protoreflect.Message) {
	for name, value := range f {
		field := message.Descriptor().Fields().ByName(name)
		if nested, ok := value.(fields); ok {
			nested.fill(message.Mutable(field).Message())
		} else {
			message.Set(field, protoreflect.ValueOf(value))
		}
	}
}

func newMessage(name string) protoreflect.Message {
	messageType, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("hadoop.hdfs." + name))
	if err != nil {
		return nil
	}
	return messageType.New()
}
