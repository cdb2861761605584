package storage_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

var clouds = map[string]func(*testing.T) *cloud{"gcs": newGCS, "azure": newAzure}

func wantRefusal(t *testing.T, err error, mention string) {
	t.Helper()
	if !failure.IsPermanent(err) || !strings.Contains(err.Error(), mention) {
		t.Errorf("got %v, want a permanent error that mentions %q", err, mention)
	}
}

func TestOtherCloudsErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		cloud         string
		status        int
		code, mention string
	}{
		{"gcs", 401, "", "GOOGLE_APPLICATION_CREDENTIALS"}, {"gcs", 403, "", "roles/storage.objectUser"},
		{"gcs", 404, "", "does not exist; create it"}, {"azure", 403, "AuthenticationFailed", "AZURE_STORAGE_KEY"},
		{"azure", 404, "ContainerNotFound", "does not exist; create it"}, {"azure", 409, "BlobArchived", "tier"},
	} {
		server := clouds[c.cloud](t)
		server.setIntercept(func(w http.ResponseWriter, _ *http.Request) bool {
			answer(w, c.status, c.code)
			return true
		})
		wantRefusal(t, open(t, server.url).Put(t.Context(), "x", nil), c.mention)
	}
}

func TestOtherCloudsMustHaveConditionalWrites(t *testing.T) {
	for name, condition := range map[string]string{"gcs": "ifGenerationMatch", "azure": "If-None-Match"} {
		server := clouds[name](t)
		server.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
			r.Header.Del(condition)
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, condition, "ignored", 1)
			return false
		})
		wantRefusal(t, storage.ProbeConditionalWrites(t.Context(), open(t, server.url)), "ignores "+condition)
	}
}

func TestOtherCloudsRideOutBlips(t *testing.T) {
	for name, newServer := range clouds {
		server, calls := newServer(t), 0
		server.setIntercept(func(w http.ResponseWriter, _ *http.Request) bool {
			calls++
			switch calls {
			case 1:
				w.WriteHeader(http.StatusTooManyRequests)
			case 3:
				w.WriteHeader(http.StatusInternalServerError)
			case 4:
				w.Header().Set("Content-Length", "10")
				fmt.Fprint(w, "0123")
			default:
				return false
			}
			return true
		})
		store := open(t, server.url)
		check(t, store.PutIfAbsent(t.Context(), "x", []byte("0123456789")))
		if got, err := store.Read(t.Context(), "x"); err != nil || string(got) != "0123456789" {
			t.Errorf("%s, after a broken download: %q, %v", name, got, err)
		}
	}
}

func TestAnOutageShowsNoSignature(t *testing.T) {
	server := newAzure(t)
	server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	err := open(t, server.url).Put(ctx, "x", nil)
	if err == nil || failure.IsPermanent(err) || strings.Contains(err.Error(), "the-secret") {
		t.Errorf("got %v", err)
	}
}

func TestAzureNeedsAnAccount(t *testing.T) {
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountKey=a2V5;BlobEndpoint=http://127.0.0.1:1")
	t.Setenv("AZURE_STORAGE_ACCOUNT", "")
	t.Setenv("AZURE_STORAGE_ACCOUNT_NAME", "")
	_, err := storage.Open(t.Context(), "az://nameless/a")
	wantRefusal(t, err, "AZURE_STORAGE_ACCOUNT")
}

func TestGoogleCredentialsBecomeAToken(t *testing.T) {
	for secret, mention := range map[string]string{"right": "", "wrong": "Google refuses the credentials"} {
		server := newGCS(t)
		server.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Set("Content-Type", "application/json")
			switch {
			case r.URL.Path == "/token/right":
				fmt.Fprint(w, `{"access_token":"granted","token_type":"Bearer","expires_in":3600}`)
			case r.Header.Get("Authorization") == "Bearer granted":
				return false
			default:
				w.WriteHeader(http.StatusUnauthorized)
			}
			return true
		})
		login := fmt.Sprintf(`{"type":"authorized_user","client_id":"c","client_secret":"s","refresh_token":"r",`+
			`"token_uri":"%s/token/%s"}`, server.URL, secret)
		file := filepath.Join(t.TempDir(), "login.json")
		check(t, os.WriteFile(file, []byte(login), 0o600))
		t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
		t.Setenv("STORAGE_EMULATOR_HOST", "")
		t.Setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", server.URL+"/storage/v1/")
		if err := open(t, server.url).Put(t.Context(), "x", nil); mention == "" {
			check(t, err)
		} else {
			wantRefusal(t, err, mention)
		}
	}
}

func TestLentCredentialsServeTheirFolderAndAreRenewed(t *testing.T) {
	var shown string
	note := func(r *http.Request) { shown = r.Header.Get("Authorization") + r.URL.RawQuery }
	s3 := storagetest.NewS3(t)
	s3.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		note(r)
		next.ServeHTTP(w, r)
	})
	roots := []string{s3.Location("lent")}
	for _, newServer := range clouds {
		server := newServer(t)
		server.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
			note(r)
			return false
		})
		roots = append(roots, server.url)
	}
	grant := func(name string, life time.Duration) storage.Grant {
		secret := spec.Secret(name)
		return storage.Grant{
			AccessKeyID: name, SecretAccessKey: "s", GoogleToken: secret, AzureSignature: "sig=" + secret,
			Expires: time.Now().Add(life),
		}
	}
	for _, root := range roots {
		folder, renewals := storage.Display(storage.Join(root, "table")), 0
		storage.Lend(folder, true, grant("expired", -time.Second), func(context.Context) (storage.Grant, error) {
			renewals++
			return grant("renewed", time.Hour), nil
		})
		storage.Lend(folder, false, grant("readonly", time.Hour), func(context.Context) (storage.Grant, error) {
			return storage.Grant{}, errors.New("it is never asked")
		})
		for _, part := range []string{"table", "table/_checkpoints", "table2"} {
			check(t, open(t, storage.Join(root, part)).Put(t.Context(), "x", nil))
			if strings.Contains(shown, "renewed") != (part != "table2") || renewals != 1 {
				t.Errorf("%s of %s was written with %s, after %d renewals", part, root, shown, renewals)
			}
		}
	}
}
