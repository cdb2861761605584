package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

// glue makes its four calls as JSON. An update replaces a whole entry, and so keeps fields that no SDK knows yet.
type glue struct {
	url    string
	config func() (aws.Config, error)
}

func newGlue(url string, s3 *spec.S3) *glue {
	return &glue{url: url, config: sync.OnceValues(func() (aws.Config, error) {
		return storage.AWSConfig(context.Background(), *cmp.Or(s3, &spec.S3{}))
	})}
}

func (*glue) String() string { return "Glue" }

func (g *glue) call(ctx context.Context, action string, input any) ([]byte, error) {
	config, err := g.config()
	if err != nil {
		return nil, err
	}
	amazons := "https://glue." + config.Region + ".amazonaws.com"
	if strings.HasPrefix(config.Region, "cn-") {
		amazons += ".cn"
	}
	address := cmp.Or(g.url, os.Getenv("AWS_ENDPOINT_URL_GLUE"), aws.ToString(config.BaseEndpoint), amazons)
	sign := func(r *http.Request, body []byte) error {
		r.Header.Set("Content-Type", "application/x-amz-json-1.1")
		r.Header.Set("X-Amz-Target", "AWSGlue."+action)
		credentials, err := config.Credentials.Retrieve(ctx)
		if err != nil {
			return err
		}
		hash := fmt.Sprintf("%x", sha256.Sum256(body))
		return v4.NewSigner().SignHTTP(ctx, credentials, r, hash, "glue", config.Region, time.Now())
	}
	answer, err := call(ctx, http.MethodPost, strings.TrimRight(address, "/")+"/", input, sign)
	switch refused := failure.RefusalIn(err); {
	case err == nil:
		return answer, nil
	case refused.Status == http.StatusForbidden || slices.Contains(credentialCodes, refused.Code):
		return nil, fmt.Errorf("%s in %s refuses %s: %w; check the AWS credentials, and that they have glue:%[3]s",
			g, config.Region, action, err)
	default:
		return nil, fmt.Errorf("%s in %s, %s: %w", g, config.Region, action, err)
	}
}

var credentialCodes = []string{
	"AccessDeniedException", "UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException",
}

const glueMissing = "EntityNotFoundException"

func (g *glue) find(ctx context.Context, name []string) (*entry, error) {
	answer, err := g.call(ctx, "GetTable", map[string]string{"DatabaseName": name[0], "Name": name[1]})
	if failure.RefusalIn(err).Code == glueMissing {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	table := gjson.GetBytes(answer, "Table")
	found := &entry{text: []byte(table.Raw)}
	// In an entry of Spark's, Location is a placeholder.
	found.location = cmp.Or(table.Get("StorageDescriptor.SerdeInfo.Parameters.path").Str,
		table.Get("StorageDescriptor.Location").Str)
	for _, mark := range []string{`spark\.sql\.sources\.provider`, "table_type", "classification"} {
		found.kind = cmp.Or(found.kind, strings.ToLower(table.Get("Parameters."+mark).Str))
	}
	found.kind = cmp.Or(found.kind, strings.ToLower(table.Get("TableType").Str), "one of no stated format")
	return found, nil
}

func (g *glue) checkParent(ctx context.Context, name []string) error {
	_, err := g.call(ctx, "GetDatabase", map[string]string{"Name": name[0]})
	if failure.RefusalIn(err).Code == glueMissing {
		return failure.Permanentf("Glue has no database %s; create it, or check the name and s3.region", name[0])
	}
	return err
}

func (*glue) borrow(context.Context, []string, string, *entry, bool) error { return nil }

type glueColumn struct {
	Name, Type string
	Comment    string            `json:",omitempty"`
	Parameters map[string]string `json:",omitempty"`
}

// glueColumns keeps what was written about those that are known.
func glueColumns(fields []gjson.Result, known []glueColumn) (columns []glueColumn) {
	for _, field := range fields {
		column := glueColumn{Name: strings.ToLower(field.Get("name").Str)}
		at := slices.IndexFunc(known, func(c glueColumn) bool { return strings.EqualFold(c.Name, column.Name) })
		if at >= 0 {
			column = known[at]
		}
		column.Type = typeText(field.Get("type"), hiveTypes)
		columns = append(columns, column)
	}
	return columns
}

// register marks the table for both Spark and Athena. They find its partitions in its log.
func (g *glue) register(ctx context.Context, name []string, path string, table definition) error {
	type object = map[string]any
	_, err := g.call(ctx, "CreateTable", object{"DatabaseName": name[0], "TableInput": object{
		"Name": name[1], "TableType": "EXTERNAL_TABLE",
		"Parameters": object{"EXTERNAL": "TRUE", "spark.sql.sources.provider": delta, "table_type": delta},
		"StorageDescriptor": object{
			"Location": locationOf(path), "Columns": glueColumns(table.fields(), nil),
			"InputFormat":  "org.apache.hadoop.mapred.SequenceFileInputFormat",
			"OutputFormat": "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
			"SerdeInfo": object{
				"SerializationLibrary": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
				"Parameters":           object{"path": locationOf(path), "serialization.format": "1"},
			},
		},
	}})
	return err
}

// glueInputs are the parts of an entry that can be written.
var glueInputs = []string{
	"Name", "Description", "Owner", "LastAccessTime", "LastAnalyzedTime", "Retention", "PartitionKeys", "TableType",
	"Parameters", "TargetTable",
}

func (g *glue) setColumns(ctx context.Context, name []string, found *entry, table definition) error {
	var stored struct {
		VersionID         string `json:"VersionId"`
		PartitionKeys     []glueColumn
		StorageDescriptor struct{ Columns []glueColumn }
	}
	if err := json.Unmarshal(found.text, &stored); err != nil {
		return err
	}
	fields := slices.DeleteFunc(table.fields(), func(field gjson.Result) bool {
		isKey := func(key glueColumn) bool { return strings.EqualFold(key.Name, field.Get("name").Str) }
		return slices.ContainsFunc(stored.PartitionKeys, isKey)
	})
	known := stored.StorageDescriptor.Columns
	isSame := func(f gjson.Result, c glueColumn) bool { return isSameColumn(f, hiveTypes, c.Name, c.Type) }
	if slices.EqualFunc(fields, known, isSame) {
		return nil
	}
	input, descriptor := map[string]any{}, map[string]any{}
	for _, part := range glueInputs {
		if value := gjson.GetBytes(found.text, part); value.Exists() {
			input[part] = json.RawMessage(value.Raw)
		}
	}
	for part, value := range gjson.GetBytes(found.text, "StorageDescriptor").Map() {
		descriptor[part] = json.RawMessage(value.Raw)
	}
	descriptor["Columns"], input["StorageDescriptor"] = glueColumns(fields, known), descriptor
	update := map[string]any{"DatabaseName": name[0], "TableInput": input, "SkipArchive": true}
	if stored.VersionID != "" {
		update["VersionId"] = stored.VersionID
	}
	_, err := g.call(ctx, "UpdateTable", update)
	return err
}
