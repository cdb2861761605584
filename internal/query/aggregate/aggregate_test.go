package aggregate

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var fields = must(sql.ParseSchema("n BIGINT, x DOUBLE, d DECIMAL(12,2), s STRING, b BOOLEAN"))

// rowsOf derives every column from n. With nulls, every seventh row is null.
func rowsOf(numbers []int64, nulls bool) expr.Input {
	columns := column.NewAll(fields)
	for row, n := range numbers {
		columns[0].AppendInt(n)
		columns[1].AppendFloat(float64(n) / 4)
		columns[2].AppendDecimal(decimal128.FromI64(n % 1e12))
		columns[3].AppendString(string(rune('a' + n&15)))
		columns[4].AppendBool(n%2 == 0)
		for i := 0; nulls && row%7 == 0 && i < len(columns); i++ {
			columns[i].SetNull(row)
		}
	}
	return expr.Input{Columns: columns, Rows: len(numbers)}
}

func bindCall(text string) (*Call, error) {
	written := must(sql.ParseExpr(text)).(*sql.Call)
	binder := &expr.Binder{Functions: functions.Catalog(), Scope: expr.FieldScope(fields)}
	var args []*expr.Node
	for _, arg := range written.Args {
		args = append(args, must(binder.Bind(arg)))
	}
	var filter *expr.Node
	if written.Filter != nil {
		filter = must(binder.Bind(written.Filter))
	}
	return Bind(binder, written, args, filter)
}

// fixture is one call over rows that are dealt to the groups in turn.
type fixture struct {
	call              *Call
	inputs            []*column.Vector
	all, groups, rows []int32
	scratch           Scratch
}

func newFixture(text string, input expr.Input, groups int) *fixture {
	f := &fixture{call: must(bindCall(text))}
	f.inputs, _ = expr.Compile(f.call.Inputs()...).Eval(input)
	for row := range int32(input.Rows) {
		f.groups = append(f.groups, row%int32(groups))
		f.rows = append(f.rows, row)
	}
	f.all = f.rows[:groups]
	return f
}

func (f *fixture) add(start, end int) *Set {
	set := NewSet([]*Call{f.call})
	set.Grow(len(f.all))
	set.Add(f.groups[start:end], f.rows[start:end], f.inputs, 0, &f.scratch)
	return set
}

// inParts adds runs of rows apart, and merges their exported states in a random order.
func (f *fixture) inParts(length int, r *rand.Rand) *Set {
	merged := f.add(0, 0)
	for _, part := range r.Perm((len(f.rows) + length - 1) / length) {
		states := []*column.Vector{column.New(f.call.StateType())}
		f.add(part*length, min((part+1)*length, len(f.rows))).Export(f.all, states)
		merged.Merge(f.all, f.all, states, &f.scratch)
	}
	return merged
}

func (f *fixture) results(set *Set) (*column.Vector, error) {
	out := column.New(f.call.Type)
	return out, set.Results(f.all, []*column.Vector{out})
}

func (f *fixture) text(set *Set) string {
	out, err := f.results(set)
	if err != nil {
		return err.Error()
	}
	var texts []string
	for row := range out.Len {
		if out.Layout == column.FloatLayout {
			out.Floats[row] = float64(float32(out.Floats[row])) // The last digits depend on the order of adding.
		}
		texts = append(texts, string(render.AppendText(nil, out, row, time.UTC)))
	}
	return strings.Join(texts, "; ")
}

func TestResultsDoNotDependOnHowRowsAreSplit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	numbers := make([]int64, 600)
	for i := range numbers {
		numbers[i] = r.Int64N(200) - 50
	}
	calls := []string{
		"count(DISTINCT s, b)", "sum(DISTINCT d) FILTER (WHERE b)", "avg(d)", "sum(x)", "min(s)", "max(d)",
		"first(s) IGNORE NULLS", "max_by(n, s)",
		"percentile_approx(n, array(0.1, 0.9))", "percentile(x, 0.3)", "listagg(DISTINCT s, '-')", "last(DISTINCT s)",
	}
	for _, f := range slices.Concat(commonFunctions, frequencyFunctions(), statisticalFunctions()) {
		name := f.names[0]
		if strings.HasPrefix(name, "bool_") || name == "count_if" {
			calls = append(calls, name+"(b)")
		} else if !strings.HasPrefix(name, "percentile") {
			calls = append(calls, name+[]string{"(n)", "(n)", "(n, x)"}[f.least])
		}
	}
	for _, text := range calls {
		f := newFixture(text, rowsOf(numbers, true), 3)
		want := f.text(f.add(0, len(numbers)))
		for _, length := range []int{1, 64, 600} {
			if got := f.text(f.inParts(length, r)); got != want {
				t.Errorf("%s in runs of %d gives %.100s, want %.100s", text, length, got, want)
			}
		}
	}
}

// A sketch's bytes may depend on the order of merging, and what is read from a small one does not.
func TestSketchesDoNotDependOnHowRowsAreSplit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for text, reader := range map[string]string{
		"hll_sketch_agg(n)": "hll_sketch_estimate", "theta_sketch_agg(n)": "theta_sketch_estimate",
		"kll_sketch_agg_double(x)": "kll_sketch_get_n_double", "bitmap_construct_agg(n)": "bitmap_count",
	} {
		f := newFixture(text, shuffled(120, r), 2)
		for _, length := range []int{1, 64, 120} {
			binder := &expr.Binder{Functions: functions.Catalog()}
			read := expr.Compile(must(binder.Apply(0, reader, expr.Column(0, "sketch", f.call.Type, 0))))
			counts, _ := read.Eval(expr.Input{Columns: []*column.Vector{must(f.results(f.inParts(length, r)))},
				Rows: 2})
			if !slices.Equal(counts[0].Ints, []int64{60, 60}) {
				t.Errorf("%s in runs of %d counts %v", text, length, counts[0].Ints)
			}
		}
	}
}

func TestOnlyTheResultOfASumCanOverflow(t *testing.T) {
	// The first group passes the largest BIGINT and comes back. The second stays past it.
	input := rowsOf([]int64{math.MaxInt64, math.MaxInt64, 5, 1, -6, 0}, false)
	for text, want := range map[string]string{
		"try_sum(n)": "9223372036854775806; null", "sum(n)": "sum(n): [ARITHMETIC_OVERFLOW]",
	} {
		f := newFixture(text, input, 2)
		if got := f.text(f.add(0, input.Rows)); !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestAGroupOlderThanItsAggregateStaysNull(t *testing.T) {
	f := newFixture("sum(n)", rowsOf([]int64{1, 2, 3, 4}, false), 2)
	set, missing := f.add(0, 0), column.New(f.call.StateType())
	missing.AppendNull()
	set.Merge([]int32{1}, []int32{0}, []*column.Vector{missing}, &f.scratch)
	set.Add(f.groups, f.rows, f.inputs, 0, &f.scratch)
	if got := f.text(set); got != "4; null" {
		t.Errorf("got %s", got)
	}
}

func shuffled(count int, r *rand.Rand) expr.Input {
	numbers := make([]int64, count)
	for i, n := range r.Perm(count) {
		numbers[i] = int64(n + 1)
	}
	return rowsOf(numbers, false)
}

func TestDistinctCountsAreWithinTheirError(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for _, count := range []int{1, 100, 1400, 2000, 50_000} {
		for text, deviation := range map[string]float64{
			"approx_count_distinct(n)": 0.05, "approx_count_distinct(x, 0.01)": 0.01,
		} {
			f := newFixture(text, shuffled(count, r), 1)
			got := must(f.results(f.inParts(4096, r))).Ints[0]
			if math.Abs(float64(got)/float64(count)-1) > 3*deviation {
				t.Errorf("%s of %d values is %d", text, count, got)
			}
		}
	}
}

func TestPercentilesAreWithinTheirAccuracyInLittleMemory(t *testing.T) {
	const count, accuracy = 100_000, 100
	r := rand.New(rand.NewPCG(5, 6))
	f := newFixture("percentile_approx(n, array(0, 0.01, 0.5, 0.99, 1), 100)", shuffled(count, r), 1)
	for _, set := range []*Set{f.add(0, count), f.inParts(3000, r)} {
		got := must(f.results(set)).Children[0].Ints
		if !slices.EqualFunc(got, []int64{1, 1000, 50_000, 99_000, count}, func(a, b int64) bool {
			return max(a-b, b-a) <= count/accuracy
		}) {
			t.Errorf("the percentiles are %v", got)
		}
		if set.Bytes() > count {
			t.Errorf("the summary takes %d bytes", set.Bytes())
		}
	}
}

func TestCommonAccumulatorsDoNotAllocate(t *testing.T) {
	input := rowsOf(slices.Repeat([]int64{3, 1, 4, 1, 5}, 200), true)
	for _, text := range []string{
		"count(1)", "count(s)", "count_if(b)", "sum(n)", "sum(d) FILTER (WHERE b)", "sum(x)", "avg(d)", "min(n)",
		"max(x)", "max(d)", "min(s)",
		"first(s)", "bool_or(b)", "stddev(x)", "count(DISTINCT s)", "approx_count_distinct(s)",
	} {
		f := newFixture(text, input, 8)
		set := f.add(0, input.Rows)
		later := int64(input.Rows)
		count := testing.AllocsPerRun(5, func() { set.Add(f.groups, f.rows, f.inputs, later, &f.scratch) })
		if count > 0 {
			t.Errorf("%s allocates %v times for %d rows", text, count, input.Rows)
		}
	}
}

// Checkpoints hold these strings.
func TestMeanings(t *testing.T) {
	for text, want := range map[string]string{
		"count(1)": "count(*)", "mean(d)": "avg(d)", "try_sum(n)": "sum(n)", "count_if(b)": "count(*) FILTER (WHERE b)",
		"first(s) IGNORE NULLS": "first(s, true)", "approx_count_distinct(s)": "approx_count_distinct(s, 0.05)",
		"approx_percentile(n, 0.5)": "percentile_approx(n, 0.5, 10000)",
	} {
		if got := must(bindCall(text)).Meaning(); got != want {
			t.Errorf("%s means %s, want %s", text, got, want)
		}
	}
}

func TestBadCallsSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"sum(b)": "use count_if", "max(n, x)": "write max(x)", "percentile_approx(x, 95)": "0.95",
		"percentile(x, x)":            "constant " + schema.Double.String(),
		"approx_count_distinct(s, 0)": "count(DISTINCT", "sum(n) IGNORE NULLS": "remove it",
		"collect_set(map(1, n))": "not supported",
	} {
		_, err := bindCall(text)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}
