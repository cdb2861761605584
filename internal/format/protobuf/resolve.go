package protobuf

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/schema"
)

// Target is what messages are read into.
type Target struct {
	// File is the reader's schema, which gives renamed fields their names. It may be nil.
	File *File
	// Columns are the job's. Their types say whether bytes are text, and their names which of a field's names counts.
	Columns []schema.Field
}

// reading says how to write the values of one field, or a whole message.
type reading struct {
	column schema.Kind
	// members are those of a message.
	members []member
}

type member struct {
	name string
	// key is the name in quotes, and a colon.
	key   []byte
	field protoreflect.FieldDescriptor
	isMap bool
	*reading
}

// NewReader returns a reader of one type of message. Its fields go to the columns by name, or else by the name
// that the reader's schema has for their number.
func NewReader(written Message, target Target) *Reader {
	wanted := written.descriptor
	if target.File != nil {
		same, _ := target.File.files.FindDescriptorByName(wanted.FullName()) // It is nil with an error.
		if message, ok := same.(protoreflect.MessageDescriptor); ok {
			wanted = message
		}
	}
	r := resolver{file: written.file, known: map[resolution]*reading{}}
	return &Reader{written, r.message(written.descriptor, wanted, schema.StructOf(target.Columns...))}
}

type resolver struct {
	file *File
	// known holds the readings of messages that go to no struct, so that one inside itself ends.
	known map[resolution]*reading
}

type resolution struct {
	written, wanted protoreflect.MessageDescriptor
	column          schema.Kind
}

// message takes the zero type for a column that the job does not declare.
func (r resolver) message(written, wanted protoreflect.MessageDescriptor, column schema.Type) *reading {
	x := &reading{column: column.Kind}
	if column.Kind != schema.Struct {
		key := resolution{written, wanted, column.Kind}
		if known := r.known[key]; known != nil {
			return known
		}
		r.known[key], column = x, schema.Type{}
	}
	for i := range written.Fields().Len() {
		own := written.Fields().Get(i)
		counterpart := counterpartOf(own, wanted)
		declared := false
		for _, name := range slices.Compact([]string{counterpart.TextName(), own.TextName()}) {
			if at := schema.Index(column.Fields, name); at >= 0 {
				x.members = append(x.members, r.member(name, own, counterpart, column.Fields[at].Type))
				declared = true
			}
		}
		if !declared {
			x.members = append(x.members, r.member(counterpart.TextName(), own, counterpart, schema.Type{}))
		}
	}
	return x
}

// counterpartOf returns the reader's field for one of the writer's, or else that one itself.
func counterpartOf(
	own protoreflect.FieldDescriptor, wanted protoreflect.MessageDescriptor,
) protoreflect.FieldDescriptor {
	if same := wanted.Fields().ByName(own.Name()); same != nil {
		return same
	}
	// A number that came back with another type is a new field, and not a new name.
	renamed := wanted.Fields().ByNumber(own.Number())
	if renamed != nil && isAlike(own, renamed) && own.ContainingMessage().Fields().ByName(renamed.Name()) == nil {
		return renamed
	}
	return own
}

// compatibleKinds maps a kind to the one that it may be changed to without breaking old messages.
var compatibleKinds = map[protoreflect.Kind]protoreflect.Kind{
	protoreflect.Int32Kind: protoreflect.Int64Kind, protoreflect.Uint32Kind: protoreflect.Uint64Kind,
	protoreflect.Sint32Kind: protoreflect.Sint64Kind, protoreflect.StringKind: protoreflect.BytesKind,
}

func isAlike(a, b protoreflect.FieldDescriptor) bool {
	sameKind := a.Kind() == b.Kind() || compatibleKinds[a.Kind()] == b.Kind() || compatibleKinds[b.Kind()] == a.Kind()
	return sameKind && (a.Cardinality() == protoreflect.Repeated) == (b.Cardinality() == protoreflect.Repeated)
}

func (r resolver) member(name string, own, counterpart protoreflect.FieldDescriptor, column schema.Type) member {
	m := member{name: name, key: jsonscan.AppendKey(nil, name), field: own, isMap: r.file.isMap(own)}
	if m.isMap && !own.IsMap() && column.Kind == schema.Array {
		m.isMap = false // The job takes the entries as they are spelled.
	}
	if own.Cardinality() == protoreflect.Repeated && (column.Kind == schema.Array || column.Kind == schema.Map) {
		column = column.Fields[len(column.Fields)-1].Type
	} else if own.Cardinality() == protoreflect.Repeated {
		column = schema.Type{}
	}
	if m.isMap {
		_, own = entryOf(own)
		if counterpart.Message() != nil {
			_, counterpart = entryOf(counterpart)
		}
	}
	switch {
	case own.Message() == nil:
		m.reading = &reading{column: column.Kind}
	case counterpart == nil || counterpart.Message() == nil:
		m.reading = r.message(own.Message(), own.Message(), column)
	default:
		m.reading = r.message(own.Message(), counterpart.Message(), column)
	}
	return m
}
