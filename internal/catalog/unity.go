package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

const unityAPI = "/api/2.1/unity-catalog"

// unity is Unity Catalog, the open one or Databricks'.
type unity struct {
	url   string
	token spec.Secret
}

func newUnity(settings spec.Catalog) *unity {
	server := strings.TrimSuffix(strings.TrimRight(settings.URL, "/"), unityAPI)
	return &unity{server + unityAPI, settings.Token}
}

func (*unity) String() string { return "Unity Catalog" }

func (u *unity) call(ctx context.Context, method, path string, body any) ([]byte, error) {
	answer, err := call(ctx, method, u.url+path, body, func(r *http.Request, _ []byte) error {
		r.Header.Set("Content-Type", "application/json")
		if u.token != "" {
			r.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(u.token)))
		}
		return nil
	})
	switch refused := failure.RefusalIn(err); {
	case err == nil:
		return answer, nil
	case refused.Status == http.StatusUnauthorized || refused.Status == http.StatusForbidden:
		return nil, fmt.Errorf("%s refuses %s %s: %w; check catalog.token and its grants", u, method, path, err)
	case refused.Status != 0 && refused.Code == "":
		return nil, fmt.Errorf("%s, %s %s: %w; check catalog.url", u, method, path, err)
	default:
		return nil, fmt.Errorf("%s, %s %s: %w", u, method, path, err)
	}
}

// isMissing tells the catalog's own word from that of a server which is none.
func isMissing(err error) bool {
	refused := failure.RefusalIn(err)
	return refused.Status == http.StatusNotFound && refused.Code != ""
}

func (u *unity) find(ctx context.Context, name []string) (*entry, error) {
	answer, err := u.call(ctx, http.MethodGet, "/tables/"+url.PathEscape(strings.Join(name, ".")), nil)
	if isMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	table := gjson.ParseBytes(answer)
	kind := table.Get("table_type").Str
	return &entry{
		location:  table.Get("storage_location").Str,
		kind:      strings.ToLower(cmp.Or(table.Get("data_source_format").Str, kind)),
		isManaged: kind != "EXTERNAL", text: answer,
	}, nil
}

func (u *unity) checkParent(ctx context.Context, name []string) error {
	parent := name[0] + "." + name[1]
	_, err := u.call(ctx, http.MethodGet, "/schemas/"+url.PathEscape(parent), nil)
	if isMissing(err) {
		return failure.Permanentf("%s has no schema %s; create it, or correct the name", u, parent)
	}
	return err
}

func (u *unity) borrow(ctx context.Context, name []string, path string, found *entry, writes bool) error {
	first, err := u.grant(ctx, path, found, writes)
	if failure.IsPermanent(err) {
		slog.Warn("the catalog hands out no credentials for a table, so the job uses its own",
			"table", strings.Join(name, "."), "cause", err)
		return nil
	} else if err != nil {
		return err
	}
	storage.Lend(path, writes, first, func(ctx context.Context) (storage.Grant, error) {
		// A path's credentials are refused once a table is there.
		current, err := u.find(ctx, name)
		if err != nil {
			return storage.Grant{}, err
		}
		return u.grant(ctx, path, current, writes)
	})
	return nil
}

// grant takes nil for a table that is not registered yet.
func (u *unity) grant(ctx context.Context, path string, found *entry, writes bool) (storage.Grant, error) {
	what := "path"
	request := map[string]string{"url": path, "operation": "PATH_CREATE_TABLE"}
	if found != nil {
		id := gjson.GetBytes(found.text, "table_id").Str
		what, request = "table", map[string]string{"table_id": id, "operation": "READ"}
		if writes {
			request["operation"] = "READ_WRITE"
		}
	}
	answer, err := u.call(ctx, http.MethodPost, "/temporary-"+what+"-credentials", request)
	if err != nil {
		return storage.Grant{}, err
	}
	secret := func(path string) spec.Secret { return spec.Secret(gjson.GetBytes(answer, path).Str) }
	grant := storage.Grant{
		AccessKeyID:     string(secret("aws_temp_credentials.access_key_id")),
		SecretAccessKey: secret("aws_temp_credentials.secret_access_key"),
		SessionToken:    secret("aws_temp_credentials.session_token"),
		GoogleToken:     secret("gcp_oauth_token.oauth_token"),
		AzureSignature:  secret("azure_user_delegation_sas.sas_token"),
	}
	if grant == (storage.Grant{}) {
		return grant, failure.Permanentf("%s answers with credentials of no known kind", u)
	}
	if millis := gjson.GetBytes(answer, "expiration_time").Int(); millis > 0 {
		grant.Expires = time.UnixMilli(millis)
	}
	return grant, nil
}

type unityColumn struct {
	Name      string `json:"name"`
	Position  int    `json:"position"`
	Nullable  bool   `json:"nullable"`
	TypeName  string `json:"type_name"`
	TypeText  string `json:"type_text"`
	Precision int    `json:"type_precision"`
	Scale     int    `json:"type_scale"`
	// TypeJSON is the whole field.
	TypeJSON  string `json:"type_json"`
	Partition *int   `json:"partition_index,omitempty"`
}

func unityColumns(table definition) (columns []unityColumn) {
	for i, field := range table.fields() {
		t := field.Get("type")
		column := unityColumn{
			Name: field.Get("name").Str, Position: i, Nullable: field.Get("nullable").Bool(),
			TypeName: strings.ToUpper(cmp.Or(t.Str, t.Get("type").Str)),
			TypeText: typeText(t, sparkTypes), TypeJSON: field.Raw,
		}
		if _, err := fmt.Sscanf(t.Str, "decimal(%d,%d)", &column.Precision, &column.Scale); err == nil {
			column.TypeName = "DECIMAL"
		} else if t.Str == "integer" {
			column.TypeName = "INT"
		}
		if at := slices.Index(table.partitionBy, column.Name); at >= 0 {
			column.Partition = &at
		}
		columns = append(columns, column)
	}
	return columns
}

func (u *unity) register(ctx context.Context, name []string, path string, table definition) error {
	_, err := u.call(ctx, http.MethodPost, "/tables", map[string]any{
		"catalog_name": name[0], "schema_name": name[1], "name": name[2], "table_type": "EXTERNAL",
		"data_source_format": "DELTA", "storage_location": locationOf(path), "columns": unityColumns(table),
	})
	return err
}

// deltaKeys spells Delta's schema as Unity's API for Delta does. No name or value can match, as its quotes are escaped.
var deltaKeys = strings.NewReplacer(`"elementType":`, `"element-type":`, `"containsNull":`, `"contains-null":`,
	`"keyType":`, `"key-type":`, `"valueType":`, `"value-type":`, `"valueContainsNull":`, `"value-contains-null":`)

// setColumns needs the newer API for Delta. To register the table anew would lose its grants.
func (u *unity) setColumns(ctx context.Context, name []string, found *entry, table definition) error {
	isSame := func(field, column gjson.Result) bool {
		return isSameColumn(field, sparkTypes, column.Get("name").Str, column.Get("type_text").Str)
	}
	if slices.EqualFunc(table.fields(), gjson.GetBytes(found.text, "columns").Array(), isSame) {
		return nil
	}
	query := url.Values{"catalog": {name[0]}, "protocol-versions": {"1.0"}}
	if _, err := u.call(ctx, http.MethodGet, "/delta/v1/config?"+query.Encode(), nil); err != nil {
		return err
	}
	type object = map[string]any
	path := fmt.Sprintf("/delta/v1/catalogs/%s/schemas/%s/tables/%s",
		url.PathEscape(name[0]), url.PathEscape(name[1]), url.PathEscape(name[2]))
	columns := json.RawMessage(deltaKeys.Replace(gjson.Get(table.schema, "@ugly").Raw))
	_, err := u.call(ctx, http.MethodPost, path, object{
		"requirements": []object{{"type": "assert-table-uuid", "uuid": gjson.GetBytes(found.text, "table_id").Str}},
		"updates":      []object{{"action": "set-columns", "columns": columns}},
	})
	return err
}
