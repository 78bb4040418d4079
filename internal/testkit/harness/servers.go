//go:build interop

package harness

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Server is a real store on loopback. It stops when the test ends.
type Server struct {
	Options map[string]string // the catalog options that reach it
	Base    string            // a location in it that does not exist yet
}

// Catalog returns the options of a filesystem catalog whose warehouse is Base.
func (s Server) Catalog() map[string]string {
	options := maps.Clone(s.Options)
	options["warehouse"] = s.Base
	return options
}

func install(t testing.TB, server string) {
	t.Helper()
	Output(t, exec.Command(Path("internal", "testkit", "harness", "setup.sh"), server))
}

// start runs a server with its standard error in a file, shown if the test fails.
func start(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "server.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of the log of %s:\n%s", filepath.Base(cmd.Path), text[max(0, len(text)-4000):])
		}
	})
}

// MinIO starts an S3 server with the bucket "bucket".
func MinIO(t testing.TB) Server {
	t.Helper()
	install(t, "minio")
	// Not t.Setenv, which parallel tests may not call.
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	listener.Close()

	const keyID, secret = "minio-access-key", "minio-secret-key"
	cmd := exec.Command(Path(".tools", "minio", "bin", "minio"), "server", "--quiet", "--address", address, "--certs-dir", t.TempDir(), t.TempDir())
	cmd.Env = append(os.Environ(), "MINIO_ROOT_USER="+keyID, "MINIO_ROOT_PASSWORD="+secret,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off")
	start(t, cmd)

	client := s3.New(s3.Options{
		BaseEndpoint: aws.String("http://" + address), Region: "us-east-1", UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(keyID, secret, ""),
	})
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for ; ; time.Sleep(100 * time.Millisecond) {
		if _, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String("bucket")}); err == nil {
			break
		} else if ctx.Err() != nil {
			t.Fatalf("MinIO did not start: %v", err)
		}
	}
	return Server{Base: "s3://bucket/warehouse", Options: map[string]string{
		"s3.endpoint":          "http://" + address,
		"s3.region":            "us-east-1",
		"s3.access-key":        keyID,
		"s3.secret-key":        secret,
		"s3.path.style.access": "true",
	}}
}

// MinIOAdmin returns a function that runs `mc admin KIND VERB` on a server of MinIO.
func MinIOAdmin(t testing.TB, server Server) func(kind, verb string, args ...string) {
	install(t, "mc")
	config, login := t.TempDir(), server.Options["s3.access-key"]+":"+server.Options["s3.secret-key"]+"@"
	return func(kind, verb string, args ...string) {
		t.Helper()
		cmd := exec.Command(Path(".tools", "mc", "bin", "mc"), append([]string{"--config-dir", config, "admin", kind, verb, "test"}, args...)...)
		cmd.Env = append(os.Environ(), "MC_UPDATE=off", "MC_HOST_test="+strings.Replace(server.Options["s3.endpoint"], "//", "//"+login, 1))
		Output(t, cmd)
	}
}

// Cluster is HDFS with two NameNodes, as the nameservice "lake". Its Server
// speaks the native protocol, and Java Paimon can use it.
type Cluster struct {
	Server
	Web Server // the same cluster through WebHDFS, with another Base
	Dir string // holds hdfs-site.xml; with Kerberos also krb5.conf, alice.keytab and alice.ccache

	commands io.Writer
	answers  *bufio.Scanner
	process  *os.Process
}

// HDFS starts a cluster without authentication. Each setting is KEY=VALUE.
func HDFS(t testing.TB, settings ...string) *Cluster { return startCluster(t, "simple", settings...) }

// KerberosHDFS starts a cluster and a Kerberos server. Its options log in as alice.
func KerberosHDFS(t testing.TB) *Cluster {
	c := startCluster(t, "kerberos")
	c.Options["security.kerberos.krb5-conf.path"] = filepath.Join(c.Dir, "krb5.conf")
	c.Options["security.kerberos.login.keytab"] = filepath.Join(c.Dir, "alice.keytab")
	c.Options["security.kerberos.login.principal"] = "alice@EXAMPLE.COM"
	return c
}

func startCluster(t testing.TB, security string, settings ...string) *Cluster {
	t.Helper()
	install(t, "hadoop")
	dir, jars := t.TempDir(), Path(".tools", "hadoop")
	cmd := exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", "-Dfile.encoding=UTF-8",
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED",
		"-cp", jars+string(os.PathListSeparator)+filepath.Join(jars, "*"), "MiniCluster", dir, security)
	cmd.Args, cmd.Dir = append(cmd.Args, settings...), dir
	commands, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	start(t, cmd)
	options := map[string]string{"hadoop-conf-dir": dir}
	c := &Cluster{
		Server: Server{options, "hdfs://lake/warehouse"}, Web: Server{options, "webhdfs://lake/web-warehouse"}, Dir: dir,
		commands: commands, answers: bufio.NewScanner(answers), process: cmd.Process,
	}
	c.await(t)
	return c
}

func (c *Cluster) await(t testing.TB) {
	t.Helper()
	defer time.AfterFunc(runLimit, func() { _ = c.process.Kill() }).Stop()
	for c.answers.Scan() {
		if c.answers.Text() == "ok" {
			return
		}
	}
	t.Fatal("the HDFS cluster ended")
}

// Failover makes the other NameNode the active one.
func (c *Cluster) Failover(t testing.TB) {
	t.Helper()
	fmt.Fprintln(c.commands, "failover")
	c.await(t)
}

// ErasureCode makes a directory with an erasure coding policy, such as RS-6-3-1024k.
func (c *Cluster) ErasureCode(t testing.TB, path, policy string) {
	t.Helper()
	fmt.Fprintln(c.commands, "erasure-code", path, policy)
	c.await(t)
}

// Encrypt makes a directory that is an encryption zone, under a key of the cluster's KMS.
func (c *Cluster) Encrypt(t testing.TB, path, key string) {
	t.Helper()
	fmt.Fprintln(c.commands, "encrypt", path, key)
	c.await(t)
}

// SetACL makes a directory with ACL entries, written as for setfacl.
func (c *Cluster) SetACL(t testing.TB, path, entries string) {
	t.Helper()
	fmt.Fprintln(c.commands, "acl", path, entries)
	c.await(t)
}

// Signal sends a signal to the cluster's process; SIGSTOP makes it hang.
func (c *Cluster) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	if err := c.process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}
