package avro

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/format/cell"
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

// Reader writes the records of one schema as JSON. It is safe for concurrent use.
type Reader struct {
	name string
	root *reading
	// prefix, unless nil, opens an object of which each record is the last member.
	prefix []byte
}

// AppendJSON appends a message that holds one record and nothing else.
func (r *Reader) AppendJSON(dst, message []byte) ([]byte, error) {
	w := writer{in: message, out: dst}
	w.row(r)
	if w.err == nil && len(w.in) > 0 {
		w.err = fmt.Errorf("%d bytes are left over", len(w.in))
	}
	if w.err != nil {
		return dst, fmt.Errorf("the record is not Avro of the schema %s: %w", r.name, w.err)
	}
	return w.out, nil
}

// writer turns Avro into JSON. After its first error it reads only zeros. A value that no column can hold is
// no error here: it is written as a phrase, which the scanner rejects if the job uses it.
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

// row writes a whole record. One that is null is a row of nulls.
func (w *writer) row(r *Reader) {
	start := len(w.out)
	w.out = append(w.out, r.prefix...)
	w.value(r.root, 0)
	if r.prefix != nil {
		w.out = append(w.out, '}')
	} else if string(w.out[start:]) == "null" {
		w.out = append(w.out[:start], "{}"...)
	}
}

func (w *writer) value(x *reading, depth int) {
	if depth > jsonscan.MaxDepth {
		w.fail(errTooDeep)
	}
	if len(w.out) > largestJSON {
		w.fail(errors.New("it holds too many items"))
	}
	start := len(w.out)
	switch {
	case w.err != nil:
	case x.wrapped != nil:
		w.out = append(w.out, '{')
		w.member(*x.wrapped, depth)
		w.out = jsonscan.AppendCloser(w.out, '}')
	case x.misfit:
		w.plain(x, depth)
		w.out = jsonscan.AppendQuoted(w.out[:start], "a new branch, "+cmp.Or(x.written.name, string(x.written.kind)))
	default:
		w.plain(x, depth)
	}
}

func (w *writer) member(m member, depth int) {
	w.out = append(w.out, m.key...)
	w.value(m.reading, depth+1)
	w.out = append(w.out, ',')
}

func (w *writer) plain(x *reading, depth int) {
	switch x.written.kind {
	case stringKind, bytesKind:
		w.bytes(x, w.take(w.long()))
	case intKind, longKind:
		w.integer(x, w.long())
	case unionKind:
		if at, ok := w.index(len(x.branches)); ok {
			w.value(x.branches[at], depth)
		}
	case recordKind:
		w.record(x, depth)
	case doubleKind:
		w.out = render.AppendFloat(w.out, math.Float64frombits(binary.LittleEndian.Uint64(w.take(8))), 64)
	case floatKind:
		w.float(x, math.Float32frombits(binary.LittleEndian.Uint32(w.take(4))))
	case booleanKind:
		w.out = strconv.AppendBool(w.out, w.take(1)[0] != 0)
	case enumKind:
		if at, ok := w.index(len(x.symbols)); ok {
			w.out = jsonscan.AppendQuoted(w.out, x.symbols[at])
		}
	case arrayKind:
		w.items('[', ']', x.items, depth+1)
	case mapKind:
		w.items('{', '}', x.items, depth+1)
	case fixedKind:
		w.bytes(x, w.take(x.written.size))
	default:
		w.out = append(w.out, "null"...)
	}
}

func (w *writer) record(x *reading, depth int) {
	w.out = append(w.out, '{')
	for _, members := range x.fields {
		start := w.in
		for _, m := range members {
			w.in = start
			w.member(m, depth)
		}
	}
	rest := w.in
	for _, d := range x.defaults {
		w.in = d.encoded
		w.member(d.member, depth)
	}
	w.in, w.out = rest, jsonscan.AppendCloser(w.out, '}')
}

func (w *writer) items(opener, closer byte, item *reading, depth int) {
	w.out = append(w.out, opener)
	for count := w.long(); count != 0 && w.err == nil; count = w.long() {
		if count < 0 {
			count = -count
			w.long() // The block's size in bytes.
		}
		for ; count > 0 && w.err == nil; count-- {
			if opener == '{' {
				w.out = append(jsonscan.AppendQuoted(w.out, w.take(w.long())), ':')
			}
			w.value(item, depth)
			w.out = append(w.out, ',')
		}
	}
	w.out = jsonscan.AppendCloser(w.out, closer)
}

func (w *writer) float(x *reading, value float32) {
	size := 32
	if x.column == schema.Double {
		size = 64
	}
	w.out = render.AppendFloat(w.out, float64(value), size)
}

func (w *writer) integer(x *reading, value int64) {
	switch unit := x.typed.clockUnit; {
	case x.column == schema.Time && unit != 0 && uint64(value) < uint64(24*time.Hour/unit):
		w.out = append(datetime.AppendClock(append(w.out, '"'), value*unit.Microseconds()), '"')
	case x.typed.logical != "" && !x.column.IsIntegral():
		w.time(timeTypes[x.typed.logical], value)
	case x.promoted == floatKind && x.column.IsFloating():
		w.float(x, float32(value))
	case x.promoted == doubleKind && x.column.IsFloating():
		w.out = render.AppendFloat(w.out, float64(value), 64)
	default:
		w.out = strconv.AppendInt(w.out, value, 10)
	}
}

func (w *writer) time(t timeType, count int64) {
	const mostMillis = math.MaxInt64 / datetime.MicrosPerMilli
	micros := count
	w.out = append(w.out, '"')
	switch {
	case t.column == schema.Date:
		w.out = append(datetime.AppendDate(w.out, count), '"')
		return
	case t.unit == time.Nanosecond:
		micros = datetime.FloorDiv(count, 1000)
	case t.unit == time.Millisecond && (count > mostMillis || count < -mostMillis):
		w.out = fmt.Appendf(w.out, `%d ms after 1970"`, count)
		return
	case t.unit == time.Millisecond:
		micros *= datetime.MicrosPerMilli
	}
	w.out = datetime.AppendTimestamp(w.out, micros, time.UTC)
	if t.column == schema.Timestamp {
		w.out = append(w.out, 'Z')
	}
	w.out = append(w.out, '"')
}

// bytes writes a string, bytes or a fixed type, as text or as base64 by its column.
func (w *writer) bytes(x *reading, data []byte) {
	logical := x.typed.logical
	isText := x.column == schema.String || x.promoted == stringKind || x.written.kind == stringKind
	switch {
	case w.err != nil:
	case x.column == schema.Binary:
		w.base64(data)
	case logical == "decimal":
		w.decimal(data, int64(x.typed.scale))
	case logical == "big-decimal":
		inner := writer{in: data}
		unscaled, scale := inner.take(inner.long()), inner.long()
		if inner.err != nil {
			w.fail(inner.err)
		}
		w.decimal(unscaled, scale)
	case logical == "uuid":
		w.out = jsonscan.AppendQuoted(w.out, uuid.UUID(data).String())
	case isText:
		w.out = jsonscan.AppendQuoted(w.out, data)
	default:
		w.base64(data)
	}
}

func (w *writer) base64(data []byte) {
	w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), data), '"')
}

func (w *writer) decimal(unscaled []byte, scale int64) {
	const mostBytes = 1024
	if len(unscaled) > mostBytes || scale > mostDigits || scale < -mostDigits {
		w.out = append(w.out, `"a decimal of thousands of digits"`...)
		return
	}
	w.out = cell.AppendUnscaled(w.out, unscaled, int(scale))
}
