package cell_test

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

func read(options cell.Options, t schema.Type, text string) (*column.Vector, error) {
	options.Zone = time.UTC
	v, parser := column.New(t), cell.Parser{Options: options}
	return v, parser.Append(v, []byte(text))
}

// check wants each spelling to give the value that is its key, or an error that holds the key.
func check(t *testing.T, options cell.Options, kind schema.Type, spellings map[string][]string) {
	t.Helper()
	for want, texts := range spellings {
		for _, text := range texts {
			v, err := read(options, kind, text)
			if err != nil && (!strings.HasPrefix(want, "!") || !strings.Contains(err.Error(), want[1:])) {
				t.Errorf("%q: %v; want %s", text, err, want)
			} else if err == nil && string(render.AppendText(nil, v, 0, time.UTC)) != want {
				t.Errorf("%q is read as %s, want %s", text, render.AppendText(nil, v, 0, time.UTC), want)
			}
		}
	}
}

func TestNumbers(t *testing.T) {
	check(t, cell.Options{}, schema.DecimalOf(12, 3), map[string][]string{
		"1234.500": {
			"1234.5", " +1234.50 ", "1,234.5", "1.234,5", "1 234,5", "1\u00a0234.5", "1'234.5", "1234,5", "1.2345e3",
			"001234.5",
		},
		"-1234.500":    {"\u22121234.5", "(1,234.50)", "1234.5-"},
		"1234567.000":  {"1,234,567", "1.234.567", "12,34,567"},
		"1.234":        {"1.234"},
		"0.234":        {"0,234", ".234"},
		"!ambiguous":   {"1,234", "-123,456"},
		"!not a valid": {"1,2,3", "12,34.5", "1.2.3", "12%", "-", ".", "1 2", "1e", "--1", "(-1)", "1234567890"},
	})
	check(t, cell.Options{DecimalSeparator: ','}, schema.Of(schema.Double), map[string][]string{
		"1234.0": {"1.234", "1234"}, "1.234": {"1,234"}, "!not a valid": {"1.5", "1,234.5"},
	})
	check(t, cell.Options{}, schema.Of(schema.Int), map[string][]string{
		"12": {"12", "12.0", "1.2e1", "12,00"}, "!ambiguous": {"12.000"},
		"!not a valid": {"12.5", "0x10", "1_000", "NaN"},
	})
}

func TestTimes(t *testing.T) {
	check(t, cell.Options{}, schema.Of(schema.Timestamp), map[string][]string{
		"2024-03-29 15:04:05": {
			"2024-03-29T15:04:05Z", "2024-03-29 15:04:05", "2024-03-29t15:04:05z", "2024-03-29 16:04:05+01",
			"2024-03-29 16:04:05 +0100",
			"2024-03-29 15:04:05 UTC", "2024-03-29T16:04:05 Europe/Berlin", "2024/3/29 15:04:05", "20240329T150405Z",
			"20240329150405",
			"29.03.2024 15:04:05", "29/03/2024 15:04:05", "3/29/2024, 3:04:05\u202fPM", "Fri, 29 Mar 2024 15:04:05 GMT",
			"29/Mar/2024:10:04:05 -0500", "March 29th, 2024 at 3:04:05 p.m.", "Fri Mar 29 15:04:05 UTC 2024",
			"1711724645",
			"Fri Mar 29 2024 16:04:05 GMT+0100 (Central European Standard Time)",
			"2024-03-29T16:04:05+01:00[Europe/Berlin]",
		},
		"2024-03-29 15:04:05.12": {"2024-03-29 15:04:05,120", "1711724645.12"},
		"2024-03-03 00:30:00":    {"03/03/2024 12:30 AM"},
		"2024-03-29 00:00:00":    {"2024-03-29", "20240329", "29-Mar-2024"},
		"!ambiguous":             {"03/04/2024 10:00", "03-04-2024", "29/03/24", "45380.5"},
		"!not a valid": {
			"2024-02-30 10:00:00", "13/13/2024", "2024-03-29 25:00", "29 Foo 2024", "soon", "15:04:05",
			"2024-03-29 15:04 XYZ",
		},
	})
	check(t, cell.Options{EpochUnit: time.Millisecond}, schema.Of(schema.Timestamp), map[string][]string{
		"2024-03-29 15:04:05.12": {"1711724645120", "1.71172464512E12", "2024-03-29T15:04:05.12Z"},
		"!out of range":          {"1e30"},
	})
	check(t, cell.Options{}, schema.Of(schema.Date), map[string][]string{
		"2024-03-29":   {"2024-03-29", "2024-03-29 00:00:00", "20240329", "29.3.2024", "Mar 29, 2024"},
		"!not a valid": {"45380", "2024-13-01"},
	})
}

// FuzzTime holds the fast path to the cast's reader, and both to the standard library.
func FuzzTime(f *testing.F) {
	for _, seed := range []string{
		"2024-03-09T10:00:00.123+01:00", "0001-01-01 00:00:00", "2024-03-31T02:30:00", "29 Mar 2024 10:00 pm",
		"1709978400.5",
	} {
		f.Add(seed)
	}
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parser := cell.Parser{Options: cell.Options{Zone: berlin}}
		if fast, length := parser.LeadingISO([]byte(text), schema.Timestamp); length > 0 {
			slow, ok := datetime.ParseTimestamp([]byte(text[:length]), berlin)
			if ok && slow != fast {
				t.Errorf("the fast path gives %d, and the cast %d", fast, slow)
			}
		}
		for _, kind := range []schema.Kind{schema.Date, schema.TimestampNTZ, schema.Timestamp} {
			v, err := read(cell.Options{}, schema.Of(kind), text)
			if (v.Len == 0) != (err != nil) {
				t.Fatalf("%d rows, and the error %v", v.Len, err)
			}
			want, notISO := time.Parse(time.RFC3339Nano, text)
			if kind == schema.Timestamp && err == nil && notISO == nil && v.Ints[0] != want.UnixMicro() {
				t.Errorf("it is read as %d, want %d", v.Ints[0], want.UnixMicro())
			}
		}
	})
}

// FuzzNumber checks that no local custom changes the value of a number as programs write it.
func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"-12.5e3", "1.234", "1,234.5", "(1 234,5)", "9223372036854775807"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, notLiteral := strconv.ParseFloat(text, 64)
		v, err := read(cell.Options{}, schema.Of(schema.Double), text)
		if err == nil && notLiteral == nil && v.Floats[0] != want && !math.IsNaN(want) {
			t.Errorf("as a DOUBLE it is %v", v.Floats[0])
		}
		v, err = read(cell.Options{}, schema.Of(schema.Long), text)
		if err == nil && notLiteral == nil && math.Abs(float64(v.Ints[0])-want) > 1e-15*max(1, math.Abs(want)) {
			t.Errorf("as a BIGINT it is %v", v.Ints[0])
		}
	})
}
