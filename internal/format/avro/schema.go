// Package avro reads and writes Avro's binary encoding, and reads its container files.
//
// A Schema is parsed as leniently as Java parses one (schema.go), and gives columns
// (columns.go). NewReader resolves a writer's schema against a reader's and the job's
// columns, once (resolve.go, defaults.go), and then follows the result for each record (json.go).
// An Encoding goes the other way (write.go), in a given schema or a derived one (derive.go).
package avro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/value/schema"
)

// kind is the name of one of Avro's types.
type kind string

const (
	nullKind    kind = "null"
	booleanKind kind = "boolean"
	intKind     kind = "int"
	longKind    kind = "long"
	floatKind   kind = "float"
	doubleKind  kind = "double"
	bytesKind   kind = "bytes"
	stringKind  kind = "string"
	fixedKind   kind = "fixed"
	enumKind    kind = "enum"
	arrayKind   kind = "array"
	mapKind     kind = "map"
	recordKind  kind = "record"
	unionKind   kind = "union"
)

var primitives = []kind{nullKind, booleanKind, intKind, longKind, floatKind, doubleKind, bytesKind, stringKind}

// Schema is a type of Avro's. It is safe for concurrent use.
type Schema struct {
	kind kind
	// name is the full name of a record, an enum or a fixed type.
	name    string
	aliases []string
	// logical is empty unless the logical type is known here and suits the kind.
	logical          string
	precision, scale int
	// clockUnit is that of a logical time of day. Spark takes one for a plain number, unless it is declared TIME.
	clockUnit time.Duration
	// connectName is what Kafka Connect calls the type.
	connectName string
	size        int64
	symbols     []string
	// fallback is the symbol that stands for those which an enum lacks.
	fallback string
	fields   []field
	// items is the type of an array's items or of a map's values.
	items    *Schema
	branches []*Schema
}

type field struct {
	name     string
	aliases  []string
	schema   *Schema
	fallback gjson.Result
}

// Name returns the full name of a named type, and otherwise nothing.
func (s *Schema) Name() string { return s.name }

// Type returns that of a whole value, where Fields takes a record apart.
func (s *Schema) Type() schema.Type { return typeOf(s, nil) }

func (s *Schema) String() string {
	switch {
	case s.kind == unionKind:
		return fmt.Sprint(s.branches)
	case s.logical == "decimal":
		return fmt.Sprintf("decimal(%d,%d)", s.precision, s.scale)
	default:
		return cmp.Or(s.logical, string(s.kind))
	}
}

// IsBytes reports whether the schema is bytes and nothing more.
func (s *Schema) IsBytes() bool { return s.kind == bytesKind }

// Parse reads a schema. It may use the names that references define, each of which may use those before it.
// Names and defaults are not validated: registries hold many schemas that break those rules.
func Parse(text string, references ...string) (parsed *Schema, err error) {
	p := parser{named: map[string]*Schema{}}
	for _, definition := range append(slices.Clone(references), text) {
		definition = stringOrComment.ReplaceAllString(definition, "$1")
		if err := json.Unmarshal([]byte(definition), new(json.RawMessage)); err != nil {
			return nil, fmt.Errorf("the Avro schema is not JSON: %w", err)
		}
		parsed, err = p.parse(gjson.Parse(definition), "")
		if err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

// stringOrComment finds the comments that Java allows in a schema, such as a licence at its top.
var stringOrComment = regexp.MustCompile(`("(?:[^"\\]|\\.)*")|//[^\r\n]*|(?s:/\*.*?\*/)`)

type parser struct{ named map[string]*Schema }

func (p parser) parse(definition gjson.Result, namespace string) (*Schema, error) {
	switch {
	case definition.Type == gjson.String:
		return p.lookUp(definition.Str, namespace)
	case definition.IsArray():
		return p.parseUnion(definition, namespace)
	case !definition.IsObject():
		return nil, errors.New("a type is missing")
	}
	inner := definition.Get("type")
	s := &Schema{kind: kind(inner.Str)}
	var err error
	switch {
	case s.kind == "error":
		s.kind = recordKind
		err = p.parseNamed(s, definition, namespace)
	case s.kind == recordKind || s.kind == enumKind || s.kind == fixedKind:
		err = p.parseNamed(s, definition, namespace)
	case s.kind == arrayKind:
		s.items, err = p.parse(definition.Get("items"), namespace)
	case s.kind == mapKind:
		s.items, err = p.parse(definition.Get("values"), namespace)
	case !slices.Contains(primitives, s.kind):
		return p.parse(inner, namespace)
	}
	s.setLogical(definition)
	s.connectName = definition.Get(`connect\.name`).Str
	return s, err
}

func (p parser) lookUp(name, namespace string) (*Schema, error) {
	if slices.Contains(primitives, kind(name)) {
		return &Schema{kind: kind(name)}, nil
	}
	for _, full := range []string{fullName(name, namespace), name} {
		if s := p.named[full]; s != nil {
			return s, nil
		}
	}
	return nil, fmt.Errorf("the type %q is not defined", name)
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func splitName(full string) (namespace, name string) {
	dot := strings.LastIndexByte(full, '.')
	return full[:max(dot, 0)], full[dot+1:]
}

func (p parser) parseUnion(definition gjson.Result, namespace string) (*Schema, error) {
	s := &Schema{kind: unionKind}
	for _, member := range definition.Array() {
		branch, err := p.parse(member, namespace)
		if err != nil {
			return nil, err
		}
		if branch.kind == unionKind {
			return nil, errors.New("a union holds another")
		}
		s.branches = append(s.branches, branch)
	}
	return s, nil
}

func (p parser) parseNamed(s *Schema, definition gjson.Result, namespace string) error {
	if own := definition.Get("namespace"); own.Type == gjson.String {
		namespace = own.Str
	}
	s.name, s.aliases = fullName(definition.Get("name").Str, namespace), stringsOf(definition.Get("aliases"))
	p.named[s.name] = s
	size := definition.Get("size")
	symbols := definition.Get("symbols")
	fields := definition.Get("fields")
	switch {
	case s.kind == fixedKind && size.Exists() && size.Int() >= 0:
		s.size = size.Int()
	case s.kind == enumKind && symbols.IsArray():
		s.symbols, s.fallback = stringsOf(symbols), definition.Get("default").Str
	case s.kind == recordKind && fields.IsArray():
		return p.parseFields(s, fields)
	default:
		return fmt.Errorf("the %s %q lacks its size, symbols or fields", s.kind, s.name)
	}
	return nil
}

func (p parser) parseFields(record *Schema, definitions gjson.Result) (err error) {
	namespace, _ := splitName(record.name)
	for _, definition := range definitions.Array() {
		f := field{
			name:     definition.Get("name").Str,
			aliases:  stringsOf(definition.Get("aliases")),
			fallback: definition.Get("default"),
		}
		if f.name == "" || record.field(f.name) != nil {
			return fmt.Errorf("a field of %q has no name of its own", record.name)
		}
		f.schema, err = p.parse(definition.Get("type"), namespace)
		if err != nil {
			return fmt.Errorf("field %s: %w", f.name, err)
		}
		record.fields = append(record.fields, f)
	}
	return nil
}

func (s *Schema) field(name string) *field {
	for i := range s.fields {
		if s.fields[i].name == name {
			return &s.fields[i]
		}
	}
	return nil
}

func stringsOf(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.Str)
	}
	return all
}

// mostDigits bounds the work that printing one decimal takes.
const mostDigits = 2400

// setLogical ignores a logical type that is unknown or invalid, as the specification asks.
func (s *Schema) setLogical(definition gjson.Result) {
	name := definition.Get("logicalType").Str
	precision := definition.Get("precision").Int()
	scale := definition.Get("scale").Int()
	var suits bool
	switch name {
	case "decimal":
		suits = (s.kind == bytesKind || s.kind == fixedKind) &&
			precision >= 1 && scale >= 0 && scale <= min(precision, mostDigits)
		s.precision, s.scale = int(precision), int(scale)
	case "big-decimal":
		suits = s.kind == bytesKind
	case "time-millis":
		s.clockUnit = time.Millisecond
	case "time-micros":
		s.clockUnit = time.Microsecond
	case "uuid":
		suits = s.kind == fixedKind && s.size == 16
	default:
		suits = s.kind == timeTypes[name].stored
	}
	if suits {
		s.logical = name
	}
}
