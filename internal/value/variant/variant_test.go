package variant_test

import (
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

func parse(json string) (*column.Vector, error) {
	v := column.New(schema.Of(schema.Variant))
	return v, variant.AppendJSON(v, []byte(json))
}

var examples = map[string]string{
	` {"b": [1, -129, 70000, 5000000000, null], "a": {"b": true, "": false}} `: `{"a":{"":false,"b":true},` +
		`"b":[1,-129,70000,5000000000,null]}`,
	`[1.50, -0.0, 9223372036854775808, 0.12345678901234567890, 1e2, 100.0]`: `[1.5,0,9223372036854775808,` +
		`0.1234567890123456789,100.0,100]`,
	`123456789012345678901234567890123456789`: `1.2345678901234568E38`,
	`"\ud83d\ude00 \"\u0000"`:                 `"😀 \"\u0000"`,
	`"` + strings.Repeat("long", 70) + `"`:    `"` + strings.Repeat("long", 70) + `"`,
	`[` + strings.Repeat("[],", 2000) + `{}]`: `[` + strings.Repeat("[],", 2000) + `{}]`,
}

func TestJSONComesBackAsSparkPrintsIt(t *testing.T) {
	for json, want := range examples {
		v, err := parse(json)
		if err != nil {
			t.Fatal(json, err)
		}
		if got := string(render.AppendJSON(nil, v, 0)); got != want {
			t.Errorf("%s is %s", json, got)
		}
	}
}

func TestBadJSONAddsNothing(t *testing.T) {
	for json, mention := range map[string]string{
		``: "not JSON", `{"a": 1} 2`: "not JSON", `{'a': 1}`: "not JSON", `NaN`: "not JSON", "\"\xff\"": "UTF-8",
		`{"a": 1, "\u0061": 2}`: `duplicate object field "a"`, strings.Repeat("[", 1_000_000): "1000 deep",
	} {
		if v, err := parse(json); err == nil || !strings.Contains(err.Error(), mention) || len(v.Bytes) > 0 {
			t.Errorf("%.20s gives %v", json, err)
		}
	}
}

func TestDamagedValuesAreRefused(t *testing.T) {
	const oneName = "\x01\x01\x00\x01a"
	for name, c := range map[string]struct{ metadata, value string }{
		"no value":          {oneName, ""},
		"another version":   {"\x02\x00\x00", "\x00"},
		"an unknown type":   {oneName, "\x54"},
		"a short integer":   {oneName, "\x18\x01"},
		"a missing name":    {oneName, "\x02\x01\x01\x00\x01\x00"},
		"a repeated name":   {oneName, "\x02\x02\x00\x00\x00\x01\x02\x00\x00"},
		"bad text":          {oneName, "\x05\xff"},
		"too many places":   {oneName, "\x20\x27\x01\x00\x00\x00"},
		"overlapping parts": {oneName, strings.Repeat("\x03\x02\x00\x00\x01", 60) + "\x00"},
	} {
		if _, err := variant.Join(nil, []byte(c.metadata), []byte(c.value)); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func FuzzWhatIsAcceptedCanBeCopied(f *testing.F) {
	for json := range examples {
		v, _ := parse(json)
		metadata, value := variant.Split(v.BytesAt(0))
		f.Add(metadata, value)
	}
	f.Fuzz(func(t *testing.T, metadata, value []byte) {
		stored, err := variant.Join(nil, metadata, value)
		if err != nil {
			return
		}
		v := column.New(schema.Of(schema.Variant))
		b := variant.NewBuilder()
		v.AppendBytes(stored)
		b.Copy(variant.Of(stored))
		if err := b.Put(v); err != nil || string(render.AppendJSON(nil, v, 0)) != string(render.AppendJSON(nil, v, 1)) {
			t.Errorf("the copy differs: %v", err)
		}
	})
}

func FuzzParsedJSONIsSound(f *testing.F) {
	for json := range examples {
		f.Add(json)
	}
	f.Fuzz(func(t *testing.T, json string) {
		if v, err := parse(json); err == nil {
			if _, err := variant.Check(variant.Split(v.BytesAt(0))); err != nil {
				t.Error(err)
			}
		}
	})
}
