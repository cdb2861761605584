// Package randomsql draws seeded Spark SQL expressions over a table of edge values.
package randomsql

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/testkit/sparktest"
)

const (
	rows      = 48
	groupSize = 4
	// columnsEach is how many columns hold the values of each domain.
	columnsEach = 2
)

// zones has clock changes of an hour, of half an hour, and at midnight.
var zones = []string{
	"UTC", "UTC", "America/Los_Angeles", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "+05:30",
}

// template is SQL with holes such as {int}. Its result is of a domain, or of none if it must not be nested.
type template struct{ result, text string }

func parseTemplates(text string) (all []template) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		result, forms, _ := strings.Cut(line, ":")
		for form := range strings.SplitSeq(forms, " ; ") {
			all = append(all, template{result, strings.TrimSpace(form)})
		}
	}
	return all
}

type drawer struct {
	*rand.Rand
	scalars []template
}

// Scalars draws count scalar expressions, taking each template in turn for the outermost call.
func Scalars(seed uint64, count int) *sparktest.Recording {
	return draw(seed, count, parseTemplates(scalarTemplates), false)
}

// Aggregates is Scalars for calls of aggregate functions.
func Aggregates(seed uint64, count int) *sparktest.Recording {
	return draw(seed, count, parseTemplates(aggregateTemplates), true)
}

func draw(seed uint64, count int, templates []template, aggregate bool) *sparktest.Recording {
	d := &drawer{rand.New(rand.NewPCG(seed, 0)), parseTemplates(scalarTemplates)}
	r := &sparktest.Recording{Columns: d.table()}
	for i := range count {
		// The first round has only the arguments that each function is meant for.
		plain, depth := i < len(templates), 2
		if plain || aggregate {
			depth = 0
		}
		text := d.fill(templates[i%len(templates)].text, depth, !plain && d.IntN(4) == 0)
		if aggregate && d.IntN(3) == 0 && !strings.HasSuffix(text, "NULLS") {
			text += " FILTER (WHERE " + d.column("bool") + ")"
		}
		r.Cases = append(r.Cases, sparktest.Case{SQL: text, Zone: pick(d, zones), Aggregate: aggregate})
	}
	return r
}

func pick[T any](d *drawer, from []T) T { return from[d.IntN(len(from))] }

func (d *drawer) table() []sparktest.Column {
	groups := sparktest.Column{Name: sparktest.GroupColumn, Type: "INT"}
	for row := range rows {
		groups.Values = append(groups.Values, strconv.Itoa(row/groupSize))
	}
	columns := []sparktest.Column{groups}
	for _, domain := range domains {
		for i := 0; i < columnsEach && domain.sqlType != ""; i++ {
			var values []string
			for len(values) < rows {
				all := append(domain.constants(), "NULL")
				d.Shuffle(len(all), func(a, b int) { all[a], all[b] = all[b], all[a] })
				values = append(values, all...)
			}
			columns = append(columns, sparktest.Column{
				Name: domain.name + "_" + strconv.Itoa(i), Type: domain.sqlType, Values: values[:rows],
			})
		}
	}
	return columns
}

var hole = regexp.MustCompile(`\{[=@]?[a-zA-Z]+\}`)

// fill fills a template's holes. {=int} takes a constant and {@int} a column, and a hole in capitals is one of a class
// of domains, the same wherever it is repeated. With mistyped, one hole gets a value of any type.
func (d *drawer) fill(text string, depth int, mistyped bool) string {
	odd, chosen := -1, map[string]string{}
	count := len(hole.FindAllString(text, -1))
	if mistyped && count > 0 {
		odd = d.IntN(count)
	}
	return hole.ReplaceAllStringFunc(text, func(written string) string {
		name, constant := strings.CutPrefix(strings.Trim(written, "{}"), "=")
		name, bare := strings.CutPrefix(name, "@")
		members := strings.Fields(classes[strings.ToLower(name)])
		if len(members) > 0 {
			if chosen[name] == "" || name == strings.ToLower(name) {
				chosen[name] = pick(d, members)
			}
			name = chosen[name]
		}
		odd--
		switch {
		case constant || domainNamed(name).sqlType == "":
			return pick(d, domainNamed(name).constants())
		case odd == -1 && d.IntN(6) == 0:
			return "NULL"
		case odd == -1:
			return d.column(pick(d, strings.Fields(classes["any"])))
		case bare:
			return d.column(name)
		default:
			return d.operand(name, depth)
		}
	})
}

func (d *drawer) column(domain string) string {
	return domain + "_" + strconv.Itoa(d.IntN(columnsEach))
}

func (d *drawer) operand(domain string, depth int) string {
	var calls []template
	for _, t := range d.scalars {
		if t.result == domain {
			calls = append(calls, t)
		}
	}
	chance := d.IntN(10)
	switch {
	case chance < 2 && depth > 0 && len(calls) > 0:
		return "(" + d.fill(pick(d, calls).text, depth-1, false) + ")"
	case chance < 4 && depth > 0:
		return "(" + pick(d, domainNamed(domain).constants()) + ")"
	default:
		return d.column(domain)
	}
}
