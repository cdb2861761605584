package storagetest

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

// S3 is a server on 127.0.0.1 with one bucket.
type S3 struct {
	Endpoint, Bucket string

	requests  atomic.Int64
	intercept atomic.Pointer[Interceptor]
}

// Interceptor stands between a client and the server, which it reaches through next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// NewS3 starts a server that ends with the test. It sets this process's AWS
// environment to static credentials, so the test cannot be a parallel one.
func NewS3(t testing.TB) *S3 {
	t.Helper()
	s := &S3{Bucket: "lake"}
	backend := s3mem.New()
	if err := backend.CreateBucket(s.Bucket); err != nil {
		t.Fatal(err)
	}
	fake := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if intercept := s.intercept.Load(); intercept != nil && *intercept != nil {
			(*intercept)(w, r, fake)
			return
		}
		fake.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.Endpoint = server.URL
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ENDPOINT_URL", s.Endpoint)
	t.Setenv("AWS_ENDPOINT_URL_STS", s.Endpoint) // For a web identity, the SDK ignores AWS_ENDPOINT_URL.
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
	return s
}

// URL returns s3://bucket/prefix, as a job file has it.
func (s *S3) URL(prefix string) string { return storage.Join("s3://"+s.Bucket, prefix) }

// Location returns URL with the endpoint, for storage.Open in this process.
func (s *S3) Location(prefix string) string {
	return storage.WithSettings(s.URL(prefix), &spec.S3{Endpoint: s.Endpoint})
}

// Requests counts the requests so far.
func (s *S3) Requests() int64 { return s.requests.Load() }

// Intercept sends later requests through intercept. Nil ends that.
func (s *S3) Intercept(intercept Interceptor) { s.intercept.Store(&intercept) }
