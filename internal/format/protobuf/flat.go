package protobuf

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// flatReader puts a message's plain values straight into columns. It gives what the way through JSON would, and
// leaves to that any message with a field that is nested, repeated, unknown or out of its order.
type flatReader struct {
	// byNumber has no entry for a field that is not plain.
	byNumber []*flatField
	// wanted has a field for each column, or nil.
	wanted []*flatField
}

type flatField struct {
	kind        protoreflect.Kind
	wire        protowire.Type
	enum        protoreflect.EnumDescriptor
	hasPresence bool

	// The rest is of the message in hand.
	isSet  bool
	number uint64
	bytes  []byte
}

var wireTypes = map[protoreflect.Kind]protowire.Type{
	protoreflect.StringKind: protowire.BytesType, protoreflect.BytesKind: protowire.BytesType,
	protoreflect.MessageKind: protowire.BytesType, protoreflect.DoubleKind: protowire.Fixed64Type,
	protoreflect.Fixed64Kind: protowire.Fixed64Type, protoreflect.Sfixed64Kind: protowire.Fixed64Type,
	protoreflect.FloatKind: protowire.Fixed32Type, protoreflect.Fixed32Kind: protowire.Fixed32Type,
	protoreflect.Sfixed32Kind: protowire.Fixed32Type,
}

const highestFlatNumber = 2047

// Flat returns a quicker way than JSON into some of the target's columns, or nil if there is none.
func (r *Reader) Flat(wanted []schema.Field) cell.RowReader {
	if isWellKnown(r.descriptor) {
		return nil
	}
	f := &flatReader{wanted: make([]*flatField, len(wanted))}
	for _, m := range r.root.members {
		at, field := schema.Index(wanted, m.name), f.add(m.field)
		if at < 0 {
			continue
		}
		if field == nil || f.wanted[at] != nil || wanted[at].Name != m.name || !field.fits(wanted[at].Type.Kind) {
			return nil
		}
		f.wanted[at] = field
	}
	return f
}

// add returns nil for a field that is not plain.
func (f *flatReader) add(d protoreflect.FieldDescriptor) *flatField {
	isNested := d.Message() != nil && (d.Message().FullName() != "google.protobuf.Timestamp" ||
		d.Kind() != protoreflect.MessageKind)
	isAlternative := d.ContainingOneof() != nil && !d.ContainingOneof().IsSynthetic()
	number := int(d.Number())
	if isNested || isAlternative || d.Cardinality() == protoreflect.Repeated || number > highestFlatNumber {
		return nil
	}
	f.byNumber = append(f.byNumber, make([]*flatField, max(number+1-len(f.byNumber), 0))...)
	if f.byNumber[number] == nil {
		f.byNumber[number] = &flatField{
			kind: d.Kind(), wire: wireTypes[d.Kind()], enum: d.Enum(), hasPresence: d.HasPresence(),
		}
	}
	return f.byNumber[number]
}

func (f *flatField) fits(column schema.Kind) bool {
	switch f.kind {
	case protoreflect.Int32Kind, protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Uint32Kind:
		return column.IsIntegral()
	case protoreflect.StringKind:
		return column == schema.String
	case protoreflect.EnumKind:
		return column == schema.String && f.enum.FullName() != "google.protobuf.NullValue"
	case protoreflect.DoubleKind:
		return column == schema.Double
	case protoreflect.BoolKind:
		return column == schema.Boolean
	case protoreflect.MessageKind:
		return column == schema.Timestamp
	default:
		return false
	}
}

func (f *flatReader) AppendRow(columns []*column.Vector, message []byte) bool {
	for _, field := range f.wanted {
		if field != nil {
			field.isSet, field.number, field.bytes = false, 0, nil
		}
	}
	if !f.parse(message) {
		return false
	}
	for i, field := range f.wanted {
		if field == nil || field.hasPresence && !field.isSet {
			columns[i].AppendNull()
		} else if !field.appendTo(columns[i]) {
			return false
		}
	}
	return true
}

func (f *flatReader) parse(message []byte) bool {
	for last := uint64(0); len(message) > 0; {
		tag, size := uint64(message[0]), 1
		if tag >= 0x80 {
			tag, size = protowire.ConsumeVarint(message)
		}
		number := tag >> 3
		if size < 0 || number <= last || number >= uint64(len(f.byNumber)) {
			return false
		}
		field := f.byNumber[number]
		if field == nil || protowire.Type(tag&7) != field.wire {
			return false
		}
		taken := field.consume(message[size:])
		if taken < 0 {
			return false
		}
		message, last = message[size+taken:], number
	}
	return true
}

// consume takes a value, and returns its size or a negative number.
func (f *flatField) consume(data []byte) (size int) {
	const malformed = -1
	f.isSet = true
	switch f.wire {
	case protowire.VarintType:
		f.number, size = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		f.number, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		_, size = protowire.ConsumeFixed32(data)
	default:
		if len(data) > 0 && data[0] < 0x80 && int(data[0]) < len(data) {
			size = 1 + int(data[0])
			f.bytes = data[1:size]
		} else {
			f.bytes, size = protowire.ConsumeBytes(data)
		}
	}
	if f.kind == protoreflect.StringKind && !column.IsUTF8(f.bytes) || f.kind == protoreflect.MessageKind &&
		!f.readTime() {
		return malformed
	}
	return size
}

// readTime turns the bytes of a Timestamp into a number of microseconds.
func (f *flatField) readTime() bool {
	const secondsTag, nanosTag, perSecond = 1 << 3, 2 << 3, 1_000_000
	seconds, rest := cutVarintField(f.bytes, secondsTag)
	nanos, rest := cutVarintField(rest, nanosTag)
	f.number = seconds*perSecond + nanos/1000
	return len(rest) == 0 && seconds < cell.EndOfPlainTime/perSecond && nanos < 1e9 && nanos%1000 == 0
}

// cutVarintField returns zero and all of data, unless that starts with the field.
func cutVarintField(data []byte, tag byte) (value uint64, rest []byte) {
	if len(data) == 0 || data[0] != tag {
		return 0, data
	}
	value, size := protowire.ConsumeVarint(data[1:])
	if size < 0 {
		return 0, data
	}
	return value, data[1+size:]
}

func (f *flatField) appendTo(v *column.Vector) bool {
	value := int64(f.number)
	switch f.kind {
	case protoreflect.StringKind:
		v.AppendBytes(f.bytes)
		return true
	case protoreflect.EnumKind:
		named := f.enum.Values().ByNumber(protoreflect.EnumNumber(value))
		if named != nil {
			v.AppendString(string(named.Name()))
		}
		return named != nil
	case protoreflect.DoubleKind:
		float := math.Float64frombits(f.number)
		v.AppendFloat(float)
		return !math.IsNaN(float) && !math.IsInf(float, 0)
	case protoreflect.BoolKind:
		value = int64(min(f.number, 1))
	case protoreflect.Int32Kind:
		value = int64(int32(value))
	case protoreflect.Uint32Kind:
		value = int64(uint32(value))
	case protoreflect.Sint64Kind:
		value = protowire.DecodeZigZag(f.number)
	default:
	}
	v.AppendInt(value)
	return cell.Fits(value, v.Type.Kind)
}
