package avro

import (
	"cmp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/schema"
)

// Target is what records are read into.
type Target struct {
	// Schema is the reader's schema, which gives defaults, aliases and promotions. It may be nil.
	Schema *Schema
	// Outdated is set if the writer's schema may be the newer. Then a symbol that the reader's enum lacks is kept.
	Outdated bool
	// Columns are the job's. Their types say whether bytes are text, and their names which of a field's names counts.
	Columns []schema.Field
	// Connect asks for the JSON of Kafka Connect, with its schema. Nothing else here counts then.
	Connect bool
}

// reading says how to write the values of one of the writer's types.
type reading struct {
	written *Schema
	// typed is the schema whose logical type counts, and promoted the kind that the reader wants.
	typed    *Schema
	promoted kind
	column   schema.Kind

	symbols  []string
	items    *reading
	branches []*reading
	// fields has an entry for each written field, with a member for each name that it goes by.
	fields   [][]member
	defaults []defaultMember
	// wrapped is set where the value is the only member of an object.
	wrapped *member
	// misfit is set for a value that has no place in the reader's union.
	misfit bool
}

type member struct {
	name string
	// key is the name in quotes, and a colon.
	key []byte
	*reading
}

type defaultMember struct {
	member
	encoded []byte
}

// NewReader returns a reader of what was written with one schema. It follows Avro's rules of resolution, but
// fails no schema: where those rules give up, a value keeps the writer's type and a missing field is null.
func NewReader(written *Schema, target Target) *Reader {
	if target.Connect {
		return newConnectReader(written)
	}
	r := resolver{outdated: target.Outdated, records: map[[2]*Schema]*reading{}}
	wanted := cmp.Or(target.Schema, written)
	columns := schema.StructOf(target.Columns...)
	name := cmp.Or(written.name, string(written.kind))
	if isOneValue(written, columns) {
		return &Reader{name: name, root: &reading{wrapped: r.member(valueColumn, written, wanted, columns)}}
	}
	return &Reader{name: name, root: r.resolve(written, wanted, columns)}
}

// isOneValue reports whether messages are the one column value, rather than objects of columns.
func isOneValue(written *Schema, columns schema.Type) bool {
	members := written.members()
	if slices.ContainsFunc(members, func(m *Schema) bool { return len(m.fields) > 0 }) {
		return false
	}
	isObject := written.hasMembers() || written.kind == mapKind || written.kind == recordKind
	return !isObject || declares(columns, valueColumn)
}

type resolver struct {
	outdated bool
	// plain is set if logical types do not count.
	plain bool
	// records holds the readings of records that go to no struct, so that one inside itself ends.
	records map[[2]*Schema]*reading
}

func declares(column schema.Type, name string) bool {
	return column.Kind == schema.Struct && schema.Index(column.Fields, name) >= 0
}

func declaresMembers(column schema.Type) bool {
	return column.Kind == schema.Struct && slices.ContainsFunc(column.Fields, func(f schema.Field) bool {
		number, found := strings.CutPrefix(strings.ToLower(f.Name), "member")
		return found && number != "" && strings.Trim(number, "0123456789") == ""
	})
}

// member resolves a value that goes by a name in an object, whose column is parent.
func (r resolver) member(name string, written, wanted *Schema, parent schema.Type) *member {
	var column schema.Type
	if declares(parent, name) {
		column = parent.Fields[schema.Index(parent.Fields, name)].Type
	}
	return &member{name, jsonscan.AppendKey(nil, name), r.resolve(written, wanted, column)}
}

// resolve takes the zero type for a column that the job does not declare.
func (r resolver) resolve(written, wanted *Schema, column schema.Type) *reading {
	asMembers := declaresMembers(column)
	if asMembers && !wanted.hasMembers() {
		wanted = written
	}
	// Where the value stays JSON, it shows its branch if both schemas would.
	isJSON := column.Kind == schema.Null || column.Kind == schema.String
	asMembers = wanted.hasMembers() && (asMembers || isJSON && written.hasMembers())
	if written.kind != unionKind {
		return r.branch(written, wanted, column, asMembers)
	}
	union := &reading{written: written}
	for _, branch := range written.branches {
		union.branches = append(union.branches, r.branch(branch, wanted, column, asMembers))
	}
	return union
}

// branch resolves a type that is no union.
func (r resolver) branch(written, wanted *Schema, column schema.Type, asMembers bool) *reading {
	members := wanted.members()
	at := bestMatch(written, members)
	switch {
	case at < 0:
		x := r.value(written, written, column)
		if asMembers && written.kind != nullKind && column.Kind == schema.Struct {
			x.misfit = true
		}
		return x
	case asMembers:
		return &reading{wrapped: r.member(memberName(at), written, members[at], column)}
	default:
		return r.value(written, members[at], column)
	}
}

var promotions = map[kind][]kind{
	intKind: {longKind, floatKind, doubleKind}, longKind: {floatKind, doubleKind}, floatKind: {doubleKind},
	stringKind: {bytesKind}, bytesKind: {stringKind},
}

// bestMatch returns the place of the same type among candidates, or else of the first that can take it, or -1.
func bestMatch(written *Schema, candidates []*Schema) int {
	for _, matches := range []func(*Schema) bool{
		func(c *Schema) bool { return c.kind == written.kind && c.name == written.name },
		func(c *Schema) bool {
			return c.kind == written.kind && (c.goesBy(written.name) || written.goesBy(c.name))
		},
		func(c *Schema) bool { return slices.Contains(promotions[written.kind], c.kind) },
	} {
		if at := slices.IndexFunc(candidates, matches); at >= 0 {
			return at
		}
	}
	return -1
}

// goesBy reports whether a type has the name, or has it as an alias. Namespaces do not count.
func (s *Schema) goesBy(fullName string) bool {
	_, name := splitName(fullName)
	return slices.ContainsFunc(append([]string{s.name}, s.aliases...), func(own string) bool {
		_, own = splitName(own)
		return own == name
	})
}

// value resolves two types that match.
func (r resolver) value(written, wanted *Schema, column schema.Type) *reading {
	x := &reading{written: written, typed: written, promoted: wanted.kind, column: column.Kind}
	if written.logical == "" && written.kind != stringKind && written.size == wanted.size {
		x.typed = wanted
	}
	if r.plain {
		x.typed = &Schema{}
	}
	switch written.kind {
	case recordKind:
		return r.record(x, wanted, column)
	case arrayKind, mapKind:
		var items schema.Type
		if column.Kind == schema.Array || column.Kind == schema.Map {
			items = column.Fields[len(column.Fields)-1].Type
		}
		x.items = r.resolve(written.items, wanted.items, items)
	case enumKind:
		x.symbols = slices.Clone(written.symbols)
		for i, symbol := range x.symbols {
			if wanted.fallback != "" && !r.outdated && !slices.Contains(wanted.symbols, symbol) {
				x.symbols[i] = wanted.fallback
			}
		}
	default:
	}
	return x
}

func (r resolver) record(x *reading, wanted *Schema, column schema.Type) *reading {
	if column.Kind != schema.Struct {
		pair := [2]*Schema{x.written, wanted}
		if known := r.records[pair]; known != nil {
			return known
		}
		r.records[pair] = x
	}
	filled := map[string]bool{}
	for _, own := range x.written.fields {
		counterpart := counterpartOf(own, x.written, wanted)
		var members []member
		for _, name := range namesOf(own, counterpart, x.written, column) {
			members = append(members, *r.member(name, own.schema, counterpart.schema, column))
			filled[name] = true
		}
		x.fields, filled[counterpart.name] = append(x.fields, members), true
	}
	for _, f := range wanted.fields {
		// A default that no column takes would only clutter _rescued.
		if filled[f.name] || column.Kind == schema.Struct && !declares(column, f.name) {
			continue
		}
		if encoded, ok := appendDefault(nil, f.schema, f.fallback, 0); ok {
			x.defaults = append(x.defaults, defaultMember{*r.member(f.name, f.schema, f.schema, column), encoded})
		}
	}
	return x
}

// counterpartOf returns the reader's field for one of the writer's, or else that one itself.
// The writer's aliases count too, since its schema may be the newer.
func counterpartOf(own field, written, wanted *Schema) field {
	if same := wanted.field(own.name); same != nil {
		return *same
	}
	for _, f := range wanted.fields {
		isAlias := slices.Contains(f.aliases, own.name) || slices.Contains(own.aliases, f.name)
		if isAlias && written.field(f.name) == nil {
			return f
		}
	}
	return own
}

// namesOf returns all of a field's names that the job declares, or else the reader's name for it.
func namesOf(own, counterpart field, written *Schema, column schema.Type) (names []string) {
	for _, name := range slices.Concat([]string{counterpart.name, own.name}, counterpart.aliases, own.aliases) {
		isFree := name == own.name || written.field(name) == nil
		if isFree && declares(column, name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if names == nil {
		return []string{counterpart.name}
	}
	return names
}
