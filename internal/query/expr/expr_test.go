package expr_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/testkit/hugetest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/poison"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// sampleColumns have a usual value, an extreme one, an empty one, and then a null.
var sampleColumns = [][4]string{
	{"i INT", "2", "-2147483648", "0"},
	{"n BIGINT", "1710064800", "9223372036854775807", "0"},
	{"x DOUBLE", "1.5", "'NaN'", "0"},
	{"d DECIMAL(12,2)", "19.99", "-9999999999.99", "0"},
	{"s STRING", "'a,b c'", "'😀é'", "''"},
	{"b BOOLEAN", "true", "true", "false"},
	{"raw BINARY", "'ab'", "X'FF00'", "''"},
	{"day DATE", "'2024-02-29'", "'5881580-07-11'", "'1970-01-01'"},
	{"ts TIMESTAMP", "'2024-03-10 10:00:00'", "'-290308-12-22'", "0"},
	{"span INTERVAL DAY TO SECOND", "90", "-9223372036854", "0"},
	{"ints ARRAY<INT>", "array(3, 1)", "array(NULL, 2147483647)", "array()"},
	{"texts ARRAY<STRING>", "array('a')", "array(NULL)", "array()"},
	{"dict MAP<STRING,INT>", "map('a', 1)", "map('', NULL)", "map()"},
	{"pair STRUCT<n: INT, s: STRING>", "(1, 'a')", "(NULL, NULL)", "(0, '')"},
}

type sample struct {
	fields []schema.Field
	expr.Input
}

// newSample has a row for each entry of rows, which picks among the four values of each column.
func newSample(rows ...int) *sample {
	s := &sample{Input: expr.Input{Rows: len(rows)}}
	for _, c := range sampleColumns {
		field := must(sql.ParseSchema(c[0]))[0]
		values := column.New(field.Type)
		for _, row := range rows {
			written := must(sql.ParseExpr(append(c[1:], "NULL")[row]))
			values.AppendRow(must(s.binder().Bind(&sql.Cast{Expr: written, Type: field.Type})).Value, 0)
		}
		s.fields = append(s.fields, field)
		s.Columns = append(s.Columns, values)
	}
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var catalog = functions.Catalog()

var berlin = must(time.LoadLocation("Europe/Berlin"))

func (s *sample) binder() *expr.Binder {
	return &expr.Binder{Functions: catalog, Zone: berlin, Scope: expr.FieldScope(s.fields)}
}

func (s *sample) bind(text string) (*expr.Node, error) {
	parsed, err := sql.ParseExpr(text)
	if err != nil {
		return nil, err
	}
	return s.binder().Bind(parsed)
}

// results prints each row's value, or the class of its error.
func (s *sample) results(n *expr.Node) []string {
	vectors, errs := expr.Compile(n).Eval(s.Input)
	texts := make([]string, vectors[0].Len)
	for row := range texts {
		texts[row] = string(render.AppendText(nil, vectors[0], row, time.UTC))
	}
	for _, failed := range errs {
		texts[failed.Row] = strings.SplitAfter(failed.Err.Error(), "]")[0]
	}
	return texts
}

var evaluations = map[string]string{
	"i * 2":                             "4; [ARITHMETIC_OVERFLOW]; 0; null",
	"d / i":                             "9.9950000000000; 4.6566128730727; [DIVIDE_BY_ZERO]; null",
	"if(i = 0, -1, 10 div i)":           "5; 0; -1; null",
	"i != 0 AND 10 div i > 1":           "true; false; false; null",
	"coalesce(i, raise_error('x'))":     "2; -2147483648; 0; [USER_RAISED_EXCEPTION]",
	"try_cast(n AS INT)":                "1710064800; null; 0; null",
	"ints[1]":                           "1; 2147483647; [INVALID_ARRAY_INDEX]; null",
	"transform(ints, v -> v + 1)":       "[4, 2]; [ARITHMETIC_OVERFLOW]; []; null",
	"array_sort(ints, (p, q) -> p - q)": "[1, 3]; [COMPARATOR_RETURNS_NULL]; []; null",
	"from_csv(s, 'a INT, b STRING')":    "{null, b c}; {null, null}; {null, null}; null",
	"unix_timestamp(TIMESTAMP '1969-12-31 23:59:59.25Z')": "0; 0; 0; 0",
	"pow(10, 33) = 1e33 AND pow(10, -23) = 1e-23":         "true; true; true; true",
	"pow(2.675D, 12) = 134241.07962613236D":               "true; true; true; true",
	"pow(-2, -3) = -0.125":                                "true; true; true; true",

	"10 div i > 1 AND false":               "false; false; false; false",
	"10 div i > 1 OR true":                 "true; true; true; true",
	"try_divide(10 div i, i)":              "2.5; -0.0; null; null",
	"-1e25BD < i":                          "true; true; true; true",
	"i >= 1e25BD":                          "false; false; false; false",
	"i = 1e25BD":                           "false; false; false; null",
	"atan2(-4.9E-324D, -2.5D) = -pi()":     "true; true; true; true",
	"CAST(4.999999999999999999 AS INT)":    "5; 5; 5; 5",
	"CAST(4.999999999999999999 AS BIGINT)": "4; 4; 4; 4",
	"hour(concat(i, ':30'))":               "2; [CAST_INVALID_INPUT]; 0; null",
	"from_csv('x\\n', 'a INT, _corrupt_record STRING')._corrupt_record":                  "x; x; x; x",
	`from_json('[1]', '{"type": "array", "elementType": "long", "containsNull": true}')`: "[1]; [1]; [1]; [1]",
	"unix_seconds(TIMESTAMP '1969-12-31 23:59:59.25Z')":                                  "-1; -1; -1; -1",
}

func TestErrorsStayWithTheirRows(t *testing.T) {
	s := newSample(0, 1, 2, 3)
	for text, want := range evaluations {
		if got := strings.Join(s.results(must(s.bind(text))), "; "); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestAFailedRowIsNullInEveryResult(t *testing.T) {
	s := newSample(0, 1, 2, 0)
	s.Selection = []int32{2, 3}
	results, errs := expr.Compile(must(s.bind("i")), must(s.bind("10 div i"))).Eval(s.Input)
	firstFailed := len(errs) == 1 && errs[0].Row == 2 && results[0].IsNull(0)
	if !firstFailed || results[0].Ints[1] != 2 || results[1].Ints[1] != 5 {
		t.Errorf("got %v and %v, with the errors %v", results[0], results[1], errs)
	}
}

func TestErrorsPointAtTheMistake(t *testing.T) {
	s := newSample()
	for marked, want := range map[string]string{
		"1 + »textz":                                   "texts",
		"»array_repeat(s, d)":                          "times must be INT",
		"from_json(s, »'{\"a\": 1}')":                  "schema_of_json",
		"»uper(s)":                                     "upper",
		"1 + »sentences(s)":                            "sentences is not supported: use split",
		"»substring(s)":                                "substring(text STRING|BINARY, start INT",
		"»s.name":                                      "get_json_object",
		"»CAST(day AS INT)":                            "use unix_date",
		"coalesce(i, »ts)":                             "no common type",
		"date_format(ts, »'YYYY')":                     "use y",
		"from_utc_timestamp(ts, »'Oz')":                "unknown time zone",
		"s RLIKE »'(?U)a'":                             "not supported",
		"from_json(s, »'a INTT')":                      "in the schema of from_json",
		"from_csv(s, 'a INT', »map('header', 'true'))": `"header" is not supported`,
		"array_union(ints, »texts)":                    "CAST one of them",
		"»DATE '2023-02-29'":                           "not a valid DATE",
		"size(»stack(1, i))":                           "makes rows",
	} {
		_, err := s.bind(strings.Replace(marked, "»", "", 1))
		got, ok := errors.AsType[*sql.Error](err)
		if !ok || int(got.Pos) != strings.Index(marked, "»") || !strings.Contains(got.Message, want) {
			t.Errorf("%s: got %#v, want %q at %d", marked, err, want, strings.Index(marked, "»"))
		}
	}
}

func TestWhatDoublesAtEachLevelIsLimited(t *testing.T) {
	for _, form := range [][3]string{{"nullif(", "i", ", 1)"}, {"transform(", "ints", ", v -> (v, v))"}} {
		_, err := newSample().bind(strings.Repeat(form[0], 60) + form[1] + strings.Repeat(form[2], 60))
		if err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%q: %.200v", form, err)
		}
	}
}

// TestEveryFunctionMeetsEveryType wants an error or a result in UTF-8 for each row, and so no panic.
func TestEveryFunctionMeetsEveryType(t *testing.T) {
	s := newSample(0, 1, 2, 3)
	var operands []*expr.Node
	for _, text := range append(schema.Names(s.fields), "NULL", "1", "'a'", "array()", "string(raw)") {
		operands = append(operands, must(s.bind(text)))
	}
	var try func(name string, args ...*expr.Node)
	try = func(name string, args ...*expr.Node) {
		defer func() {
			if cause := recover(); cause != nil {
				t.Errorf("%s%v: %v", name, args, cause)
			}
		}()
		n, err := s.binder().Apply(0, name, args...)
		if err == nil {
			results, _ := expr.Compile(n).Eval(s.Input)
			if results[0].Len != s.Rows || !holdsOnlyUTF8(results[0]) {
				t.Errorf("%s gives %q for %d rows", n, s.results(n), s.Rows)
			}
		}
		for _, operand := range operands {
			if len(args) < min(3, catalog.Parameters(name)) && catalog.Accepts(name, len(args), operand.Type) {
				try(name, append(slices.Clip(args), operand)...)
			}
		}
	}
	for _, name := range catalog.Names() {
		try(name)
	}
}

func TestAResultPastWhatAColumnHoldsFailsItsRows(t *testing.T) {
	huge := &expr.Function{
		Signature: "huge(i INT) STRING",
		Build: func(*expr.Node) expr.Kernel {
			return func(s *expr.Step) {
				s.Reset().Bytes = hugetest.Bytes(t, math.MaxInt32+1)
				s.Out.CloseBytes()
			}
		},
	}
	if poison.Enabled {
		t.Skip("poisoning would touch every page")
	}
	s := newSample(0)
	binder := expr.Binder{Functions: expr.NewCatalog([]*expr.Function{huge}, nil, nil)}
	results, errs := expr.Compile(must(binder.Apply(0, "huge", must(s.bind("i"))))).Eval(s.Input)
	if len(errs) != 1 || !strings.Contains(errs[0].Err.Error(), "limit") || !results[0].IsNull(0) {
		t.Errorf("got the errors %v", errs)
	}
}

func TestAResultKeptPastTheNextCallShowsInAPoisonedBuild(t *testing.T) {
	s := newSample(0)
	program := expr.Compile(must(s.bind("upper(s)")))
	results, _ := program.Eval(s.Input)
	lent := results[0].BytesAt(0)
	program.Eval(newSample(3).Input)
	if intact := string(lent) == "A,B C"; intact == poison.Enabled {
		t.Errorf("the stale result reads %q", lent)
	}
}

func TestCommonExpressionsDoNotAllocate(t *testing.T) {
	s := newSample(slices.Repeat([]int{0, 0, 3}, 100)...)
	for _, text := range []string{
		"i + 1", "n * 2 - i", "x / 3", "d * i + 0.5", "round(d / 3, 2)", "round(x, 1)", "n % 7", "CAST(d AS DOUBLE)",
		"CAST(x AS DECIMAL(10,2))",
		"i > 1 AND (s = 'a' OR NOT b)", "s IN ('a', 'b')", "i BETWEEN 1 AND 5", "s IS NULL", "s LIKE 'a%c'",
		"coalesce(s, 'none')",
		"CASE WHEN d > 10 THEN 'high' WHEN d > 5 THEN s END", "upper(s)", "lower(trim(s))", "substring(s, 2, 2)",
		"concat(s, '-', i)",
		"concat_ws('/', s, s)", "split(s, ',')[0]", "length(s)", "replace(s, 'a', 'b')",
		"CAST(CAST(n AS STRING) AS BIGINT)", "try_cast(s AS DECIMAL(5,2))",
		"to_date(ts)", "hour(ts)", "date_trunc('hour', ts)", "date_format(ts, 'yyyy-MM-dd HH')",
		"CAST(CAST(ts AS STRING) AS TIMESTAMP)",
		"to_timestamp(string(day), 'yyyy-MM-dd')", "timestamp_millis(n)", "unix_timestamp(ts)", "ts + INTERVAL 1 DAY",
		"from_utc_timestamp(ts, 'Asia/Tokyo')",
		"pair.n", "dict['a']", "size(ints)", "transform(ints, v -> v + i)", "struct(i, s)", "to_json(pair)",
		"xxhash64(s, n)", "sha2(s, 256)", "base64(raw)",
		"from_json(to_json(pair), 'n INT, s STRING')", "from_csv(s, 'a STRING, b STRING')",
	} {
		program := expr.Compile(must(s.bind(text)))
		if _, errs := program.Eval(s.Input); len(errs) > 0 {
			t.Errorf("%s: %v", text, errs[0].Err)
		}
		count := testing.AllocsPerRun(5, func() { program.Eval(s.Input) })
		if count > 0 {
			t.Errorf("%s allocates %v times for %d rows", text, count, s.Rows)
		}
	}
}

// FuzzExpression checks that what binds can be evaluated, and that a row's result depends on no other row.
func FuzzExpression(f *testing.F) {
	for text := range evaluations {
		f.Add(text)
	}
	for _, name := range catalog.Names() {
		args := []string{"s", "i", "ts", "1", "2", "3", "4"}[:catalog.Parameters(name)]
		f.Add(fmt.Sprintf("%s(%s)", name, strings.Join(args, ", ")))
	}
	forwards := newSample(0, 1, 2, 3)
	backwards := newSample(3, 2, 1, 0)
	f.Fuzz(func(t *testing.T, text string) {
		n, err := forwards.bind(text)
		if err != nil {
			return
		}
		got, other := forwards.results(n), backwards.results(n)
		slices.Reverse(other)
		if n.Deterministic() && !slices.Equal(got, other) {
			t.Errorf("%s gives %.100q, and %.100q for the rows in reverse", text, got, other)
		}
	})
}
