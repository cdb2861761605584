//go:build integration

package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"lakehouse.example/ingest/integration/internal/rig"
)

// Two versions of a record, in each schema language. The second adds a note.
var (
	avroVersions = [2]string{
		`{"type": "record", "name": "Order", "fields": [{"name": "n", "type": "int"}]}`,
		`{"type": "record", "name": "Order", "fields": [{"name": "n", "type": "int"}, {"name": "note", "type": ` +
			`"string", "default": ""}]}`,
	}
	protobufVersions = [2]string{
		`syntax = "proto3"; message Order { int32 n = 1; }`,
		`syntax = "proto3"; message Order { int32 n = 1; string note = 2; }`,
	}
)

func TestKafkaBareFormats(t *testing.T) {
	for format, c := range map[string]struct{ schemaFile, definition, record, want string }{
		"csv":      {record: `"1"`, want: `{"n":1}`},
		"text":     {record: "1", want: `{"n":1}`},
		"avro":     {"order.avsc", avroVersions[1], "\x02\x02a", `{"n":1,"note":"a"}`},
		"protobuf": {"order.proto", protobufVersions[1], "\x08\x01\x12\x01a", `{"n":1,"note":"a"}`},
	} {
		t.Run(format, func(t *testing.T) {
			j := newTopicJob(t, 1)
			j.source["format"] = format
			if c.schemaFile != "" {
				delete(j.source, "schema")
				j.source["schema_file"] = filepath.Base(rig.WriteFile(t, filepath.Join(j.dir, c.schemaFile),
					c.definition))
			}
			j.produce(0, c.record)
			j.run()
			j.wantRows(c.want)
		})
	}
}

func TestKafkaFieldAddedInTheRegistryMidRun(t *testing.T) {
	for kind, c := range map[sr.SchemaType]struct {
		versions     [2]string
		older, newer string
	}{
		sr.TypeAvro:     {avroVersions, "\x02", "\x04\x02a"},
		sr.TypeProtobuf: {protobufVersions, "\x00\x08\x01", "\x00\x08\x02\x12\x01a"},
	} {
		t.Run(kind.String(), func(t *testing.T) {
			j, registry := newTopicJob(t, 1), srfake.New()
			defer registry.Close()
			delete(j.source, "schema")
			j.source["format"], j.source["schema_registry"] = kind.String(), fmt.Sprintf("{url: %q}", registry.URL())
			j.rest = "query: SELECT n, _rescued FROM source"
			const plain = `{"n":1,"_rescued":null}`
			registry.SeedSchema(j.topic+"-value", 1, 1, sr.Schema{Type: kind, Schema: c.versions[0]})
			j.produce(0, "\x00\x00\x00\x00\x01"+c.older)
			running := j.start()
			j.awaitRows(running, plain)

			registry.SeedSchema(j.topic+"-value", 2, 2, sr.Schema{Type: kind, Schema: c.versions[1]})
			j.produce(0, "\x00\x00\x00\x00\x02"+c.newer, "\x00\x00\x00\x00\x01"+c.older)
			j.awaitRows(running, plain, plain, `{"n":2,"_rescued":"{\"note\":\"a\"}"}`)

			drafted := rig.MustRun(t,
				rig.Ingest(t, "init", j.topic, "--brokers", j.Address, "--schema-registry", registry.URL()))
			if !strings.Contains(drafted, "format: "+strings.ToLower(kind.String())) ||
				!strings.Contains(drafted, "expression: _kafka_timestamp") {
				t.Errorf("init drafts:\n%s", drafted)
			}
			rig.MustRun(t, rig.Ingest(t, "run", rig.WriteFile(t, filepath.Join(j.dir, "drafted.yaml"), drafted),
				"--available-now"))
			if result := rig.Run(t, rig.Ingest(t, "init", j.topic, "--brokers", j.Address)); result.Exit != 2 ||
				!strings.Contains(result.Stderr, "--schema-registry") {
				t.Errorf("without the registry, init gives %+v", result)
			}
		})
	}
}

func TestKafkaWrongTopicIsNamed(t *testing.T) {
	j := newTopicJob(t, 1)
	j.source["topics"] = j.topic + "s"
	j.fails(2, "job.yaml:", "does not exist", fmt.Sprintf("did you mean %q", j.topic))
}
