// Package randomjob draws jobs of joins, window functions, unions and chained aggregates, with their input,
// and answers them with nested loops. It is for tests.
//
// Every step takes and gives the columns id, ts, k and v, so that any step can follow any other.
// A row's id is unique, and spells out all that went into the row.
package randomjob

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Job is some queries over some sources.
type Job struct {
	Sources []Source
	// Views has each view after those that it reads.
	Views   []View
	Queries []Query
}

// View is a named query.
type View struct{ Name, SQL string }

// Query gives each row as text, in the column line.
type Query struct {
	Name, SQL string
	// Sink is the keys of the sink but its key. Empty means a Delta table in out/NAME.
	Sink   string
	result relation
	// key is the sink's, in update mode.
	key string
}

// StreamsAsInSpark is false if Structured Streaming is known to refuse the query, or to give other rows.
func (q *Query) StreamsAsInSpark() bool { return !q.result.departs }

// Reads reports whether the query reads a source.
func (q *Query) Reads(source string) bool { return slices.Contains(q.result.reads, source) }

// HasRead reports whether any of the records that were read, by source, are the query's.
func (q *Query) HasRead(read map[string]int64) bool {
	return slices.ContainsFunc(q.result.reads, func(source string) bool { return read[source] > 0 })
}

// ShowingOrder returns a query whose answer depends on the order in which q gives its rows, if q has an event time.
// The model does not answer it.
func (q *Query) ShowingOrder() (Query, bool) {
	sql := "SELECT array_join(collect_list(id), ' ') AS line FROM " + q.result.from + " GROUP BY window(ts, '1 minute')"
	return Query{Name: q.Name, SQL: sql, result: q.result}, q.result.time != anyTime
}

// Options limit what is drawn.
type Options struct {
	Queries, MostSteps, MostFiles int
	// ForSpark leaves out the SQL that Spark 4.1 lacks.
	ForSpark bool
	// WhollyLate leaves out records that are late for only a part of a query.
	WhollyLate bool
	// NeverLate leaves out all late records, so that an answer does not depend on the batches.
	NeverLate bool
	// Updates draws for update mode: sources with changes too, and steps that nothing closes.
	Updates bool
	// Closing, with Updates, prefers sources with a watermark and leaves out the steps that nothing closes,
	// so that state is freed while rows are still revised.
	Closing bool
}

type drawing struct {
	*rand.Rand
	Options
	job *Job
	// named are the views so far, which later queries may share.
	named []relation
}

func pick[T any](d *drawing, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *drawing) oneIn(n int) bool { return d.IntN(n) == 0 }

// Draw returns a job with its input.
func Draw(random *rand.Rand, options Options) *Job {
	d := &drawing{Rand: random, Options: options, job: &Job{}}
	mayBeLate := !d.oneIn(5) && !options.NeverLate
	for i := range options.Queries {
		steps := 1 + d.IntN(options.MostSteps)
		if options.Updates && d.oneIn(10) {
			steps = 0
		}
		result := d.step(steps, anyTime)
		line := "concat_ws(' ', id, " + shown("unix_micros(ts)") + ", " + shown("bigint(k)") + ", " + shown("v") + ")"
		d.job.Queries = append(d.job.Queries, Query{
			Name: fmt.Sprint("q", i), SQL: "SELECT " + line + " AS line FROM " + result.from, result: result,
		})
		if options.Updates {
			d.updateQuery(&d.job.Queries[i])
			mayBeLate = mayBeLate && result.latenessIsWhole()
		} else {
			mayBeLate = mayBeLate && result.latenessIsKnown() && (!options.WhollyLate || result.latenessIsWhole())
		}
	}
	for _, name := range sourceNames {
		readers := slices.DeleteFunc(slices.Clone(d.job.Queries), func(q Query) bool { return !q.Reads(name) })
		switch {
		case len(readers) == 0:
		case options.Updates && (!options.Closing && d.oneIn(2) || slices.ContainsFunc(readers, Query.mustChange)):
			d.job.Sources = append(d.job.Sources, d.changes(name))
		default:
			d.job.Sources = append(d.job.Sources, d.input(name, mayBeLate))
		}
	}
	return d.job
}

// shown is the SQL for a value's text.
func shown(value string) string { return "nvl(string(" + value + "), 'null')" }

// File returns the job file for some of the queries. A source is read from in/NAME under root,
// an output written to out/NAME, and late records to rejects.
func (j *Job) File(root string, queries ...Query) string {
	var text strings.Builder
	fmt.Fprintf(&text, "name: drawn\ncheckpoint: %q\nrejects: {path: %q}\nsources:\n",
		root+"checkpoint", root+"rejects")
	var all traits
	for _, q := range queries {
		all = all.with(q.result.traits)
	}
	for _, s := range j.Sources {
		if !slices.Contains(all.reads, s.Name) {
			continue
		}
		rule := fmt.Sprintf("watermark: {column: ts, delay: %ds}", s.DelaySeconds)
		if s.Changes != onlyGrows {
			rule = "changes: " + s.Changes
		}
		fmt.Fprintf(&text, "  %s: {type: files, path: %q, format: json, schema: %q, max_files_per_batch: 1,\n"+
			"    %s}\n", s.Name, root+"in/"+s.Name, s.Schema, rule)
	}
	if len(all.views) > 0 {
		text.WriteString("views:\n")
	}
	for _, view := range j.Views {
		if slices.Contains(all.views, view.Name) {
			fmt.Fprintf(&text, "  %s: %q\n", view.Name, view.SQL)
		}
	}
	text.WriteString("outputs:\n")
	for _, q := range queries {
		mode, key := "append", ""
		if q.key != "" {
			mode, key = "update", ", key: ["+q.key+"]"
		}
		if strings.Contains(q.Sink, "type: kafka") {
			key = strings.Replace(key, "key", "message_key", 1)
		}
		fmt.Fprintf(&text, "  %s:\n    query: %q\n    output_mode: %s\n    sink: {%s%s}\n",
			q.Name, q.SQL, mode, cmp.Or(q.Sink, fmt.Sprintf("type: delta, path: %q", root+"out/"+q.Name)), key)
	}
	return text.String()
}
