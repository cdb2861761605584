package storage_test

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

// webIdentity makes the chain get its credentials from the server's STS, as a pod's role does.
// It counts them in their ids, from KEY1. S3's requests go through intercept.
func webIdentity(t *testing.T, server *storagetest.S3, life time.Duration, intercept storagetest.Interceptor) {
	token := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(token, []byte("token"), 0o600))
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	t.Setenv("AWS_ENDPOINT_URL_STS", server.Endpoint)
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::1:role/pod")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", token)
	var issued atomic.Int64
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path != "/" {
			intercept(w, r, next)
			return
		}
		fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>KEY%d</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
			<Expiration>%s</Expiration></Credentials></AssumeRoleWithWebIdentityResult>
			</AssumeRoleWithWebIdentityResponse>`, issued.Add(1), time.Now().Add(life).UTC().Format(time.RFC3339))
	})
}

func isSignedBy(r *http.Request, key string) bool {
	return strings.Contains(r.Header.Get("Authorization"), key+"/")
}

func TestCredentialsThatExpireInFlightAreRenewed(t *testing.T) {
	server := storagetest.NewS3(t)
	webIdentity(t, server, time.Hour, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isSignedBy(r, "KEY1") || isSignedBy(r, "KEY2") && r.Method == http.MethodHead {
			answer(w, http.StatusBadRequest, "ExpiredToken")
			return
		}
		next.ServeHTTP(w, r)
	})
	store := open(t, server.Location("t"))
	check(t, store.Put(t.Context(), "x", []byte("x")))
	_, err := store.Stat(t.Context(), "x")
	check(t, err)
}

func TestCredentialsAreRenewedBeforeTheyExpire(t *testing.T) {
	server := storagetest.NewS3(t)
	webIdentity(t, server, time.Minute, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isSignedBy(r, "KEY1") && strings.HasSuffix(r.URL.Path, "second") {
			t.Error("credentials with a minute left were used again")
		}
		next.ServeHTTP(w, r)
	})
	store := open(t, server.Location("t"))
	check(t, store.Put(t.Context(), "first", nil))
	check(t, store.Put(t.Context(), "second", nil))
}

func TestErrorsOfSTSAreSorted(t *testing.T) {
	for code, isPermanent := range map[string]bool{"IDPCommunicationError": false, "AccessDenied": true} {
		server := storagetest.NewS3(t)
		webIdentity(t, server, time.Hour, nil)
		server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code></Error></ErrorResponse>", code)
		})
		err := open(t, server.Location("t")).Put(t.Context(), "x", nil)
		if err == nil || failure.IsPermanent(err) != isPermanent || !strings.Contains(err.Error(), code) {
			t.Errorf("%s: %v", code, err)
		}
	}
}

func TestThrottlingIsWaitedOut(t *testing.T) {
	server := storagetest.NewS3(t)
	var refusals atomic.Int64
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		// The pauses after six refusals add up to over three seconds.
		if refusals.Add(1) <= 6 {
			answer(w, http.StatusServiceUnavailable, "SlowDown")
			return
		}
		next.ServeHTTP(w, r)
	})
	check(t, open(t, server.Location("t")).Put(t.Context(), "x", nil))
}

func TestAConnectionThatTheServerHasGivenUpIsLeft(t *testing.T) {
	server := storagetest.NewS3(t)
	var givenUp atomic.Pointer[string]
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		givenUp.CompareAndSwap(nil, &r.RemoteAddr)
		if r.RemoteAddr == *givenUp.Load() {
			answer(w, 499, "ClientDisconnected")
			return
		}
		next.ServeHTTP(w, r)
	})
	if _, err := open(t, server.Location("t")).Stat(t.Context(), "x"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestAThrottledRoleIsAssumedInTheEnd(t *testing.T) {
	server := storagetest.NewS3(t)
	var refusals atomic.Int64
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Path != "/":
			next.ServeHTTP(w, r)
		case refusals.Add(1) <= 5:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, "<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>")
		default:
			fmt.Fprint(w, assumedRole)
		}
	})
	check(t, open(t, server.Location("t")+"&role_arn=arn:aws:iam::1:role/writer").Put(t.Context(), "x", nil))
}

func TestErrorsOfS3AreSorted(t *testing.T) {
	server := storagetest.NewS3(t)
	store := open(t, server.Location("t"))
	for code, isPermanent := range map[string]bool{
		"KMS.KMSInternalException": false, "SomethingNew": false,
		"KMS.DisabledException": true, "ExpiredToken": true, "KeyTooLongError": true, "InvalidRequest": true,
	} {
		server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			answer(w, http.StatusBadRequest, code)
		})
		err := store.Put(t.Context(), "x", nil)
		if err == nil || failure.IsPermanent(err) != isPermanent || !strings.Contains(err.Error(), code) {
			t.Errorf("%s: %v", code, err)
		}
	}
}

func TestEveryWriteHasTheChecksumThatObjectLockDemands(t *testing.T) {
	server := storagetest.NewS3(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body, err := io.ReadAll(r.Body)
		sum := md5.Sum(body)
		hasChecksum := r.Header.Get("Content-Md5") == base64.StdEncoding.EncodeToString(sum[:])
		if r.Method == http.MethodPut && (err != nil || !hasChecksum) {
			answer(w, http.StatusBadRequest, "InvalidRequest")
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
	store := open(t, server.Location("t"))
	upload, err := store.Create(t.Context(), "in parts")
	check(t, err)
	_, err = upload.Write(make([]byte, 9<<20))
	check(t, errors.Join(err, upload.Commit()))
	check(t, store.PutIfAbsent(t.Context(), "empty", nil))
}

func TestAFailedPartFailsTheUploadAndRemovesTheOthers(t *testing.T) {
	server := storagetest.NewS3(t)
	var isAborted atomic.Bool
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Get("partNumber") == "2" {
			_, _ = io.Copy(io.Discard, r.Body)
			answer(w, http.StatusForbidden, "AccessDenied")
			return
		}
		isAborted.CompareAndSwap(false, r.Method == http.MethodDelete)
		next.ServeHTTP(w, r)
	})
	store := open(t, server.Location("t"))
	upload, err := store.Create(t.Context(), "large")
	check(t, err)
	_, _ = upload.Write(make([]byte, 17<<20)) // The failure may come now or later.
	err = upload.Commit()
	if !failure.IsPermanent(err) || !isAborted.Load() || list(t, store, "", "") != nil {
		t.Errorf("the error is %v; aborted: %t", err, isAborted.Load())
	}
}

func TestDirectoryBucketsAndTheirAccessPointsAreRefused(t *testing.T) {
	storagetest.NewS3(t)
	for _, name := range []string{"lake--usw2-az1--x-s3", "lake--usw2-az1--xa-s3"} {
		_, err := storage.Open(t.Context(), "s3://"+name+"/t")
		if !failure.IsPermanent(err) || !strings.Contains(err.Error(), "directory bucket") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
