// Package jsonscan decodes JSON straight into columns.
//
// A Scanner follows a schema: it converts the wanted fields, checks the syntax
// of the others and builds nothing for them. It learns the order of keys from the
// records that it reads (object.go) and handles text a word at a time (words.go).
// A valid record costs no allocation. Where the processor allows, runs of flat
// records take a faster way to the same result (outline.go, run.go).
package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Scanner decodes records for one goroutine. Beyond Spark's rules, it takes
// names in another letter case and whatever package cell reads from text.
type Scanner struct {
	lexer
	root  *node
	cells cell.Parser
	// strict limits the scanner to Spark's rules. See Strict.
	strict bool
	// text and requoted are scratch space.
	text, requoted []byte
	repeats        repeatedKeys
	outlines       outlines
	// judgedKeys holds what undeclaredName has found.
	judgedKeys map[string]string
}

// node says how to read the values at one place in the schema.
type node struct {
	kind schema.Kind
	// index is the node's place among its parent's children.
	index int
	// depth counts the objects and arrays around the node's children.
	depth      int
	name, path string
	required   bool
	children   []*node
	delegate   Delegate

	// The rest is for structs. Declared lists their fields, wanted or not.
	declared     []schema.Field
	hasRequired  bool
	start        *step
	steps        map[string]*step
	unremembered *step
	loose        []looseMatch
	chains       *[1 << chainBits]*step
}

func newNode(wanted, declared schema.Type, path string, depth int) *node {
	if declared.Kind != wanted.Kind {
		declared = wanted
	}
	n := &node{kind: wanted.Kind, path: path, depth: depth + 1, declared: declared.Fields}
	for index, field := range wanted.Fields {
		origin, childPath := index, path
		if n.kind == schema.Struct {
			// A schema that comes with the data may have lost a field since the job was planned.
			origin = schema.Index(n.declared, field.Name)
			if origin < 0 {
				origin, n.declared = len(n.declared), append(slices.Clip(n.declared), field)
			}
			childPath = field.Name
			if path != "" {
				childPath = path + "." + field.Name
			}
		}
		child := newNode(field.Type, n.declared[origin].Type, childPath, n.depth)
		child.index = index
		child.name = n.declared[origin].Name
		child.required = n.declared[origin].NotNull
		n.children = append(n.children, child)
		n.hasRequired = n.hasRequired || child.required
	}
	if n.kind == schema.Struct {
		n.start = &step{next: never, other: never}
		n.unremembered = &step{next: never, other: never}
		n.steps, n.chains = map[string]*step{}, new([1 << chainBits]*step)
	}
	return n
}

// New returns a scanner for the wanted columns, which are all or some of those declared.
func New(declared, wanted []schema.Field, options cell.Options) *Scanner {
	return &Scanner{
		root:  newNode(schema.StructOf(wanted...), schema.StructOf(declared...), "", 0),
		cells: cell.Parser{Options: options},
	}
}

// Append decodes one object into columns, which follow the wanted fields and
// hold row rows so far. After an error they are as they were.
func (s *Scanner) Append(columns []*column.Vector, row int, record []byte) error {
	s.load(record)
	if s.record(columns, row) {
		return nil
	}
	err := s.err
	truncateAll(columns, row)
	if s.loadRequoted(record) {
		if s.record(columns, row) {
			return nil
		}
		truncateAll(columns, row)
		if !isSyntax(s.err) {
			return s.err
		}
	}
	return err
}

func (s *Scanner) record(columns []*column.Vector, row int) bool {
	i := s.space(0)
	if s.at(i) != '{' {
		s.expected(i, "an object")
		return false
	}
	i = s.object(i, s.root, columns, row)
	if i == failed {
		return false
	}
	i = s.space(i)
	if i < len(s.data) {
		s.expected(i, "the end of the record")
		return false
	}
	return true
}

// loadRequoted loads the record anew if single quotes may be why it failed.
func (s *Scanner) loadRequoted(record []byte) bool {
	if !isSyntax(s.err) || bytes.IndexByte(record, '\'') < 0 {
		return false
	}
	s.requoted = AppendRequoted(s.requoted[:0], record)
	s.load(s.requoted)
	return true
}

func isSyntax(err error) bool {
	_, ok := errors.AsType[*syntaxError](err)
	return ok
}

func truncateAll(columns []*column.Vector, rows int) {
	for _, v := range columns {
		v.Truncate(rows)
	}
}

// reject fails the record because of the value at n.
func (s *Scanner) reject(n *node, cause error) int {
	s.err = fmt.Errorf("column %s: %w", n.path, cause)
	return failed
}

// ValidPrefix measures the first JSON value of text. If the value is not valid,
// length is the offset of the fault.
func ValidPrefix(text []byte) (length int, valid bool) {
	var l lexer
	l.load(text)
	end := l.skip(l.space(0), 0)
	if fault, ok := errors.AsType[*syntaxError](l.err); ok {
		return fault.offset, false
	}
	return end, true
}
