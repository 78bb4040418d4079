//go:build interop

package harness

import (
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// JavaOnEmulators is JavaPaimon with Hadoop's connectors, for the Catalog of Azurite or GCS.
const JavaOnEmulators Engine = "java with connectors"

func connectorsCommand(t testing.TB, class string) *exec.Cmd {
	t.Helper()
	install(t, "connectors")
	cmd := javaCommand(t, []string{Path(".tools", "classes"), Path(".tools", "jars", "*"), Path(".tools", "connectors", "*")}, class)
	cmd.Args = slices.Insert(cmd.Args, 1, "-Djdk.net.hosts.file="+Path("internal", "testkit", "harness", "connectors", "hosts"))
	return cmd
}

// unusedPort returns a port that was free on 127.0.0.1 a moment ago.
func unusedPort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// untilUp repeats an emulator's first request.
func untilUp(t testing.TB, request func() error) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err := request(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the emulator did not start: %v", err)
		}
	}
}

// Azurite starts Microsoft's emulator of Blob Storage, with the container "box".
// It checks signatures, and has no hierarchical namespace.
func Azurite(t testing.TB) Server {
	t.Helper()
	install(t, "azurite")
	port, key := unusedPort(t), base64.StdEncoding.EncodeToString([]byte("azurite-account-key"))
	cmd := exec.Command(Path(".tools", "azurite", "bin", "node"), Path(".tools", "azurite", "bin", "azurite-blob"),
		"--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "AZURITE_ACCOUNTS=account:"+key)
	start(t, cmd)

	credential, err := container.NewSharedKeyCredential("account", key)
	must.Succeed(t, err)
	options := &container.ClientOptions{}
	options.Retry.MaxRetries = -1
	client, err := container.NewClientWithSharedKeyCredential("http://127.0.0.1:"+port+"/account/box", credential, options)
	must.Succeed(t, err)
	untilUp(t, func() error {
		_, err := client.Create(t.Context(), nil)
		return err
	})
	// WASB has no setting for an endpoint, and finds this host in connectors/hosts.
	host := "account.blob.test:" + port
	return Server{Base: "wasb://box@" + host + "/warehouse", Options: map[string]string{
		"fs.azure.abfs.endpoint":              "127.0.0.1:" + port,
		"fs.azure.always.use.https":           "false",
		"hadoop.fs.azure.account.key." + host: key,
	}}
}

// GCS starts fake-gcs-server, with the bucket "bucket". It checks no token.
func GCS(t testing.TB) Server {
	t.Helper()
	install(t, "gcs")
	port := unusedPort(t)
	root := "http://127.0.0.1:" + port
	start(t, exec.Command(Path(".tools", "gcs", "fake-gcs-server"),
		"-scheme", "http", "-host", "127.0.0.1", "-port", port, "-external-url", root, "-backend", "memory", "-log-level", "error"))
	untilUp(t, func() error {
		answer, err := http.Post(root+"/storage/v1/b", "application/json", strings.NewReader(`{"name": "bucket"}`))
		if err != nil {
			return err
		}
		if answer.Body.Close(); answer.StatusCode != http.StatusOK {
			return errors.New(answer.Status)
		}
		return nil
	})
	return Server{Base: "gs://bucket/warehouse", Options: map[string]string{"hadoop.fs.gs.storage.root.url": root + "/", "hadoop.fs.gs.auth.type": "UNAUTHENTICATED"}}
}
