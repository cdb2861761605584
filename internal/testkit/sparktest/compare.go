package sparktest

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Check fails the test for each case on which ingest and Spark disagree, and logs the totals.
func (r *Recording) Check(t testing.TB) {
	t.Helper()
	rows, err := newTable(r.Columns)
	if err != nil {
		t.Fatal(err)
	}
	var values, rowErrors, refusedByBoth, refusedByName int
	departed := map[string]int{}
	for _, c := range r.Cases {
		ours := rows.answer(c)
		for _, d := range r.differences(c, ours) {
			if reason := departure(d); reason != "" {
				departed[reason]++
				continue
			}
			t.Errorf("%s in %s%s\n\tSpark gives %.200q; ingest gives %.200q", d.sql, c.Zone, d.inputs, d.spark, d.ours)
			break
		}
		switch {
		case ours.Refused == "":
			values += len(c.Values)
			rowErrors += len(c.Values) - len(slices.DeleteFunc(slices.Clone(c.Values), isError))
		case isRefusedByName(ours) && c.Refused == "":
			refusedByName++
			t.Logf("%s is refused: %s", c.SQL, ours.Refused)
		default:
			refusedByBoth++
		}
	}
	t.Logf("%d expressions: %d results compared, of which %d are errors; %d refused by both, "+
		"and %d by ingest alone, by name",
		len(r.Cases), values, rowErrors, refusedByBoth, refusedByName)
	for _, reason := range slices.Sorted(maps.Keys(departed)) {
		t.Logf("%d results differ as documented: %s", departed[reason], reason)
	}
}

func isError(value string) bool { return strings.HasPrefix(value, "!") }

func isRefusedByName(a Answer) bool { return strings.Contains(a.Refused, "not supported") }

// difference is a result, a type or a refusal on which the engines disagree.
type difference struct{ sql, inputs, spark, ours string }

// checkedEarly matches the constants that ingest checks at once, and Spark only when a row meets them.
var checkedEarly = regexp.MustCompile(`pattern|regular expression|time zone|charset`)

func (r *Recording) differences(spark Case, ours Answer) (all []difference) {
	hasValue := func(a Answer) bool {
		return slices.ContainsFunc(a.Values, func(value string) bool { return value != "null" && !isError(value) })
	}
	hasError := func(a Answer) bool { return a.Failed != "" || slices.ContainsFunc(a.Values, isError) }
	whole := []difference{{sql: spark.SQL, spark: spark.summary(), ours: ours.summary()}}
	switch {
	case isRefusedByName(ours), ours.Refused != "" && spark.Refused != "":
		return nil
	case ours.Refused != "":
		failsAlways := hasError(spark.Answer) && !hasValue(spark.Answer)
		mayFail := hasError(spark.Answer) || !hasValue(spark.Answer)
		if failsAlways || mayFail && checkedEarly.MatchString(ours.Refused) {
			return nil
		}
		return whole
	case spark.Type != ours.Type:
		return whole
	case spark.Failed != "" || ours.Failed != "":
		// A constant that fails stops Spark's whole query, and fails the rows that reach it in ingest.
		if spark.Failed != "" && (hasError(ours) || !spark.Aggregate && !hasValue(ours)) {
			return nil
		}
		return whole
	}
	for row, want := range spark.Values {
		got := ours.Values[row]
		if !sameResult(want, got, spark) {
			all = append(all, difference{spark.SQL, r.describeRow(spark, row), want, got})
		}
	}
	return all
}

func (a Answer) summary() string {
	switch {
	case a.Refused != "":
		return "refusal: " + a.Refused
	case a.Failed != "":
		return "!" + a.Failed
	default:
		return "type " + a.Type
	}
}

var words = regexp.MustCompile(`\w+`)

func (r *Recording) describeRow(c Case, row int) string {
	rows, used := []int{row}, words.FindAllString(c.SQL, -1)
	if c.Aggregate {
		rows = nil
		groups := slices.IndexFunc(r.Columns, func(c Column) bool { return c.Name == GroupColumn })
		for i, group := range r.Columns[groups].Values {
			if group == strconv.Itoa(row) {
				rows = append(rows, i)
			}
		}
	}
	text := []byte(" for")
	for _, column := range r.Columns {
		for _, i := range rows {
			if slices.Contains(used, column.Name) {
				text = fmt.Appendf(text, " %s=%s", column.Name, column.Values[i])
			}
		}
	}
	return string(text)
}

// errorClass is the part of Spark's name for an error that comes before any dot.
var errorClass = regexp.MustCompile(`^!\[?([A-Z][A-Z_]+)(?:[.\]]|$)`)

// overflows are the names that Spark gives, by type and function, to a result that is out of range.
var overflows = []string{
	"ARITHMETIC_OVERFLOW", "BINARY_ARITHMETIC_OVERFLOW", "INTERVAL_ARITHMETIC_OVERFLOW", "DATETIME_OVERFLOW",
}

// sameResult also compares the classes of errors, unless Spark's is a bare Java exception.
func sameResult(spark, ours string, c Case) bool {
	switch {
	case isError(spark) && isError(ours):
		theirs := errorClass.FindStringSubmatch(spark)
		our := errorClass.FindStringSubmatch(ours)
		return theirs == nil || our != nil &&
			(theirs[1] == our[1] || slices.Contains(overflows, theirs[1]) && slices.Contains(overflows, our[1]))
	case strings.HasPrefix(c.SQL, "collect_set("):
		return slices.Equal(slices.Sorted(slices.Values(atoms(spark))), slices.Sorted(slices.Values(atoms(ours))))
	case floating.MatchString(c.Type) && (c.Aggregate || approximate.MatchString(c.SQL)):
		return slices.EqualFunc(atoms(spark), atoms(ours), nearlyEqual)
	default:
		return spark == ours
	}
}

// atoms splits a value into its smallest parts.
func atoms(value string) []string {
	return strings.Split(strings.NewReplacer("[", "", "]", "").Replace(value), ", ")
}

var floating = regexp.MustCompile(`double|float`)

// approximate matches the functions whose last digits differ between libraries of mathematics.
var approximate = regexp.MustCompile(
	`\b(a?(sin|cos|tan)h?|atan2|cot|sec|csc|exp|expm1|ln|log\w*|pow|power|cbrt|hypot)\(`)

func nearlyEqual(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return a == b || errX == nil && errY == nil && !math.IsInf(x, 0) && math.Abs(x-y) <= 1e-12*math.Abs(x)
}
