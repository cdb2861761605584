package storage_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

func open(t *testing.T, location string) storage.Store {
	t.Helper()
	store, err := storage.Open(t.Context(), location)
	check(t, err)
	return store
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func list(t *testing.T, store storage.Store, prefix, after string) []string {
	t.Helper()
	var names []string
	for object, err := range store.List(t.Context(), prefix, after) {
		check(t, err)
		names = append(names, object.Name)
	}
	return names
}

func TestContract(t *testing.T) {
	stores := map[string]func(*testing.T) storage.Store{
		"memory": func(*testing.T) storage.Store { return storage.Sub(storage.NewMemory(), "a/b") },
		"disk":   func(t *testing.T) storage.Store { return open(t, "file://"+t.TempDir()+"/a/b") },
		"s3":     func(t *testing.T) storage.Store { return open(t, storagetest.NewS3(t).Location("a/b")) },
		"gcs":    func(t *testing.T) storage.Store { return open(t, newGCS(t).url+"/a/b") },
		"azure":  func(t *testing.T) storage.Store { return open(t, newAzure(t).url+"/a/b") },
	}
	for name, newStore := range stores {
		t.Run(name, func(t *testing.T) { storagetest.Contract(t, newStore) })
	}
}

func TestDiskFollowsLinksToFilesAndRemovesAbandonedWrites(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	check(t, store.Put(t.Context(), "file", []byte("x")))
	for link, target := range map[string]string{"link": "file", "loop": ".", "broken": "nowhere"} {
		check(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	if got := list(t, store, "", ""); !slices.Equal(got, []string{"file", "link"}) {
		t.Errorf("listed %q", got)
	}
	upload, err := store.Create(t.Context(), "half")
	check(t, err)
	defer upload.Abort()
	for want, before := range []time.Time{time.Now().Add(-time.Hour), time.Now().Add(time.Hour)} {
		check(t, storage.RemoveAbandoned(store, before))
		if left, _ := filepath.Glob(filepath.Join(dir, ".*")); len(left) != 1-want {
			t.Errorf("left %q", left)
		}
	}
}

func TestLocations(t *testing.T) {
	location := storage.WithSettings("s3://lake/a?.json", &spec.S3{Region: "eu-west-1"})
	got := storage.Join(location, "b/", "c")
	if got != "s3://lake/a?.json/b/c?region=eu-west-1" || storage.Display(got) != "s3://lake/a?.json/b/c" {
		t.Errorf("Join = %s", got)
	}
	for location, mention := range map[string]string{
		"hdfs://b/p": "hdfs://", "abfss://c@example.com/p": "@account.dfs", "gs://": "no bucket",
		"s3:///p": "no bucket", "s3://b/p?regoin=x": `"region"`,
		"s3://b?endpoint=minio:9000": "s3.endpoint",
	} {
		_, err := storage.Open(t.Context(), location)
		if !failure.IsPermanent(err) || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s: %v", location, err)
		}
	}
}

func answer(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func TestS3ErrorsNameTheSetting(t *testing.T) {
	server := storagetest.NewS3(t)
	store := open(t, server.Location("t"))
	for _, c := range []struct {
		status        int
		code, mention string
	}{
		{403, "InvalidAccessKeyId", "AWS_ACCESS_KEY_ID"}, {403, "AccessDenied", "s3.role_arn"},
		{404, "NoSuchBucket", `bucket "lake"`},
		{301, "PermanentRedirect", "s3.region"}, {400, "KMS.NotFoundException", "s3.kms_key_id"},
	} {
		server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { answer(w, c.status, c.code) })
		err := store.Put(t.Context(), "x", nil)
		if !failure.IsPermanent(err) || !strings.Contains(err.Error(), c.mention) {
			t.Errorf("%s: %v", c.code, err)
		}
	}
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("If-None-Match")
		next.ServeHTTP(w, r)
	})
	err := storage.ProbeConditionalWrites(t.Context(), store)
	if !failure.IsPermanent(err) || !strings.Contains(err.Error(), "If-None-Match") {
		t.Errorf("probe: %v", err)
	}
}

func TestS3RidesOutBlips(t *testing.T) {
	server := storagetest.NewS3(t)
	store := open(t, server.Location("t"))
	var calls atomic.Int64
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch call := calls.Add(1); {
		case call == 1:
			answer(w, http.StatusConflict, "ConditionalRequestConflict")
		case call == 2:
			answer(w, http.StatusServiceUnavailable, "SlowDown")
		case call == 4:
			whole := httptest.NewRecorder()
			next.ServeHTTP(whole, r)
			w.Header().Set("Content-Length", "10")
			_, _ = w.Write(whole.Body.Bytes()[:4])
		case r.URL.Query().Has("delete"):
			answer(w, http.StatusBadRequest, "MissingContentMD5")
		default:
			next.ServeHTTP(w, r)
		}
	})
	check(t, store.PutIfAbsent(t.Context(), "x", []byte("0123456789")))
	if got, err := store.Read(t.Context(), "x"); err != nil || string(got) != "0123456789" {
		t.Errorf("after a broken download: %q, %v", got, err)
	}
	check(t, store.Delete(t.Context(), "x", "y"))
	if got := list(t, store, "", ""); got != nil {
		t.Errorf("left %q", got)
	}
}

const assumedRole = `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASSUMED</AccessKeyId>
	<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
	</Credentials></AssumeRoleResult></AssumeRoleResponse>`

func TestS3AssumesTheRoleAndEncrypts(t *testing.T) {
	server := storagetest.NewS3(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Path == "/" && r.FormValue("RoleArn") == "arn:aws:iam::1:role/writer" &&
			r.FormValue("ExternalId") == "shared-word":
			fmt.Fprint(w, assumedRole)
		case strings.Contains(r.Header.Get("Authorization"), "ASSUMED/") &&
			r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id") == "key-1":
			next.ServeHTTP(w, r)
		default:
			answer(w, http.StatusForbidden, "AccessDenied")
		}
	})
	settings := &spec.S3{
		Endpoint: server.Endpoint, RoleARN: "arn:aws:iam::1:role/writer", ExternalID: "shared-word", KMSKeyID: "key-1",
	}
	check(t, open(t, storage.WithSettings(server.URL("t"), settings)).Put(t.Context(), "x", nil))
	settings.ExternalID = "wrong-word"
	err := open(t, storage.WithSettings(server.URL("t"), settings)).Put(t.Context(), "x", nil)
	if !failure.IsPermanent(err) || !strings.Contains(err.Error(), "s3.external_id") {
		t.Errorf("with the wrong id: %v", err)
	}
}
