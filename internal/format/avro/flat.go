package avro

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// flatReader puts a record's plain values straight into columns. It gives what the way through JSON would, and
// leaves to that any value that takes converting or explaining.
type flatReader struct {
	fields, defaults []flatField
	// absent lists the columns that no field fills.
	absent []int
	writer
}

type flatField struct {
	*flatValue
	// column is -1 for a field that is passed over.
	column int
	// encoded is a default.
	encoded []byte
}

// flatValue is a reading, with its way into a column settled.
type flatValue struct {
	*reading
	form     form
	branches []*flatValue
	// factor turns a time into microseconds.
	factor int64
}

// form is a pair of an Avro type and a column's.
type form uint8

const (
	otherForm form = iota
	nullForm
	unionForm
	integerForm
	timestampForm
	dateForm
	textForm
	decimalForm
	doubleForm
	booleanForm
	symbolForm
)

// Flat returns a quicker way than JSON into some of the target's columns, or nil if there is none.
func (r *Reader) Flat(wanted []schema.Field) cell.RowReader {
	if r.prefix != nil || r.root.wrapped != nil || r.root.written.kind != recordKind {
		return nil
	}
	f := new(flatReader)
	isFilled, isFlat := make([]bool, len(wanted)), true
	place := func(m member, encoded []byte) flatField {
		at := schema.Index(wanted, m.name)
		if at >= 0 {
			isFlat = isFlat && !isFilled[at] && wanted[at].Name == m.name && !wanted[at].Type.Kind.IsNested()
			isFilled[at] = true
		}
		return flatField{flatten(m.reading, at >= 0), at, encoded}
	}
	for _, members := range r.root.fields {
		f.fields = append(f.fields, place(members[0], nil))
		isFlat = isFlat && len(members) == 1
	}
	for _, d := range r.root.defaults {
		f.defaults = append(f.defaults, place(d.member, d.encoded))
	}
	for i := range wanted {
		if !isFilled[i] {
			f.absent = append(f.absent, i)
		}
	}
	if !isFlat {
		return nil
	}
	return f
}

func flatten(x *reading, isWanted bool) *flatValue {
	v := &flatValue{reading: x}
	if x.wrapped != nil || x.misfit {
		return v
	}
	kind := x.written.kind
	if kind == unionKind {
		for _, branch := range x.branches {
			v.branches = append(v.branches, flatten(branch, isWanted))
		}
		v.form = unionForm
		return v
	}
	logical, isInteger := x.typed.logical, kind == intKind || kind == longKind
	goesTo := func(column schema.Kind) bool { return !isWanted || x.column == column }
	switch when := timeTypes[logical]; {
	case kind == nullKind:
		v.form = nullForm
	case isInteger && (!isWanted || x.column.IsIntegral()):
		v.form = integerForm
	case isInteger && when.column == schema.Date && goesTo(schema.Date):
		v.form = dateForm
	case isInteger && when.unit >= time.Microsecond && goesTo(when.column):
		v.form, v.factor = timestampForm, when.unit.Microseconds()
	case kind == stringKind && logical == "" && goesTo(schema.String):
		v.form = textForm
	case kind == bytesKind && logical == "decimal" && goesTo(schema.Decimal):
		v.form = decimalForm
	case kind == doubleKind && goesTo(schema.Double):
		v.form = doubleForm
	case kind == booleanKind && goesTo(schema.Boolean):
		v.form = booleanForm
	case kind == enumKind && goesTo(schema.String) && !slices.ContainsFunc(x.symbols, isNotText):
		v.form = symbolForm
	}
	return v
}

func isNotText(s string) bool { return !utf8.ValidString(s) }

func (f *flatReader) AppendRow(columns []*column.Vector, message []byte) bool {
	f.in, f.err = message, nil
	for i := range f.fields {
		if !f.field(&f.fields[i], columns) {
			return false
		}
	}
	if len(f.in) > 0 {
		return false
	}
	for i := range f.defaults {
		f.in = f.defaults[i].encoded
		if !f.field(&f.defaults[i], columns) {
			return false
		}
	}
	for _, i := range f.absent {
		columns[i].AppendNull()
	}
	return f.err == nil
}

func (f *flatReader) field(field *flatField, columns []*column.Vector) bool {
	x := field.flatValue
	for x.form == unionForm {
		at, ok := f.index(len(x.branches))
		if !ok {
			return false
		}
		x = x.branches[at]
	}
	if field.column < 0 {
		return f.pass(x)
	}
	return f.append(x, columns[field.column])
}

// pass reports whether any text in the value is UTF-8, as it must be even where the job has no use for it.
func (f *flatReader) pass(x *flatValue) bool {
	switch x.form {
	case integerForm:
		f.long()
	case textForm:
		return column.IsUTF8(f.sized())
	case decimalForm:
		f.sized()
	case doubleForm:
		f.take(8)
	case booleanForm:
		f.take(1)
	default:
		f.out = f.out[:0]
		f.value(x.reading, 1)
		return utf8.Valid(f.out)
	}
	return true
}

func (f *flatReader) append(x *flatValue, v *column.Vector) (ok bool) {
	switch x.form {
	case nullForm:
		v.AppendNull()
		return true
	case integerForm:
		value := f.long()
		v.AppendInt(value)
		return cell.Fits(value, v.Type.Kind)
	case timestampForm:
		count := f.long()
		v.AppendInt(count * x.factor)
		return count >= 0 && count < cell.EndOfPlainTime/x.factor
	case dateForm:
		days := f.long()
		v.AppendInt(days)
		return days >= 0 && days < cell.EndOfPlainTime/datetime.MicrosPerDay
	case textForm:
		text := f.sized()
		v.AppendBytes(text)
		return column.IsUTF8(text)
	case decimalForm:
		unscaled, fits := smallInteger(f.sized())
		return fits && x.typed.scale >= 0 && cell.AppendExactDecimal(v, unscaled, x.typed.scale)
	case doubleForm:
		value := math.Float64frombits(binary.LittleEndian.Uint64(f.take(8)))
		v.AppendFloat(value)
		return !math.IsNaN(value) && !math.IsInf(value, 0)
	case booleanForm:
		v.AppendInt(int64(min(f.take(1)[0], 1)))
		return true
	case symbolForm:
		at, ok := f.index(len(x.symbols))
		if ok {
			v.AppendString(x.symbols[at])
		}
		return ok
	default:
		return false
	}
}

// sized takes bytes after their length, which is mostly one byte itself.
func (f *flatReader) sized() []byte {
	const longOrNegative = 0x81
	if in := f.in; len(in) > 0 && in[0]&longOrNegative == 0 && int(in[0]>>1) < len(in) {
		end := 1 + int(in[0]>>1)
		f.in = in[end:]
		return in[1:end]
	}
	return f.take(f.long())
}

// smallInteger reads a big-endian two's complement of under eight bytes.
func smallInteger(stored []byte) (value int64, fits bool) {
	if len(stored) == 0 || len(stored) >= 8 {
		return 0, false
	}
	value = int64(int8(stored[0]))
	for _, next := range stored[1:] {
		value = value<<8 | int64(next)
	}
	return value, true
}
