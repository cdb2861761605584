package job

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/render"
)

// Tests is the tests section.
type Tests []Test

// Test is some input, and the rows that the job must make of it. Its maps go by the names of tables and outputs.
type Test struct {
	// Key is its place in the job file.
	Name, Key string
	// Steps come one after another, each as a batch.
	Steps  []map[string]TestRows
	Expect map[string]TestRows
	// Schemas has the columns of the sources whose own cannot be read without a server.
	Schemas map[string]string
}

// TestRows are written out, each as a JSON object, or else are in a file.
type TestRows struct {
	Key  string
	Rows []json.RawMessage
	File string
}

var testKeys = []string{"name", "given", "expect", "schemas"}

// items calls visit with each entry of a list.
func (d *decoder) items(key string, list *ast.SequenceNode, visit func(key string, item ast.Node)) {
	for i, item := range list.Values {
		own := fmt.Sprint(key, ".", i+1)
		d.entries[own] = entry{key: placeOfNode(item)}
		visit(own, d.resolve(item))
	}
}

func (d *decoder) tests(key string, node ast.Node) (tests Tests) {
	list, isList := node.(*ast.SequenceNode)
	if !isList {
		d.report(key, `tests is a list; begin each test with "- name:"`)
		return nil
	}
	d.items(key, list, func(key string, item ast.Node) {
		test := Test{Key: key, Schemas: map[string]string{}}
		d.pairs(key, item, func(name, key string, value ast.Node) { d.testKey(&test, name, key, value) })
		d.require(key, "name", "given", "expect")
		if d.has(key+".expect") && len(test.Expect) == 0 {
			d.report(key+".expect", "expect names no output, so the test could not fail; add one with its rows")
		}
		tests = append(tests, test)
	})
	return tests
}

func (d *decoder) testKey(test *Test, name, key string, value ast.Node) {
	steps, hasSteps := value.(*ast.SequenceNode)
	switch {
	case name == "name":
		test.Name, _ = d.text(key, value)
	case name == "given" && hasSteps:
		d.items(key, steps, func(key string, step ast.Node) { test.Steps = append(test.Steps, d.tables(key, step)) })
	case name == "given":
		test.Steps = append(test.Steps, d.tables(key, value))
	case name == "expect":
		test.Expect = d.tables(key, value)
	case name == "schemas":
		d.pairs(key, value, func(name, key string, value ast.Node) { test.Schemas[name], _ = d.text(key, value) })
	default:
		d.report(key, "unknown key %q%s", name, suggest.Hint(name, testKeys))
	}
}

func (d *decoder) tables(key string, node ast.Node) map[string]TestRows {
	tables := map[string]TestRows{}
	d.pairs(key, node, func(name, key string, value ast.Node) {
		rows := TestRows{Key: key}
		switch value := value.(type) {
		case *ast.SequenceNode:
			d.items(key, value, func(key string, row ast.Node) {
				if _, isRow := row.(*ast.MappingNode); !isRow {
					d.report(key, "a row names its columns, as in {id: 1, store: north}")
				}
				rows.Rows = append(rows.Rows, d.appendJSON(nil, row))
			})
		case *ast.StringNode:
			path, _ := d.text(key, value)
			rows.File = d.localPath(key, path)
		default:
			d.report(key, "%s takes a list of rows, which may be [], or the path of a file", name)
		}
		tables[name] = rows
	})
	return tables
}

// mostRowBytes bounds a row, which aliases could make any size.
const mostRowBytes = 1 << 20

// appendJSON keeps a number's digits as they were typed, which a trip through a float would not.
func (d *decoder) appendJSON(dst []byte, node ast.Node) []byte {
	if len(dst) > mostRowBytes {
		return dst
	}
	switch node := d.resolve(node).(type) {
	case *ast.MappingNode:
		dst = append(dst, '{')
		for i, pair := range node.Values {
			dst = render.AppendJSONString(append(dst, ","[:min(i, 1)]...), []byte(pair.Key.GetToken().Value))
			dst = d.appendJSON(append(dst, ':'), pair.Value)
		}
		return append(dst, '}')
	case *ast.SequenceNode:
		dst = append(dst, '[')
		for i, item := range node.Values {
			dst = d.appendJSON(append(dst, ","[:min(i, 1)]...), item)
		}
		return append(dst, ']')
	case *ast.NullNode:
		return append(dst, "null"...)
	case *ast.BoolNode:
		return strconv.AppendBool(dst, node.Value)
	case *ast.LiteralNode:
		return render.AppendJSONString(dst, []byte(node.Value.Value))
	case *ast.StringNode:
		return render.AppendJSONString(dst, []byte(node.Value))
	default:
		text := node.GetToken().Value
		if json.Valid([]byte(text)) {
			return append(dst, text...)
		}
		return render.AppendJSONString(dst, []byte(text))
	}
}

// checkTests holds the names in the tests to the job's.
func (d *decoder) checkTests(job *Job) {
	var tables, outputs []string
	for _, s := range job.Sources {
		tables = append(tables, s.Name)
	}
	for name := range job.Lookups {
		tables = append(tables, name)
	}
	for _, o := range job.Outputs {
		outputs = append(outputs, o.Name)
	}
	slices.Sort(tables)
	check := func(key, name, kind string, known []string) {
		if !slices.Contains(known, name) {
			d.report(key, "the job has no %s named %s; it has %s", kind, name, strings.Join(known, ", "))
		}
	}
	for _, test := range job.Tests {
		for _, step := range test.Steps {
			for name, rows := range step {
				check(rows.Key, name, "source or lookup", tables)
			}
		}
		for name := range test.Schemas {
			check(test.Key+".schemas."+name, name, "source or lookup", tables)
		}
		for name, rows := range test.Expect {
			check(rows.Key, name, "output", outputs)
		}
	}
}

// PlaceOf returns the file and the line of a key, for a message.
func (j *Job) PlaceOf(key string) string {
	return fmt.Sprint(j.file.name, ":", j.file.placeOf(key).line)
}

func testsSchema() *jsonSchema {
	rows, _ := json.Marshal(&jsonSchema{Type: []string{"array", "string"},
		Items: &jsonSchema{Type: []string{"object"}}})
	tables := &jsonSchema{Type: []string{"object"}, Others: rows}
	return &jsonSchema{Type: []string{"array"}, Items: &jsonSchema{
		Type: []string{"object"}, Required: testKeys[:3], Others: json.RawMessage("false"),
		Properties: map[string]*jsonSchema{
			"name": {Type: []string{"string"}, Description: "What the test shows."},
			"given": {
				AnyOf:       []*jsonSchema{tables, {Type: []string{"array"}, Items: tables}},
				Description: "Rows or a file for each source or lookup, or a list of such steps.",
			},
			"expect": {
				Type: tables.Type, Others: rows,
				Description: "For each output, the named columns of all its rows, in any order, once finalized.",
			},
			"schemas": {
				Type:        []string{"object"},
				Description: "The columns of each source whose own cannot be read without a server.",
			},
		},
	}}
}
