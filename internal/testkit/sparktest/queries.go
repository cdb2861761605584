package sparktest

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/admin/adhoc"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
)

// Query is a whole query that reads no table, with an engine's answer.
type Query struct {
	SQL string `json:"sql"`
	// Function is the one that the query is an example of. Configured says that the example changes a setting first.
	Function   string `json:"function,omitempty"`
	Configured bool   `json:"configured,omitempty"`

	Failed string     `json:"failed,omitempty"`
	Names  []string   `json:"names,omitempty"`
	Types  []string   `json:"types,omitempty"`
	Rows   [][]string `json:"rows,omitempty"`
}

// answerQuery is what `ingest sql` does, with another way to print. isRefused means that the query never began.
func answerQuery(ctx context.Context, text string) (answer Query, isRefused bool) {
	query, err := adhoc.Prepare(ctx, text, time.UTC, slog.New(slog.DiscardHandler))
	if err != nil {
		return Query{Failed: err.Error()}, true
	}
	for _, field := range query.Columns() {
		answer.Names = append(answer.Names, field.Name)
		answer.Types = append(answer.Types, expr.CatalogName(field.Type))
	}
	err = query.Run(ctx, func(columns []*column.Vector, rows int) error {
		for row := range rows {
			var shown []string
			for _, v := range columns {
				shown = append(shown, show(v, row))
			}
			answer.Rows = append(answer.Rows, shown)
		}
		return nil
	})
	if err != nil {
		answer.Failed = err.Error()
	}
	return answer, false
}

var endsInOrder = regexp.MustCompile(`(?i)ORDER BY [^()]*$`)

// differenceFrom returns nothing if an answer is the same as Spark's, which is q.
func (q Query) differenceFrom(ours Query) string {
	switch {
	case q.Failed != "" || ours.Failed != "":
		if q.Failed != "" && ours.Failed != "" {
			return ""
		}
		return fmt.Sprintf("Spark gives %s%.200q; ingest gives %s%.200q", q.Failed, q.Rows, ours.Failed, ours.Rows)
	case !slices.Equal(q.Types, ours.Types):
		return fmt.Sprintf("Spark gives the types %q; ingest gives %q", q.Types, ours.Types)
	case strings.HasPrefix(q.SQL, "SELECT * ") && !slices.Equal(q.Names, ours.Names):
		return fmt.Sprintf("Spark gives the names %q; ingest gives %q", q.Names, ours.Names)
	case len(q.Rows) != len(ours.Rows):
		return fmt.Sprintf("Spark gives %q; ingest gives %q", q.Rows, ours.Rows)
	}
	if !endsInOrder.MatchString(q.SQL) {
		q.Rows, ours.Rows = slices.SortedFunc(slices.Values(q.Rows), slices.Compare),
			slices.SortedFunc(slices.Values(ours.Rows), slices.Compare)
	}
	for row, want := range q.Rows {
		for i, value := range want {
			c := Case{SQL: strings.TrimPrefix(q.SQL, "SELECT "), Aggregate: strings.Contains(q.SQL, " FROM ")}
			c.Type = q.Types[i]
			if !sameResult(value, ours.Rows[row][i], c) {
				return fmt.Sprintf("in row %d, column %d, Spark gives %.300q; ingest gives %.300q",
					row+1, i+1, value, ours.Rows[row][i])
			}
		}
	}
	return ""
}

// CheckQueries fails the test for each query that ingest answers otherwise than Spark did.
func (r *Recording) CheckQueries(t testing.TB) {
	t.Helper()
	failed := 0
	for _, q := range r.Queries {
		ours, _ := answerQuery(t.Context(), q.SQL)
		if difference := q.differenceFrom(ours); difference != "" {
			t.Errorf("%s\n\t%s", q.SQL, difference)
		}
		if q.Failed != "" {
			failed++
		}
	}
	t.Logf("%d queries compared, of which %d fail in both", len(r.Queries), failed)
}

// unrepeatable names, by what they depend on, the examples that have no one right answer.
var unrepeatable = map[string]*regexp.Regexp{
	"the JVM": regexp.MustCompile(`\b(java_method|reflect|try_reflect)\(`),
	"the session": regexp.MustCompile(`(?i)\b(current_\w+|curdate|now|localtimestamp|session_user|user\(|version\(|` +
		`unix_timestamp\(\)|input_file_\w+|spark_partition_id|monotonically_increasing_id|python_worker_logs)`),
	"chance": regexp.MustCompile(`\b(rand|randn|random|randstr|shuffle|uniform|uuid)\(|` +
		`aes_encrypt\('[^']*', '\w*'(, '(GCM|CBC)')?(, 'DEFAULT')?\)`),
}

func (q Query) whyLeftOut() string {
	for reason, form := range unrepeatable {
		if form.MatchString(q.SQL) {
			return "depend on " + reason
		}
	}
	switch {
	case q.Configured:
		return "depend on the session"
	case q.Failed != "":
		return "fail in Spark as it is installed"
	default:
		return ""
	}
}

// otherAnswers are the examples for which docs/sql.md names another answer.
var otherAnswers = regexp.MustCompile(
	`schema_of_avro|approx_top_k\(expr\) |mode\(col, false\)|try_avg\(col\).*2147483647 months`)

// byName matches the refusal of a function, or of one of its forms.
var byName = regexp.MustCompile(`not supported|^schema_of_json cannot take \d arguments`)

// CheckExamples wants Spark's answer for 95% of its examples, and for each of the rest a refusal or an answer
// that the manual names.
func (r *Recording) CheckExamples(t testing.TB) {
	t.Helper()
	const wanted = 0.95
	var counted, same int
	leftOut, missed := map[string]int{}, map[string]int{}
	for _, q := range r.Queries {
		if reason := q.whyLeftOut(); reason != "" {
			leftOut[reason]++
			continue
		}
		counted++
		ours, isRefused := answerQuery(t.Context(), q.SQL)
		switch difference := q.differenceFrom(ours); {
		case difference == "":
			same++
		case isRefused && byName.MatchString(ours.Failed) || otherAnswers.MatchString(q.SQL):
			missed[q.Function]++
		default:
			t.Errorf("%s\n\t%s", q.SQL, difference)
		}
	}
	t.Logf("%d of %d examples give Spark's answer (%.1f%%); those missed, by function, are %v",
		same, counted, 100*float64(same)/float64(counted), missed)
	for _, reason := range slices.Sorted(maps.Keys(leftOut)) {
		t.Logf("%d more %s", leftOut[reason], reason)
	}
	if counted == 0 || float64(same) < wanted*float64(counted) {
		t.Errorf("fewer than %v%% of the examples give Spark's answer", 100*wanted)
	}
}
