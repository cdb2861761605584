package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"lakehouse.example/ingest/internal/report/failure"
)

// The variables by which Google's own tools are sent to another server.
const (
	gcsEmulator = "STORAGE_EMULATOR_HOST"
	gcsEndpoint = "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE"
)

// reachGCS returns the server, and what signs requests to it. An emulator takes no credentials.
func reachGCS(lent *loan) (server string, authorize func(*http.Request) error, err error) {
	emulator := os.Getenv(gcsEmulator)
	if emulator != "" && !strings.Contains(emulator, "://") {
		emulator = "http://" + emulator
	}
	parsed, err := url.Parse(cmp.Or(emulator, os.Getenv(gcsEndpoint), "https://storage.googleapis.com"))
	if err != nil || parsed.Host == "" {
		return "", nil, failure.Permanentf("%s or %s is not a URL such as http://localhost:4443",
			gcsEmulator, gcsEndpoint)
	}
	server = parsed.Scheme + "://" + parsed.Host
	switch {
	case lent != nil:
		return server, func(r *http.Request) error {
			grant, err := lent.current(r.Context())
			r.Header.Set("Authorization", "Bearer "+string(grant.GoogleToken))
			return err
		}, nil
	case emulator != "":
		return server, func(*http.Request) error { return nil }, nil
	default:
		return server, new(googleCredentials).authorize, nil
	}
}

// googleCredentials are the application's default ones, which are looked for at the first request.
type googleCredentials struct {
	mutex  sync.Mutex
	tokens oauth2.TokenSource
	// quotaProject pays for the requests of a person's own login.
	quotaProject string
}

func (c *googleCredentials) authorize(r *http.Request) error {
	if err := c.find(); err != nil {
		return err
	}
	token, err := c.tokens.Token()
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.Response != nil {
		status := refused.Response.StatusCode
		if status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
			return failure.Permanentf("Google refuses the credentials; check GOOGLE_APPLICATION_CREDENTIALS, "+
				"or run `gcloud auth application-default login`: %w", err)
		}
	}
	if err != nil {
		return fmt.Errorf("getting a token from Google: %w", err)
	}
	token.SetAuthHeader(r)
	if c.quotaProject != "" {
		r.Header.Set("X-Goog-User-Project", c.quotaProject)
	}
	return nil
}

func (c *googleCredentials) find() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.tokens != nil {
		return nil
	}
	// The context serves every later renewal.
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: answerTimeout})
	found, err := google.FindDefaultCredentialsWithParams(ctx, google.CredentialsParams{
		Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"}, EarlyTokenRefresh: callTimeout,
	})
	if err != nil {
		return failure.Permanentf("found no Google credentials; set GOOGLE_APPLICATION_CREDENTIALS to a key file, "+
			"or run `gcloud auth application-default login`: %w", err)
	}
	c.tokens = found.TokenSource
	c.quotaProject = gjson.GetBytes(found.JSON, "quota_project_id").Str
	return nil
}
