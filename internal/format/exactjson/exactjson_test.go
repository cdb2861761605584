package exactjson_test

import (
	"testing"

	"lakehouse.example/ingest/internal/format/exactjson"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

const everyType = `b BOOLEAN, n BIGINT, d DECIMAL(38,10), f ARRAY<FLOAT>, x MAP<DOUBLE, STRING>, raw BINARY,
	days MAP<DATE, TIMESTAMP>, local TIMESTAMP_NTZ, span INTERVAL DAY TO SECOND, age INTERVAL YEAR TO MONTH,
	odd MAP<ARRAY<INT>, STRUCT<a: INT>>`

const everyValue = `{"b":true,"n":-9223372036854775808,"d":9999999999999999999999999999.0000000001,` +
	`"f":[0.1,"NaN","-Infinity",null],"x":{"1.0E300":"a\"\u0000"},"raw":"AP8=",` +
	`"days":{"+10000-01-01":"1969-12-31T23:59:59.999999Z","-0001-01-01":null},"local":"0001-01-01T00:00:00.000001",` +
	`"span":"INTERVAL '-1 02:00:00.5' DAY TO SECOND","age":"INTERVAL '1-2' YEAR TO MONTH","odd":{"[1,2]":{"a":1}}}`

func reread(t *testing.T, text string) (string, error) {
	t.Helper()
	fields, err := sql.ParseSchema(everyType)
	if err != nil {
		t.Fatal(err)
	}
	v := column.New(schema.StructOf(fields...))
	if err := exactjson.Append(v, text); err != nil {
		return "", err
	}
	return string(render.AppendJSON(nil, v, 0)), nil
}

func TestEveryTypeIsReadBack(t *testing.T) {
	if got, err := reread(t, everyValue); got != everyValue {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAValueOfAnotherTypeIsRefused(t *testing.T) {
	for _, text := range []string{`{`, `[]`, `{"n": 1.5}`, `{"f": {}}`, `{"raw": "?"}`, `{"b": 2}`, `{"local": []}`} {
		if got, err := reread(t, text); err == nil {
			t.Errorf("%s is read as %s", text, got)
		}
	}
}

func FuzzWhatIsReadIsReadAgain(f *testing.F) {
	f.Add(everyValue)
	f.Fuzz(func(t *testing.T, text string) {
		once, err := reread(t, text)
		if err != nil {
			return
		}
		if twice, err := reread(t, once); twice != once {
			t.Errorf("%s is read as %s, %v", once, twice, err)
		}
	})
}
