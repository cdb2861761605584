//go:build integration

package clouds

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

// client runs an action of clouds.py, and returns the lines that it prints.
func client(t *testing.T, args ...string) []string {
	t.Helper()
	args = append([]string{rig.Root("integration", "scripts", "clouds.py")}, args...)
	printed := rig.MustRun(t, rig.Command(t, rig.Tool(t, "clouds", "bin", "python"), args...))
	return strings.Split(strings.TrimSpace(printed), "\n")
}

func startGlue(t *testing.T) (url string) {
	address := rig.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	server := rig.Start(t, rig.Command(t, rig.Tool(t, "clouds", "bin", "moto_server"), "--host", host, "--port", port))
	server.Await(t, "Glue", func() bool { return strings.Contains(server.Log(), "Running on") })
	client(t, "glue_database", "http://"+address, "shop")
	return "http://" + address
}

func TestConformanceGlue(t *testing.T) {
	url := startGlue(t)
	catalog := fmt.Sprintf("{type: glue, url: %q}", url)
	checkCatalog(t, catalog, "shop.orders", func() []string { return client(t, "glue_table", url, "shop.orders") })
	wantRefusal(t, writeJob(t, t.TempDir(), catalog, "id INT", "table: absent.orders, path: out"), "no database absent")
	wantRefusal(t, writeJob(t, t.TempDir(), catalog, "id INT", "table: shop.absent"), "no table shop.absent")
	wantRefusal(t, writeJob(t, t.TempDir(), catalog, "id INT", "table: shop.orders, path: out"), "remove path")
}

func TestConformanceUnity(t *testing.T) {
	unity := storagetest.NewUnity(t)
	t.Setenv("UNITY_TOKEN", storagetest.UnityToken)
	checkCatalog(t, fmt.Sprintf(`{type: unity, url: %q, token: "${UNITY_TOKEN}"}`, unity.URL), "main.shop.orders",
		func() []string { return client(t, "unity_table", unity.URL, "main.shop.orders") })
	for path, body := range unity.Bodies {
		client(t, "unity_request", path, body)
	}
}

func writeJob(t *testing.T, dir, catalog, columns, sink string) string {
	const text = "name: copy\ncatalog: %s\nsource: {type: files, path: in, schema: %q}\nsink: {type: delta, %s}\n"
	rig.WriteFile(t, filepath.Join(dir, "in", ".keep"), "")
	return rig.WriteFile(t, filepath.Join(dir, "job.yaml"), fmt.Sprintf(text, catalog, columns, sink))
}

// checkCatalog takes what the catalog's own client says of the table: its location, and then its columns.
func checkCatalog(t *testing.T, catalog, name string, describe func() []string) {
	dir := t.TempDir()
	want := []string{"file://" + dir + "/orders", "id bigint", "price decimal(9,2)"}
	run := func(file, record, columns, sink string) {
		t.Helper()
		rig.WriteFile(t, filepath.Join(dir, "in", file), record)
		rig.MustRun(t, rig.Ingest(t, "run", writeJob(t, dir, catalog, columns, sink), "--available-now"))
		if diff := cmp.Diff(want, describe()); diff != "" {
			t.Fatalf("the entry (-want +got):\n%s", diff)
		}
	}
	run("1.json", `{"id":1,"price":1.5}`, "id BIGINT, price DECIMAL(9,2)", "path: orders, table: "+name)
	want = append(want, "tags array<string>")
	run("2.json", `{"id":2,"tags":["a"]}`, "id BIGINT, price DECIMAL(9,2), tags ARRAY<STRING>",
		"merge_schema: true, table: "+name)

	rows := []string{`{"id":1,"price":1.5,"tags":null}`, `{"id":2,"price":null,"tags":["a"]}`}
	if diff := cmp.Diff(rows, rig.Spark.Read(t, describe()[0], "")); diff != "" {
		t.Errorf("Spark at the catalog's location (-want +got):\n%s", diff)
	}
}
