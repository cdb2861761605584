// Package rig runs the built binary, real servers and other engines for the
// integration tests. Everything binds 127.0.0.1 and ends with its test.
package rig

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

// Must fails the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Root returns a path inside the repository.
func Root(parts ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", "..", ".."}, parts...)...)
}

// Tool returns a path inside .tools, and fails the test if nothing is there.
func Tool(t testing.TB, parts ...string) string {
	t.Helper()
	path := Root(append([]string{".tools"}, parts...)...)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run integration/tools/install.sh %s", err, parts[0])
	}
	return path
}

// Shared returns a path inside the public data, and skips the test without it.
func Shared(t testing.TB, parts ...string) string {
	t.Helper()
	root := os.Getenv("INGEST_SHARED")
	if root == "" {
		t.Skip("INGEST_SHARED does not name the folder of public data")
	}
	return filepath.Join(append([]string{root}, parts...)...)
}

// RealEvents returns the lines of one of the public data's streams.
func RealEvents(t testing.TB, name string) [][]byte {
	t.Helper()
	file, err := os.Open(Shared(t, "real-events", name+".jsonl.gz"))
	Must(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	Must(t, err)
	content, err := io.ReadAll(unpacked)
	Must(t, err)
	return bytes.Split(bytes.TrimSpace(content), []byte("\n"))
}

// The credentials of every local S3 server.
const (
	AccessKey = "ingest-test"
	SecretKey = "ingest-test-secret"
)

// noClouds holds unless a test has started an emulator.
var noClouds = []string{
	"STORAGE_EMULATOR_HOST=127.0.0.1:1",
	"AZURE_STORAGE_CONNECTION_STRING=BlobEndpoint=http://127.0.0.1:1;SharedAccessSignature=sig=none",
}

// Command prepares a program that can reach only local clouds, with static credentials.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append(slices.Concat(noClouds, os.Environ()),
		"AWS_EC2_METADATA_DISABLED=true", "AWS_REGION=us-east-1", "AWS_ENDPOINT_URL=http://127.0.0.1:1",
		"AWS_ACCESS_KEY_ID="+AccessKey, "AWS_SECRET_ACCESS_KEY="+SecretKey, "SPARK_LOCAL_IP=127.0.0.1")
	return cmd
}

// Ingest prepares a run of the binary: bin/ingest, or the one that INGEST_BINARY names.
func Ingest(t testing.TB, args ...string) *exec.Cmd {
	binary := os.Getenv("INGEST_BINARY")
	if binary == "" {
		binary = Root("bin", "ingest")
	}
	return Command(t, binary, args...)
}

// Python prepares a run of a script under integration/scripts.
func Python(t testing.TB, script string, args ...string) *exec.Cmd {
	t.Helper()
	return Command(t, Tool(t, "python", "bin", "python"),
		append([]string{Root("integration", "scripts", script)}, args...)...)
}

// Result is what a finished program left.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

// Run runs cmd to its end, whatever its exit code.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Exit: cmd.ProcessState.ExitCode()}
}

// MustRun runs cmd, fails the test unless it exits 0, and returns its standard output.
func MustRun(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	result := Run(t, cmd)
	if result.Exit != 0 {
		t.Fatalf("%s: exit %d\n%s%s", cmd, result.Exit, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// WriteFile writes a file, with the folders above it, and returns its path.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}
