//go:build integration

package lake

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	"lakehouse.example/ingest/integration/internal/rig"
)

// request is what the job asks of S3.
type request struct {
	*http.Request
	body []byte
}

// commits reports whether the request writes a commit of the job's table with the given operation.
func (r request) commits(operation string) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/table/_delta_log/") &&
		bytes.Contains(r.body, []byte(`"operation":"`+operation+`"`))
}

// intercept puts a proxy between the job and MinIO. handle passes a request on by calling forward.
func (j *job) intercept(handle func(w http.ResponseWriter, r request, forward func(http.ResponseWriter))) {
	target, err := url.Parse(j.endpoint)
	rig.Must(j.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 16}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		handle(w, request{r, body}, func(w http.ResponseWriter) { proxy.ServeHTTP(w, r) })
	}))
	j.t.Cleanup(server.Close)
	j.endpoint = server.URL
}
