package kafka_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTheLastRecordWithAValueNamesTheFieldsThatTheSchemaLacks(t *testing.T) {
	const avro = `{"type":"record","name":"r","fields":[{"name":"n","type":"int"},{"name":"total","type":"int"}]}`
	for format, c := range map[string]struct{ file, definition, value string }{
		"json":     {"", "", `{"n":1,"total":2}`},
		"avro":     {"r.avsc", avro, "\x02\x04"},
		"protobuf": {"r.proto", `syntax = "proto3"; message R { int32 n = 1; int32 total = 2; }`, "\x08\x01\x10\x02"},
	} {
		job := newCluster(t, 1)
		job.Settings.Format = format
		if c.file != "" {
			job.Settings.SchemaFile = filepath.Join(t.TempDir(), c.file)
			job.must(os.WriteFile(job.Settings.SchemaFile, []byte(c.definition), 0o644))
		}
		job.send(&kgo.Record{Value: []byte(c.value)}, &kgo.Record{})
		if got := job.Want(number(1)).Undeclared; !slices.Equal(got, []string{"total"}) {
			t.Errorf("%s: %q", format, got)
		}
	}
}
