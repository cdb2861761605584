package protobuf_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"lakehouse.example/ingest/internal/format/protobuf"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

const proto3 = `syntax = "proto3"; `

// A reading is of the message M, into its own columns if ddl is empty. It has a reader's schema if wanted is not.
type reading struct{ written, wanted, ddl, message, want string }

var readings = map[string]reading{
	"a map that is spelled out": {
		written: proto3 + `message M { repeated Pair m = 1;
			message Pair { option map_entry = true; string key = 1; int32 value = 2; } }`,
		message: "\x0a\x05\x0a\x01a\x10\x07", want: `{"m":{"a":7}}`,
	},
	"built-in imports, and options from missing ones": {
		written: proto3 + `import "google/type/date.proto"; import "google/type/money.proto";
			import "confluent/meta.proto"; import "confluent/type/decimal.proto"; import "buf/validate/validate.proto";
			message M { google.type.Date day = 1 [(buf.validate.field).required = true];
				confluent.type.Decimal price = 2 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}];
				google.type.Money fee = 3; }`,
		ddl:     "day DATE, price DECIMAL(5,2), fee STRUCT<units: BIGINT>",
		message: "\x0a\x07\x08\xe8\x0f\x10\x03\x18\x09" + "\x12\x05\x0a\x01\xff\x18\x02" + "\x1a\x02\x10\x05",
		want:    `{"day":"2024-03-09","price":-0.01,"fee":{"currency_code":"","units":"5","nanos":0}}`,
	},
	"an Any of an unknown type, and a time out of range": {
		written: proto3 + `import "google/protobuf/any.proto"; import "google/protobuf/timestamp.proto";
			message M { google.protobuf.Any a = 1; google.protobuf.Timestamp t = 2; google.protobuf.Timestamp u = 3; }`,
		message: "\x0a\x09\x0a\x03x/Y\x12\x02\x08\x01" + "\x12\x06\x10\xff\xff\xff\xff\x07" + "\x1a\x02\x08\x01",
		want: `{"a":{"type_url":"x/Y","value":"CAE="},"t":{"seconds":"0","nanos":2147483647},` +
			`"u":"1970-01-01T00:00:01Z"}`,
	},
	"a field that was renamed, and one that became text": {
		written: proto3 + `message M { int32 amount = 1; bytes note = 2; int32 gone = 3; }`,
		wanted:  proto3 + `message M { int64 total = 1; string note = 2; string other = 3; }`,
		message: "\x08\x05\x12\x01a\x18\x01", want: `{"total":5,"note":"a","gone":1}`,
	},
	"proto2 with a required field missing, a group and an extension": {
		written: `syntax = "proto2"; message M { required int32 a = 1; optional group G = 2 { optional bool b = 3; }
			extensions 4 to 9; } extend M { repeated float e = 4 [packed = true]; }`,
		message: "\x13\x18\x01\x14" + "\x22\x04\x00\x00\x00\x3f", want: `{"G":{"b":true},"[e]":[0.5]}`,
	},
	"editions": {
		written: `edition = "2023"; message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; }`,
		want:    `{"b":0}`,
	},
	"maps and a message inside itself": {
		written: proto3 + `enum E { A = 0; } message M { map<int32, E> m = 1; M next = 2; }`,
		message: "\x0a\x02\x08\x0a\x0a\x04\x08\x09\x10\x07\x12\x00", want: `{"m":{"9":7,"10":"A"},"next":{"m":{}}}`,
	},
}

func (r reading) reader(t *testing.T) (*protobuf.Reader, error) {
	named := func(text string) (*protobuf.File, protobuf.Message, error) {
		file, err := protobuf.Compile(t.Context(), text, nil)
		if err != nil {
			return nil, protobuf.Message{}, err
		}
		message, err := file.Named("M")
		return file, message, err
	}
	_, written, err := named(r.written)
	if err != nil {
		return nil, err
	}
	target := protobuf.Target{Columns: written.Fields()}
	if r.wanted != "" {
		file, wanted, err := named(r.wanted)
		if err != nil {
			return nil, err
		}
		target = protobuf.Target{File: file, Columns: wanted.Fields()}
	}
	if r.ddl != "" {
		target.Columns, err = sql.ParseSchema(r.ddl)
	}
	return protobuf.NewReader(written, target), err
}

func TestMessagesAsJSON(t *testing.T) {
	for name, c := range readings {
		t.Run(name, func(t *testing.T) {
			reader, err := c.reader(t)
			if err != nil {
				t.Fatal(err)
			}
			got, err := reader.AppendJSON(nil, []byte(c.message))
			if err != nil || string(got) != c.want {
				t.Errorf("got %s and the error %v, want %s", got, err, c.want)
			}
		})
	}
}

func TestASpelledOutMapIsAMapColumn(t *testing.T) {
	reader, err := readings["a map that is spelled out"].reader(t)
	if err != nil || schema.DDL(reader.Fields()) != "m MAP<STRING, INT>" {
		t.Errorf("the reader is %v, and the error %v", reader, err)
	}
}

func TestAFieldOfAnotherTypeIsNotReadAsZero(t *testing.T) {
	reader, err := reading{written: proto3 + `message M { int32 a = 1; int32 b = 2; }`}.reader(t)
	if err == nil {
		_, err = reader.AppendJSON(nil, []byte("\x08\x01\x12\x01a"))
	}
	if err == nil || !strings.Contains(err.Error(), "M.b is not of the schema's type") {
		t.Errorf("the error is %v", err)
	}
}

func TestATypeFromAMissingImportNamesIt(t *testing.T) {
	_, err := reading{written: proto3 + `import "money.proto"; message M { Money m = 1; }`}.reader(t)
	if err == nil || !strings.Contains(err.Error(), "not found: money.proto") {
		t.Errorf("the error is %v", err)
	}
}

func TestAProtoFileAsEditorsSaveIt(t *testing.T) {
	const clean = proto3 + "// A note.\nmessage M { int32 n = 1; }\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for text, want := range map[string]string{
		strings.ReplaceAll(clean, "\n", "\r"): "n INT", wide: "n INT", "": "defines no message",
	} {
		path := filepath.Join(t.TempDir(), "m.proto")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		file, err := protobuf.Load(t.Context(), path)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		message, err := file.Named("")
		got := fmt.Sprint(err)
		if err == nil {
			got = schema.DDL(message.Fields())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

// FuzzMessages checks that any two schemas turn any message into JSON, or refuse it.
func FuzzMessages(f *testing.F) {
	for _, c := range readings {
		f.Add(c.written, c.wanted, []byte(c.message))
	}
	f.Fuzz(func(t *testing.T, written, wanted string, message []byte) {
		reader, err := reading{written: written, wanted: wanted}.reader(t)
		if err != nil {
			return
		}
		got, err := reader.AppendJSON(nil, message)
		if err == nil && !json.Valid(got) {
			t.Errorf("%s is not JSON", got)
		}
	})
}
