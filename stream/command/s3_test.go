package command

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/testkit/storagetest"
)

// newS3Job is newCopyJob for a table on a server of its own, with the job's s3 keys.
// The environment names an endpoint where nothing listens.
func newS3Job(t *testing.T, s3Keys string) (*workspace, *storagetest.S3) {
	server, w := storagetest.NewS3(t), newCopyJob(t, "")
	w.env = []string{"AWS_ENDPOINT_URL=" + localClouds["AWS_ENDPOINT_URL"]}
	w.edit("path: out", "path: "+server.URL("out"), "query:",
		"s3: {"+strings.ReplaceAll(s3Keys, "SERVER", server.Endpoint)+"}\nquery:")
	w.send(keyed("a", 1))
	return w, server
}

func refuseRequest(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func TestS3EndpointAndRegion(t *testing.T) {
	w, server := newS3Job(t, "endpoint: 'SERVER', region: eu-north-1")
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/s3/") {
			next.ServeHTTP(w, r)
		} else {
			refuseRequest(w, http.StatusBadRequest, "AuthorizationHeaderMalformed")
		}
	})
	w.succeed(runJob...)
	w.wantRows(server.Location("out")+"&region=eu-north-1", keyed("a", 1))
	w.edit("eu-north-1", "eu-west-1")
	w.refuse([]string{"run", "job.yaml"}, "s3.region")
	w.edit("http://", "")
	w.refuse(runJob, "s3.endpoint must be a URL")
}

func TestS3PathStyle(t *testing.T) {
	for keys, host := range map[string]string{"": "store.test", "path_style: true": "store.test",
		"path_style: false": "lake.store.test"} {
		w, server := newS3Job(t, "endpoint: 'http://store.test', "+keys)
		// As the proxy, the server sees the name that was asked for, and nothing looks it up.
		w.env = append(w.env, "HTTP_PROXY="+server.Endpoint, "NO_PROXY=", "no_proxy=")
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Host != host {
				t.Errorf("%s: a request for %s", keys, r.Host)
			}
			if strings.HasPrefix(r.Host, "lake.") {
				r.URL.Path = "/lake" + r.URL.Path
			}
			next.ServeHTTP(w, r)
		})
		w.succeed(runJob...)
		server.Intercept(nil)
		w.wantRows(server.Location("out"), keyed("a", 1))
	}
}

func TestS3RoleAndKeyApplyToEveryRequest(t *testing.T) {
	w, server := newS3Job(t,
		"endpoint: 'SERVER', role_arn: 'arn:aws:iam::1:role/writer', external_id: agreed, kms_key_id: key-1")
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Path == "/" && r.FormValue("RoleArn") == "arn:aws:iam::1:role/writer" &&
			r.FormValue("ExternalId") == "agreed":
			fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASSUMED</AccessKeyId>`+
				`<SecretAccessKey>s</SecretAccessKey>`+
				`<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>`+
				`</AssumeRoleResult></AssumeRoleResponse>`)
		case !strings.Contains(r.Header.Get("Authorization"), "ASSUMED/"):
			refuseRequest(w, http.StatusForbidden, "AccessDenied")
		case r.Method == http.MethodPut && r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id") != "key-1":
			refuseRequest(w, http.StatusBadRequest, "KMS.NotFoundException")
		default:
			next.ServeHTTP(w, r)
		}
	})
	w.send(keyed("b", 2), "malformed")
	w.succeed(runJob...)
	w.edit("key-1", "key-2")
	w.refuse(runJob, "s3.kms_key_id")
	w.edit("agreed", "guessed")
	w.refuse([]string{"run", "job.yaml"}, "s3.role_arn", "s3.external_id")
	server.Intercept(nil)
	w.wantRows(server.Location("out"), keyed("a", 1), keyed("b", 2))
}

func TestASourceAndALookupHaveTheirOwnS3(t *testing.T) {
	w, theirs := newS3Job(t, "endpoint: 'SERVER'")
	w.succeed(runJob...)
	ours := storagetest.NewS3(t)
	w.write("follower.yaml", fmt.Sprintf(`name: follower
s3: {endpoint: '%s'}
source: {type: delta, path: s3://lake/out, s3: {endpoint: '%s'}}
lookups: {again: {type: delta, path: s3://lake/out, s3: {endpoint: '%[2]s'}}}
query: SELECT source.k, source.n + again.n AS n FROM source JOIN again ON source.k = again.k
sink: {type: delta, path: s3://lake/out}
`, ours.Endpoint, theirs.Endpoint))
	w.succeed(runFollower...)
	w.wantRows(ours.Location("out"), keyed("a", 2))
	w.wantRows(theirs.Location("out"), keyed("a", 1))
}

func TestMissingCredentialsAreNamed(t *testing.T) {
	w, _ := newS3Job(t, "endpoint: 'SERVER'")
	w.env = append(w.env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_PROFILE=",
		"AWS_SHARED_CREDENTIALS_FILE="+w.path("none"),
		"AWS_CONFIG_FILE="+w.path("none"), "AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=")
	w.refuse([]string{"run", "job.yaml"}, "found no AWS credentials", "AWS_ACCESS_KEY_ID")
}

func TestAStoreThatIgnoresIfNoneMatchIsRefused(t *testing.T) {
	w, server := newS3Job(t, "endpoint: 'SERVER'")
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && !strings.Contains(r.URL.Path, "/.probe-") {
			t.Errorf("it wrote %s", r.URL.Path)
		}
		r.Header.Del("If-None-Match")
		next.ServeHTTP(w, r)
	})
	w.refuse([]string{"run", "job.yaml"}, "ignores If-None-Match")
	w.edit("query:", "checkpoint: on-disk\nquery:")
	w.refuse([]string{"run", "job.yaml"}, "ignores If-None-Match")
}
