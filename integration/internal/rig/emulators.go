package rig

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// NewGCSBucket starts fake-gcs-server, and returns gs://name. It sets the
// environment by which this process and its commands find it, so the test cannot be a parallel one.
func NewGCSBucket(t *testing.T) string {
	t.Helper()
	address := FreeAddress(t)
	name := strings.ToLower(rand.Text()[:10])
	server := Start(t, tethered(t, Tool(t, "gcs", "fake-gcs-server"), "-scheme", "http", "-host", "127.0.0.1",
		"-port", portOf(address), "-external-url", "http://"+address, "-backend", "memory", "-log-level", "error"))
	server.Await(t, "a bucket", func() bool {
		body := strings.NewReader(fmt.Sprintf(`{"name":%q}`, name))
		answer, err := http.Post("http://"+address+"/storage/v1/b", "application/json", body)
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
	t.Setenv("STORAGE_EMULATOR_HOST", address)
	return "gs://" + name
}

// The account of every Azurite.
const (
	AzureAccount = "ingesttest"
	AzureKey     = "YXp1cmUtdGVzdC1zZWNyZXQ="
)

// NewAzureContainer is NewGCSBucket for Azurite. It returns an abfss:// URL, and a shared access signature for it.
func NewAzureContainer(t *testing.T) (url, signature string) {
	t.Helper()
	address := FreeAddress(t)
	name := strings.ToLower(rand.Text()[:10])
	cmd := tethered(t, Tool(t, "azurite", "node_modules", ".bin", "azurite-blob"), "--blobHost", "127.0.0.1",
		"--blobPort", portOf(address), "--inMemoryPersistence", "--disableTelemetry",
		"--skipApiVersionCheck", "--silent")
	cmd.Env, cmd.Dir = append(cmd.Env, "AZURITE_ACCOUNTS="+AzureAccount+":"+AzureKey), t.TempDir()
	server := Start(t, cmd)
	server.Await(t, "Azurite", func() bool { return strings.Contains(server.Log(), "successfully listens") })
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=%s;"+
		"AccountKey=%s;BlobEndpoint=http://%s/%[1]s", AzureAccount, AzureKey, address))
	signature = MustRun(t, Command(t, Tool(t, "clouds", "bin", "python"), Root("integration", "scripts", "clouds.py"),
		"container", name))
	return fmt.Sprintf("abfss://%s@%s.dfs.core.windows.net", name, AzureAccount), strings.TrimSpace(signature)
}
