//go:build integration

package whole

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/manualtest"
)

func TestAlertsAndDashboardQueries(t *testing.T) {
	promtool := func(args ...string) {
		rig.MustRun(t, rig.Command(t, rig.Tool(t, "prometheus", "usr", "bin", "promtool"), args...))
	}
	promtool("test", "rules", rig.Root("deploy/prometheus/alerts_test.yaml"))

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	rig.Must(t, json.Unmarshal([]byte(readFile(t, rig.Root("deploy/grafana/dashboard.json"))), &dashboard))
	var queries strings.Builder
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			fmt.Fprintf(&queries, "  - {record: query_%d_%d, expr: %q}\n", i, j,
				strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	rules := "groups:\n- name: dashboard\n  rules:\n" + queries.String()
	wantMentions(t, rules, "query_0_0")
	promtool("check", "rules", rig.Root("deploy/prometheus/alerts.yaml"),
		rig.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), rules))
}

func TestTheS3PolicyIsEnoughAndNoMore(t *testing.T) {
	minio := rig.SharedMinIO(t)
	bucket := minio.NewBucket(t)
	policy := strings.ReplaceAll(readFile(t, rig.Root("deploy/aws/s3-policy.json")), ":::lake",
		":::"+strings.TrimPrefix(bucket, "s3://"))
	session, err := sts.New(sts.Options{
		BaseEndpoint: &minio.Endpoint, Region: "us-east-1",
		Credentials: credentials.NewStaticCredentialsProvider(rig.AccessKey, rig.SecretKey, ""),
		// MinIO serves buckets a moment before it serves roles.
		Retryer: retry.AddWithErrorCodes(retry.AddWithMaxAttempts(retry.NewStandard(), 10), "InvalidParameterValue"),
	}).AssumeRole(t.Context(), &sts.AssumeRoleInput{RoleArn: new("arn:aws:iam::000000000000:role/job"),
		RoleSessionName: new("job"), Policy: &policy})
	rig.Must(t, err)
	ingest := func(args ...string) rig.Result {
		cmd, keys := minio.Reach(rig.Ingest(t, args...)), session.Credentials
		cmd.Env = append(cmd.Env, "AWS_ACCESS_KEY_ID="+*keys.AccessKeyId,
			"AWS_SECRET_ACCESS_KEY="+*keys.SecretAccessKey, "AWS_SESSION_TOKEN="+*keys.SessionToken)
		return rig.Run(t, cmd)
	}
	const files = 35
	for n := range files {
		putObject(t, minio, fmt.Sprintf("%s/incoming/%02d.json", bucket, n),
			fmt.Appendf(nil, "{\"n\":%d}\n{broken\n", n))
	}
	job := rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), fmt.Sprintf(`name: least
source: {type: files, path: "%s/incoming", format: json, schema: n INT, max_files_per_batch: 1}
sink: {type: delta, path: "%[1]s/sales"}
trigger: available_now
`, bucket))
	for _, args := range [][]string{{"run", job}, {"status", job},
		{"table", "vacuum", bucket + "/sales", "--retain", "0s", "--force"}} {
		if result := ingest(args...); result.Exit != 0 || strings.Contains(result.Stderr+result.Stdout, "enied") {
			t.Errorf("%s: exit %d\n%s%s", args[0], result.Exit, result.Stdout, result.Stderr)
		}
	}
	if rows := rig.DeltaRS.Read(t, bucket+"/sales", ""); len(rows) != files {
		t.Errorf("%d rows", len(rows))
	}
	editFile(t, job, "/sales", "/payroll")
	if result := ingest("run", job); result.Exit != 2 {
		t.Errorf("a table outside the policy: exit %d\n%s", result.Exit, result.Stderr)
	}
}

func TestConformanceComposeAndSystemd(t *testing.T) {
	rig.MustRun(t, rig.Command(t, rig.Tool(t, "deploy", "bin", "docker-compose"), "--file",
		rig.Root("deploy/compose/compose.yaml"), "config", "--quiet"))
	dir := t.TempDir()
	var units []string
	for _, unit := range []string{"ingest@.service", "ingest-batch@.service", "ingest-batch@.timer"} {
		// verify wants the program to exist.
		text := strings.ReplaceAll(readFile(t, rig.Root("deploy/systemd", unit)), "/usr/local/bin/ingest",
			rig.Ingest(t).Path)
		units = append(units, rig.WriteFile(t, filepath.Join(dir, unit), text))
	}
	if result := rig.Run(t, rig.Command(t, "systemd-analyze",
		append([]string{"verify"}, units...)...)); result.Exit != 0 || strings.Contains(result.Stderr, "ingest") {
		t.Errorf("exit %d\n%s", result.Exit, result.Stderr)
	}
}

func TestConformanceKubernetesAcceptsTheManifests(t *testing.T) {
	dir, etcd, peers, api := t.TempDir(), "http://"+rig.FreeAddress(t), "http://"+rig.FreeAddress(t), rig.FreeAddress(t)
	tool := func(name string) string { return rig.Tool(t, "deploy", "bin", name) }
	rig.Start(t, rig.Command(t, tool("etcd"), "--data-dir", dir+"/etcd", "--listen-client-urls", etcd,
		"--advertise-client-urls", etcd,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers))
	rig.MustRun(t, rig.Command(t, "openssl", "genrsa", "-out", dir+"/accounts.key", "2048"))
	server := rig.Start(t, rig.Command(t, tool("kube-apiserver"), "--etcd-servers", etcd, "--cert-dir", dir,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
		"--secure-port", strings.TrimPrefix(api, "127.0.0.1:"),
		"--service-account-key-file", dir+"/accounts.key", "--service-account-signing-key-file", dir+"/accounts.key",
		"--service-account-issuer", "local",
		"--token-auth-file", rig.WriteFile(t, dir+"/tokens", "local,admin,1,system:masters\n")))
	kubectl := func(args ...string) rig.Result {
		return rig.Run(t,
			rig.Command(t, tool("kubectl"), append(args, "--kubeconfig", os.DevNull, "--cache-dir", dir+"/cache",
				"--server", "https://"+api, "--certificate-authority", dir+"/apiserver.crt", "--token", "local")...))
	}
	server.Await(t, "an API server", func() bool {
		return kubectl("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted").Exit == 0
	})
	result := kubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename",
		rig.Root("deploy/kubernetes"))
	if result.Exit != 0 || strings.Count(result.Stdout, "created") != 2 {
		t.Errorf("exit %d\n%s%s", result.Exit, result.Stdout, result.Stderr)
	}
}

func TestConformanceAirflowHonoursTheExitCodes(t *testing.T) {
	dir := t.TempDir()
	for exit, want := range []string{"success", "CalledProcessError", "AirflowFailException", "AirflowSkipException"} {
		rig.Must(t, os.Chmod(rig.WriteFile(t, dir+"/ingest", fmt.Sprintf("#!/bin/sh\nexit %d\n", exit)), 0o755))
		cmd := rig.Command(t, rig.Tool(t, "airflow", "bin", "python"), "-B",
			rig.Root("integration/scripts/run_dag_task.py"), rig.Root("deploy/airflow/ingest_dag.py"))
		cmd.Env = append(cmd.Env, "AIRFLOW_HOME="+dir, "PATH="+dir+":"+os.Getenv("PATH"))
		wantMentions(t, rig.MustRun(t, cmd), "retries 3, outcome "+want)
	}
}

func TestConformanceReleasedAndInstalledBinariesRunTheTutorialAndAnExample(t *testing.T) {
	clone := t.TempDir()
	dist := t.TempDir()
	installed := t.TempDir()
	in := func(dir string, environment []string, command ...string) string {
		cmd := rig.Command(t, command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(cmd.Env, environment...)
		return rig.MustRun(t, cmd)
	}
	in(clone, nil, "git", "clone", "--quiet", "file://"+rig.Root(), ".")
	in(clone, []string{"GOBIN=" + installed}, "go", "install", "./cmd/ingest")
	in(clone, nil, "make", "dist", "DIST="+dist, "VERSION=v0.0.1", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	rig.Must(t, os.RemoveAll(clone))
	name := "ingest-v0.0.1-" + runtime.GOOS + "-" + runtime.GOARCH
	in(dist, nil, "shasum", "--check", "SHA256SUMS")
	in(dist, nil, "tar", "-xzf", name+".tar.gz")
	wantMentions(t, in(dist, nil, filepath.Join(dist, name, "ingest"), "version"), "ingest v0.0.1 ")
	for _, folder := range []string{installed, filepath.Join(dist, name)} {
		manualtest.FollowTutorial(t, append(rig.Ingest(t).Env, "PATH="+folder+":/usr/bin:/bin"))
		t.Setenv("INGEST_BINARY", filepath.Join(folder, "ingest"))
		checkMedallion(t, 1)
	}
}
