package command

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/testkit/storagetest"
)

func unitySection(unity *storagetest.Unity) string {
	return fmt.Sprintf("{type: unity, url: %q, token: %s}", unity.URL, storagetest.UnityToken)
}

// writeNamedCopy saves a job that copies files to a sink with the given keys, and adds a file.
func (w *workspace) writeNamedCopy(catalog, columns, sink, record string) {
	const text = "name: copy\ncatalog: %s\nsource: {type: files, path: in, schema: %q}\nsink: {type: delta, %s}\n"
	w.write("job.yaml", fmt.Sprintf(text, catalog, columns, sink))
	w.files++
	w.write(fmt.Sprintf("in/%d.json", w.files), record)
}

func TestUnityNamesTablesAndLendsTheirCredentials(t *testing.T) {
	unity := storagetest.NewUnity(t)
	s3 := storagetest.NewS3(t)
	w := newWorkspace(t)
	s3.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		key := r.Header.Get("Authorization")
		if strings.Contains(key, "=test/") || r.Method == http.MethodPut && strings.Contains(key, "=READ/") {
			out.WriteHeader(http.StatusForbidden)
		} else {
			next.ServeHTTP(out, r)
		}
	})
	w.writeNamedCopy(unitySection(unity), "id INT", "table: main.shop.orders, path: "+s3.URL("orders"), `{"id":1}`)
	w.succeed(runJob...)
	w.writeNamedCopy(unitySection(unity), "id INT, v STRING", "table: main.shop.orders, merge_schema: true", `{"id":2}`)
	w.succeed(runJob...)
	if got := fmt.Sprint(unity.Tables["main.shop.orders"]["columns"]); !strings.Contains(got, "name:v") {
		t.Errorf("the columns are %s", got)
	}

	w.write("job.yaml", "name: follow\ncatalog: "+unitySection(unity)+
		"\nsource: {type: delta, table: main.shop.orders}\nsink: {type: delta, path: out}\n")
	w.succeed(runJob...)
	w.wantRows("out", `{"id":1,"v":null}`, `{"id":2,"v":null}`)
	if want := []string{"PATH_CREATE_TABLE", "READ_WRITE", "READ"}; !slices.Equal(unity.Grants, want) {
		t.Errorf("asked for %q, want %q", unity.Grants, want)
	}
}

func TestACatalogsRefusalsComeBeforeAnyData(t *testing.T) {
	unity, w := storagetest.NewUnity(t), newWorkspace(t)
	unity.Tables["main.shop.view"] = map[string]any{"table_type": "VIEW"}
	unity.Tables["main.shop.managed"] = map[string]any{
		"table_type": "MANAGED", "data_source_format": "DELTA", "storage_location": w.path("managed"),
	}
	for sink, mention := range map[string]string{
		"table: main.shop.absent":            "add path to create it",
		"table: main.absent.orders, path: a": "has no schema main.absent",
		"table: main.shop.view":              "no Delta table in Unity Catalog, but view",
		"table: main.shop.managed":           "whose commits Unity Catalog owns",
		"table: shop.orders":                 "write catalog.schema.table",
	} {
		w.writeNamedCopy(unitySection(unity), "id INT", sink, `{"id":1}`)
		w.refuse(runJob, "job.yaml:4:", mention)
	}
	w.writeNamedCopy(strings.Replace(unitySection(unity), "secret", "wrong", 1), "id INT", "table: a.b.c", "{}")
	w.refuse(runJob, "catalog.token")

	unity.Close()
	if got := w.run(runJob...); got.exit != 1 {
		t.Errorf("with the catalog down: exit %d\n%s", got.exit, got.stderr)
	}
	w.succeed("check", "--offline", "job.yaml")
}

func TestACatalogThatCannotChangeColumnsDrawsAWarning(t *testing.T) {
	unity, w := storagetest.NewUnity(t), newWorkspace(t)
	unity.IsOld = true
	w.writeNamedCopy(unitySection(unity), "id INT", "table: main.shop.orders, path: out", `{"id":1}`)
	w.succeed(runJob...)
	w.writeNamedCopy(unitySection(unity), "id INT, v STRING", "table: main.shop.orders, merge_schema: true", `{"id":2}`)
	if got := w.succeed(runJob...); !strings.Contains(got.stderr, "keeps a table's old columns") {
		t.Errorf("no warning in:\n%s", got.stderr)
	}
	w.wantRows("out", `{"id":1,"v":null}`, `{"id":2,"v":null}`)
}

func TestSparksEntryInGlueKeepsAllButItsColumns(t *testing.T) {
	w := newWorkspace(t)
	entry := fmt.Sprintf(`{"Table":{"Name":"orders","VersionId":"7","Owner":"me","CreateTime":1,`+
		`"Parameters":{"spark.sql.sources.provider":"DELTA"},`+
		`"StorageDescriptor":{"Location":"s3://x/t-__PLACEHOLDER__",`+
		`"Columns":[{"Name":"col","Type":"array<string>"}],`+
		`"SerdeInfo":{"Parameters":{"path":"file:%s"}}}}}`, w.path("out"))
	var update sync.Map
	glue := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		update.Store(r.Header.Get("X-Amz-Target"), string(body))
		fmt.Fprint(out, entry)
	}))
	defer glue.Close()
	w.env = []string{"AWS_ENDPOINT_URL_GLUE=" + glue.URL}
	w.writeNamedCopy("{type: glue}", "id BIGINT", "table: shop.orders", `{"id":1}`)
	w.succeed(runJob...)
	w.wantRows("out", `{"id":1}`)
	sent, _ := update.Load("AWSGlue.UpdateTable")
	const parts = `[VersionId,SkipArchive,TableInput.Owner,TableInput.CreateTime,` +
		`TableInput.StorageDescriptor.Location,TableInput.StorageDescriptor.Columns]`
	const want = `["7",true,"me","s3://x/t-__PLACEHOLDER__",[{"Name":"id","Type":"bigint"}]]`
	if got := gjson.Get(fmt.Sprint(sent), parts).Raw; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
