package storagetest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
)

// UnityToken is the one that a Unity takes.
const UnityToken = "unity-test-secret"

// Unity is a mock of Unity Catalog on 127.0.0.1, after its OpenAPI files. It has the one schema main.shop.
// Set its fields between requests.
type Unity struct {
	*httptest.Server
	// Tables holds each one's fields, by its full name.
	Tables map[string]map[string]any
	// IsOld leaves out the API for Delta, and with it any way to change columns.
	IsOld bool
	// Bodies holds that of the last request to each path that created or changed a table.
	Bodies map[string]string
	// Grants are the operations that credentials were asked for. The access key is the last of them.
	Grants []string

	mutex sync.Mutex
}

// NewUnity starts one that ends with the test.
func NewUnity(t testing.TB) *Unity {
	u := &Unity{Tables: map[string]map[string]any{}, Bodies: map[string]string{}}
	u.Server = httptest.NewServer(http.StripPrefix("/api/2.1/unity-catalog", http.HandlerFunc(u.serve)))
	t.Cleanup(u.Close)
	return u
}

func (u *Unity) serve(w http.ResponseWriter, r *http.Request) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	body, _ := io.ReadAll(r.Body) // What is cut short is no JSON.
	status, answer := u.answer(r, body)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer)
}

func (u *Unity) answer(r *http.Request, body []byte) (int, map[string]any) {
	text := func(path string) string { return gjson.GetBytes(body, path).Str }
	path, ok := r.URL.Path, http.StatusOK
	changed, isChange := strings.CutPrefix(path, "/delta/v1/catalogs/main/schemas/shop/tables/")
	switch table := u.Tables[strings.TrimPrefix(path, "/tables/")]; {
	case r.Header.Get("Authorization") != "Bearer "+UnityToken:
		return http.StatusUnauthorized, map[string]any{"error_code": "UNAUTHENTICATED"}
	case table != nil:
		return ok, table
	case path == "/schemas/main.shop", path == "/delta/v1/config" && !u.IsOld:
		return ok, map[string]any{}
	case path == "/tables":
		if json.Unmarshal(body, &table) != nil {
			return http.StatusBadRequest, nil
		}
		table["table_id"] = uuid.NewString()
		u.Tables["main.shop."+text("name")], u.Bodies[path] = table, string(body)
		return ok, table
	case isChange && !u.IsOld && u.Tables["main.shop."+changed]["table_id"] == text("requirements.0.uuid"):
		u.Tables["main.shop."+changed]["columns"] = columnsOf(gjson.GetBytes(body, "updates.0.columns.fields"))
		u.Bodies[path] = string(body)
		return ok, map[string]any{}
	case strings.HasPrefix(path, "/temporary-"):
		u.Grants = append(u.Grants, text("operation"))
		return ok, map[string]any{
			"expiration_time": time.Now().Add(time.Hour).UnixMilli(),
			"aws_temp_credentials": map[string]string{
				"access_key_id": text("operation"), "secret_access_key": "s", "session_token": "t",
			},
		}
	default:
		return http.StatusNotFound, map[string]any{"error_code": "NOT_FOUND"}
	}
}

// columnsOf knows the names of few types.
func columnsOf(fields gjson.Result) (columns []map[string]any) {
	var typeText func(gjson.Result) string
	typeText = func(t gjson.Result) string {
		if t.IsObject() {
			return fmt.Sprintf("array<%s>", typeText(t.Get("element-type")))
		}
		return strings.NewReplacer("long", "bigint", "integer", "int").Replace(t.Str)
	}
	for _, field := range fields.Array() {
		text := typeText(field.Get("type"))
		columns = append(columns, map[string]any{"name": field.Get("name").Str, "type_text": text})
	}
	return columns
}
