package sql

import (
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/value/schema"
)

var schemas = map[string]string{
	"id long, amount numeric(12, 2), n DEC":                       "id BIGINT, amount DECIMAL(12,2), n DECIMAL(10,0)",
	"STRUCT<a: varchar(10), `b c`: array<array<int>>>":            "a STRING, `b c` ARRAY<ARRAY<INT>>",
	"m MAP<STRING, STRUCT<x INT>> COMMENT 'a map', e STRUCT<>":    "m MAP<STRING, STRUCT<x: INT>>, e STRUCT<>",
	"from TIMESTAMP WITHOUT TIME ZONE,\n  select TIMESTAMP_LTZ\n": "from TIMESTAMP_NTZ, select TIMESTAMP",
}

func TestSchemas(t *testing.T) {
	for ddl, want := range schemas {
		if fields, err := ParseSchema(ddl); err != nil || schema.DDL(fields) != want {
			t.Errorf("%s is %s, %v; want %s", ddl, schema.DDL(fields), err, want)
		}
	}
	if fields, err := ParseSchema("a INT NOT NULL, b INT"); err != nil || !fields[0].NotNull || fields[1].NotNull {
		t.Errorf("NOT NULL gives %v, %v", fields, err)
	}
}

func TestBadSchemas(t *testing.T) {
	for ddl, want := range map[string]string{
		"":                "expected a name",
		"a INT, A STRING": "used twice",
		"a INT b STRING":  `found "b"`,
		"a, b":            "expected a type",
		"a DATETIME":      "use TIMESTAMP",
		"a ARRAY<INT":     "expected >",
		"a DECIMAL(2,3)":  "at most the precision",
	} {
		if _, err := ParseSchema(ddl); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", ddl, err, want)
		}
	}
}

func TestIntervals(t *testing.T) {
	for text, want := range map[string]Interval{
		"5 minutes":               {Micros: 300e6},
		"interval 1 week 2 HOURS": {Days: 7, Micros: 7200e6},
		"1 year -1 month":         {Months: 11},
		"0.25 seconds":            {Micros: 250e3},
	} {
		if got, err := ParseInterval(text); err != nil || got != want {
			t.Errorf("%s is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "minutes", "5 fortnights", "1.5 hours", "9999999999999 hours",
		"1e3 seconds"} {
		if got, err := ParseInterval(text); err == nil {
			t.Errorf("%q is taken as %v", text, got)
		}
	}
}

// FuzzSchema checks that a schema reads back the same once it has been printed.
func FuzzSchema(f *testing.F) {
	for ddl := range schemas {
		f.Add(ddl)
	}
	f.Add("a INTERVAL DAY TO HOUR")
	f.Fuzz(func(t *testing.T, ddl string) {
		fields, err := ParseSchema(ddl)
		checkPosition(t, ddl, err)
		if err != nil || len(fields) == 0 {
			return
		}
		printed := schema.DDL(fields)
		if again, err := ParseSchema(printed); err != nil || schema.DDL(again) != printed {
			t.Errorf("%q prints as %q, which reads as %q, %v", ddl, printed, schema.DDL(again), err)
		}
	})
}
