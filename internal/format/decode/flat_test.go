package decode

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// flatCases each have a message with a plain value in every field.
var flatCases = []struct{ format, schema, message string }{
	{
		Avro, `{"type": "record", "name": "r", "fields": [{"name": "id", "type": "int"},
		{"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
		{"name": "day", "type": {"type": "int", "logicalType": "date"}}, {"name": "s", "type": ["null", "string"]},
		{"name": "d", "type": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}},
		{"name": "f", "type": "double"}, {"name": "b", "type": "boolean"},
		{"name": "e", "type": {"type": "enum", "name": "e", "symbols": ["A", "B"]}}]}`,
		"\x0e\x80\xa0\xab\xfe\xf9\x62\xd0\x0f\x02\x06aé\x04\xfb\x2e\x00\x00\x00\x00\x00\x00\xf8\x3f\x01\x02",
	},
	{
		Protobuf, `syntax = "proto3"; import "google/protobuf/timestamp.proto"; message M { enum E { A = 0; B = 1; }
		int32 id = 1; google.protobuf.Timestamp at = 2; optional sint64 n = 3; string s = 4; uint32 u = 5; double f = 6;
		bool b = 7; E e = 8; int64 big = 9; }`,
		"\x08\x07\x12\x09\x08\xa5\xfa\xcd\xac\x06\x10\xe8\x07\x18\x03\x22\x03aé\x28\x05" +
			"\x31\x00\x00\x00\x00\x00\x00\xf8\x3f\x38\x01\x40\x01\x48\x81\x01",
	},
}

// flatTrial decodes some of a case's columns, with and without shortcuts.
type flatTrial struct {
	batch *Batch
	plain []byte
}

func newFlatTrial(t testing.TB, which, step int) flatTrial {
	c := flatCases[which]
	path := filepath.Join(t.TempDir(), map[string]string{Avro: "r.avsc", Protobuf: "m.proto"}[c.format])
	if err := os.WriteFile(path, []byte(c.schema), 0o600); err != nil {
		t.Fatal(err)
	}
	env := source.Env{Zone: time.UTC, Log: slog.New(slog.DiscardHandler)}
	format, err := NewFormat(spec.Source{Type: "kafka", Format: c.format, SchemaFile: path}, env)
	if err != nil {
		t.Fatal(err)
	}
	declared, _, err := format.Columns(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var wanted []schema.Field
	for some := range slices.Chunk(declared, step) {
		wanted = append(wanted, some[0])
	}
	return flatTrial{format.NewBatch(wanted, false), []byte(c.message)}
}

// check reports whether a message takes the shortcut. Then it must give the same row as it does by way of JSON.
func (trial flatTrial) check(t *testing.T, message []byte) (isFlat bool) {
	d := trial.batch.NewDecoder()
	d.learnShortcut(t.Context(), 0, trial.plain)
	if !d.appendFlat(0, message) {
		return false
	}
	got := render.AppendJSONRow(nil, trial.batch.data, d.data, 0)
	block, err := trial.batch.NewDecoder().Decode(t.Context(), [][]byte{message})
	if err != nil || len(block.Malformed) > 0 {
		t.Fatalf("%q gives %s, but is malformed: %v %v", message, got, err, block.Malformed)
	}
	if want := render.AppendJSONRow(nil, trial.batch.data, block.Columns, 0); string(got) != string(want) {
		t.Fatalf("%q gives %s, and by way of JSON %s", message, got, want)
	}
	return true
}

func TestTheShortcutGivesWhatTheWayThroughJSONDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for which, c := range flatCases {
		for _, step := range []int{1, 2, 100} {
			t.Run(fmt.Sprint(c.format, step), func(t *testing.T) {
				trial, flat := newFlatTrial(t, which, step), 0
				for range 5000 {
					message := slices.Clone(trial.plain)
					at := random.IntN(len(message))
					message = slices.Replace(message, at, at+random.IntN(2), byte(random.Uint32()>>random.IntN(32)))
					if trial.check(t, message) {
						flat++
					}
				}
				if !trial.check(t, trial.plain) || flat < 500 {
					t.Errorf("only %d messages took the shortcut", flat)
				}
			})
		}
	}
}

func FuzzShortcut(f *testing.F) {
	var trials []flatTrial
	for which, c := range flatCases {
		trials = append(trials, newFlatTrial(f, which, 1), newFlatTrial(f, which, 3))
		f.Add([]byte(c.message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, trial := range trials {
			trial.check(t, append([]byte{}, message...))
		}
	})
}
