package rig

import (
	"crypto/rand"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// MinIO is one real S3 server, which takes AccessKey and SecretKey.
type MinIO struct {
	// Endpoint is its URL.
	Endpoint string

	dir     string
	process *Process
}

var sharedMinIO struct {
	sync.Mutex
	*MinIO
}

// SharedMinIO returns the run's server, which the first caller starts.
func SharedMinIO(t testing.TB) *MinIO {
	t.Helper()
	sharedMinIO.Lock()
	defer sharedMinIO.Unlock()
	if sharedMinIO.MinIO == nil {
		sharedMinIO.MinIO = &MinIO{Endpoint: "http://" + FreeAddress(t), dir: wholeRun{t}.TempDir()}
	}
	sharedMinIO.Start(t)
	return sharedMinIO.MinIO
}

// Start starts the server, with its old address and data, unless it is running.
func (m *MinIO) Start(t testing.TB) {
	t.Helper()
	if m.process != nil && !m.process.Exited() {
		return
	}
	run := wholeRun{t}
	cmd := tethered(run, Tool(t, "minio", "bin", "minio"), "server", "--quiet", "--certs-dir", m.dir+"/certs",
		"--address", strings.TrimPrefix(m.Endpoint, "http://"), m.dir+"/data")
	cmd.Env = append(cmd.Env, "MINIO_ROOT_USER="+AccessKey, "MINIO_ROOT_PASSWORD="+SecretKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_CI_CD=on")
	m.process = Start(run, cmd)
	client := m.Client()
	m.process.Await(t, "an S3 server", func() bool {
		_, err := client.ListBuckets(t.Context(), nil)
		return err == nil
	})
}

// Kill ends the server as a crash would. A test that calls it cannot be a parallel one.
func (m *MinIO) Kill() { m.process.Stop(syscall.SIGKILL) }

// Client returns a client that does not retry.
func (m *MinIO) Client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &m.Endpoint, Region: "us-east-1", UsePathStyle: true, RetryMaxAttempts: 1,
		HTTPClient:  new(http.Client),
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
}

// NewBucket creates a bucket that no other test has, and returns s3://name.
func (m *MinIO) NewBucket(t testing.TB) string {
	t.Helper()
	name := "bucket-" + strings.ToLower(rand.Text()[:10])
	if _, err := m.Client().CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name}); err != nil {
		t.Fatal(err)
	}
	return "s3://" + name
}

// Reach points a command from [Command], [Ingest] or [Python] at the server.
func (m *MinIO) Reach(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Env, "AWS_ENDPOINT_URL="+m.Endpoint)
	return cmd
}
