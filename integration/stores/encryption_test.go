//go:build interop

package stores

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io/fs"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

func encodedKey(fill byte) string {
	return base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{fill}, 32))
}

func TestMinIOEncrypts(t *testing.T) {
	t.Setenv("MINIO_KMS_SECRET_KEY", "lake:"+encodedKey(1))
	server := harness.MinIO(t)
	client := sdk.New(sdk.Options{
		BaseEndpoint: aws.String(server.Options["s3.endpoint"]), Region: "us-east-1", UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(server.Options["s3.access-key"], server.Options["s3.secret-key"], ""),
	})
	for header, options := range map[string][]string{
		"AES256":  {"s3.encryption.algorithm", "AES256", "s3.acl.default", "Private", "s3.requester.pays.enabled", "true"},
		"aws:kms": {"fs.s3a.encryption.algorithm", "SSE-KMS", "fs.s3a.encryption.key", "lake", "fs.s3a.encryption.context", "team=data"},
	} {
		t.Run(header, func(t *testing.T) {
			store := connect(t, server, options...)
			Run(t, store, server.Base+"/"+header)
			for _, size := range []int{1, 9 << 20} {
				Put(t, store, "s3://bucket/file", Bytes(size))
				stored, err := client.HeadObject(t.Context(), &sdk.HeadObjectInput{Bucket: aws.String("bucket"), Key: aws.String("file")})
				if must.Succeed(t, err); string(stored.ServerSideEncryption) != header {
					t.Errorf("%d bytes are stored with %q", size, stored.ServerSideEncryption)
				}
			}
		})
	}
	t.Run("an unknown key", func(t *testing.T) {
		err := WriteFile(t.Context(), connect(t, server, "s3.encryption.algorithm", "SSE-KMS", "s3.encryption.key", "other"), "s3://bucket/none", Bytes(1))
		if _, statErr := connect(t, server).Stat(t.Context(), "s3://bucket/none"); err == nil || statErr == nil {
			t.Errorf("the write gave %v, and a stat after it %v", err, statErr)
		}
	})
	t.Run("SSE-C", func(t *testing.T) {
		server := withTLS(t, server)
		withKey := func(fill byte) storage.Store {
			return connect(t, server, "s3.encryption.algorithm", "SSE-C", "s3.encryption.key", encodedKey(fill))
		}
		Run(t, withKey(2), server.Base)
		for _, size := range []int{1, 9 << 20} {
			Put(t, withKey(2), "s3://bucket/file", Bytes(size))
			_, err := ReadRange(t.Context(), withKey(3), "s3://bucket/file", 0, -1)
			WantError(t, err, fs.ErrPermission)
			if _, err = connect(t, server).Stat(t.Context(), "s3://bucket/file"); err == nil || !strings.Contains(err.Error(), "SSE-C") {
				t.Errorf("without the key: %v", err)
			}
		}
	})
}

// withTLS starts a second MinIO with the keys of the first, since it takes SSE-C only over HTTPS.
func withTLS(t *testing.T, plain harness.Server) harness.Server {
	donor := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1, and of a free port
	donor.Close()
	certs, data := t.TempDir(), t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must.Succeed(t, err)
	must.Succeed(t, os.WriteFile(certs+"/private.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	must.Succeed(t, os.WriteFile(certs+"/public.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	must.Succeed(t, os.Mkdir(data+"/bucket", 0o755))
	t.Setenv("AWS_CA_BUNDLE", certs+"/public.crt")

	cmd := exec.CommandContext(t.Context(), harness.Path(".tools", "minio", "bin", "minio"),
		"server", "--quiet", "--address", donor.Listener.Addr().String(), "--certs-dir", certs, data)
	cmd.Env = append(os.Environ(), "MINIO_ROOT_USER="+plain.Options["s3.access-key"], "MINIO_ROOT_PASSWORD="+plain.Options["s3.secret-key"],
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off")
	must.Succeed(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	server := harness.Server{Options: maps.Clone(plain.Options), Base: plain.Base}
	server.Options["s3.endpoint"] = donor.URL
	store := connect(t, server)
	eventually(t, func() error { return WriteFile(t.Context(), store, "s3://bucket/ready", nil) })
	return server
}
