package avro

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/hamba/avro/v2"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// largestJSON stops a few bytes that claim a billion nulls.
const largestJSON = 128 << 20

var (
	errShort   = errors.New("it ends too soon")
	errTooDeep = fmt.Errorf("it is nested more than %d deep", jsonscan.MaxDepth)
)

// AppendJSON appends a message that holds one record and nothing else.
func (s *Schema) AppendJSON(dst, message []byte) ([]byte, error) {
	w := writer{in: message, out: dst}
	if w.value(s.record, 0); w.err == nil && len(w.in) > 0 {
		w.err = fmt.Errorf("%d bytes are left over", len(w.in))
	}
	if w.err != nil {
		return dst, fmt.Errorf("the record is not Avro of the schema %s: %w", s.record.FullName(), w.err)
	}
	return w.out, nil
}

// writer turns Avro into JSON. After its first error it reads only zeros.
type writer struct {
	in, out []byte
	err     error
}

func (w *writer) fail(err error) {
	if w.err == nil {
		w.in, w.err = nil, err
	}
}

func (w *writer) long() int64 {
	value, size := binary.Varint(w.in)
	if size <= 0 {
		w.fail(errShort)
		return 0
	}
	w.in = w.in[size:]
	return value
}

func (w *writer) take(size int64) []byte {
	if size < 0 || size > int64(len(w.in)) {
		w.fail(errShort)
		return make([]byte, 8)
	}
	taken := w.in[:size]
	w.in = w.in[size:]
	return taken
}

func (w *writer) index(count int) (int, bool) {
	index := w.long()
	if index < 0 || index >= int64(count) {
		w.fail(fmt.Errorf("it picks choice %d of %d", index, count))
	}
	return int(index), w.err == nil
}

func (w *writer) value(s avro.Schema, depth int) {
	if depth > jsonscan.MaxDepth {
		w.fail(errTooDeep)
	}
	if w.err != nil {
		return
	}
	switch s := resolve(s).(type) {
	case *avro.PrimitiveSchema:
		w.primitive(s)
	case *avro.UnionSchema:
		w.union(s, depth)
	case *avro.RecordSchema:
		w.out = append(w.out, '{')
		for _, field := range s.Fields() {
			// Avro's names need no escapes.
			w.out = append(append(append(w.out, '"'), field.Name()...), `":`...)
			w.value(field.Type(), depth+1)
			w.out = append(w.out, ',')
		}
		w.close('}')
	case *avro.ArraySchema:
		w.items('[', s.Items(), depth+1)
	case *avro.MapSchema:
		w.items('{', s.Values(), depth+1)
	case *avro.EnumSchema:
		if index, ok := w.index(len(s.Symbols())); ok {
			w.out = append(append(append(w.out, '"'), s.Symbols()[index]...), '"')
		}
	case *avro.FixedSchema:
		w.bytes(w.take(int64(s.Size())), s.Logical())
	default:
		w.out = append(w.out, "null"...)
	}
}

// close ends an object or array whose items were each followed by a comma.
func (w *writer) close(bracket byte) {
	if last := len(w.out) - 1; w.out[last] == ',' {
		w.out = w.out[:last]
	}
	w.out = append(w.out, bracket)
}

func (w *writer) items(opener byte, item avro.Schema, depth int) {
	w.out = append(w.out, opener)
	for count := w.long(); count != 0; count = w.long() {
		if count < 0 {
			count = -count
			w.long() // The block's size in bytes.
		}
		for ; count > 0 && w.err == nil; count-- {
			if opener == '{' {
				w.text()
				w.out = append(w.out, ':')
			}
			w.value(item, depth)
			if w.out = append(w.out, ','); len(w.out) > largestJSON {
				w.fail(errors.New("it holds too many items"))
			}
		}
	}
	w.close(opener + 2)
}

func (w *writer) union(s *avro.UnionSchema, depth int) {
	branches := s.Types()
	index, ok := w.index(len(branches))
	if !ok {
		return
	}
	if branches[index].Type() == avro.Null || !hasMembers(s) {
		w.value(branches[index], depth)
		return
	}
	member := 0
	for _, earlier := range branches[:index] {
		if earlier.Type() != avro.Null {
			member++
		}
	}
	w.out = append(append(append(w.out, `{"`...), memberName(member)...), `":`...)
	w.value(branches[index], depth+1)
	w.out = append(w.out, '}')
}

func (w *writer) primitive(s *avro.PrimitiveSchema) {
	switch s.Type() {
	case avro.String:
		w.text()
	case avro.Int, avro.Long:
		w.integer(w.long(), s.Logical())
	case avro.Double:
		w.out = render.AppendFloat(w.out, math.Float64frombits(binary.LittleEndian.Uint64(w.take(8))), 64)
	case avro.Float:
		w.out = render.AppendFloat(w.out, float64(math.Float32frombits(binary.LittleEndian.Uint32(w.take(4)))), 32)
	case avro.Boolean:
		w.out = strconv.AppendBool(w.out, w.take(1)[0] != 0)
	case avro.Bytes:
		w.bytes(w.take(w.long()), s.Logical())
	default:
		w.out = append(w.out, "null"...)
	}
}

func (w *writer) text() {
	text := w.take(w.long())
	if !utf8.Valid(text) {
		w.fail(errors.New("a string is not UTF-8"))
	}
	w.out = render.AppendJSONString(w.out, text)
}

func (w *writer) integer(value int64, logical avro.LogicalSchema) {
	var meaning avro.LogicalType
	if logical != nil {
		meaning = logical.Type()
	}
	if meaning == avro.TimestampMillis || meaning == avro.LocalTimestampMillis {
		if limit := math.MaxInt64 / datetime.MicrosPerMilli; value > limit || value < -limit {
			w.fail(fmt.Errorf("%d milliseconds is out of range for a time", value))
		}
		value *= datetime.MicrosPerMilli
	}
	switch logicalKinds[meaning] {
	case schema.Date:
		w.out = append(datetime.AppendDate(append(w.out, '"'), value), '"')
	case schema.Timestamp:
		w.out = append(datetime.AppendTimestamp(append(w.out, '"'), value, time.UTC), `Z"`...)
	case schema.TimestampNTZ:
		w.out = append(datetime.AppendTimestamp(append(w.out, '"'), value, time.UTC), '"')
	default:
		w.out = strconv.AppendInt(w.out, value, 10)
	}
}

func (w *writer) bytes(data []byte, logical avro.LogicalSchema) {
	const widestDecimal = 1024
	number, ok := logical.(*avro.DecimalLogicalSchema)
	switch {
	case !ok:
		w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), data), '"')
	case len(data) > widestDecimal:
		w.fail(fmt.Errorf("a decimal takes %d bytes", len(data)))
	default:
		unscaled := new(big.Int).SetBytes(data)
		if len(data) > 0 && data[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(number.Scale())), nil)
		w.out = append(w.out, new(big.Rat).SetFrac(unscaled, unit).FloatString(number.Scale())...)
	}
}
