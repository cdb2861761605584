// Package variant reads and builds values of the type VARIANT, in Parquet's binary encoding.
//
// A vector holds each as one run of bytes: the metadata, which is a dictionary of the names of members and
// gives its own length, and then the value. Bytes from outside are checked once, by [Join], and trusted after that.
package variant

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Kind is what a value is.
type Kind uint8

// The kinds. Spark has no type for TimeOfDay, UUID and those in nanoseconds.
const (
	Null Kind = iota
	Boolean
	Long
	Double
	Float
	Decimal
	Date
	Timestamp
	TimestampNTZ
	TimeOfDay
	TimestampNanos
	TimestampNTZNanos
	Binary
	String
	UUID
	Object
	Array
)

// The low two bits of a value's first byte. The other six depend on them.
const (
	primitive = iota
	shortString
	object
	array
)

// lengthFirst is the size of a primitive that starts with four bytes of length.
const lengthFirst = -1

// primitives are by their number in the encoding.
var primitives = [...]struct {
	kind Kind
	size int
}{
	{Null, 0}, {Boolean, 0}, {Boolean, 0}, {Long, 1}, {Long, 2}, {Long, 4}, {Long, 8}, {Double, 8},
	{Decimal, 5}, {Decimal, 9}, {Decimal, 17}, {Date, 4}, {Timestamp, 8}, {TimestampNTZ, 8}, {Float, 4},
	{Binary, lengthFirst}, {String, lengthFirst},
	{TimeOfDay, 8}, {TimestampNanos, 8}, {TimestampNTZNanos, 8}, {UUID, 16},
}

const trueNumber = 1

// Value is a view of a variant, or of a part of one. Each accessor is for values of some kinds only.
type Value struct {
	names dictionary
	// data starts with the value, and may run on past it.
	data []byte
}

// Of views a row of a vector.
func Of(stored []byte) Value {
	names := dictionaryOf(stored)
	return Value{names, stored[names.size():]}
}

// Split returns the two parts of a row of a vector.
func Split(stored []byte) (metadata, value []byte) {
	size := dictionaryOf(stored).size()
	return stored[:size], stored[size:]
}

// unsigned reads a little-endian number of one to four bytes.
func unsigned(data []byte, width int) (n int) {
	for i, b := range data[:width] {
		n |= int(b) << (8 * i)
	}
	return n
}

// dictionary is metadata: a header, a count, one more offset than that, and the names.
type dictionary struct {
	data         []byte
	width, count int
}

func dictionaryOf(metadata []byte) dictionary {
	width := int(metadata[0]>>6) + 1
	return dictionary{metadata, width, unsigned(metadata[1:], width)}
}

func (d dictionary) start(id int) int {
	return 1 + (d.count+2)*d.width + unsigned(d.data[1+(id+1)*d.width:], d.width)
}

func (d dictionary) size() int          { return d.start(d.count) }
func (d dictionary) name(id int) []byte { return d.data[d.start(id):d.start(id+1)] }

func (v Value) basicType() byte { return v.data[0] & 3 }
func (v Value) header() int     { return int(v.data[0] >> 2) }

// Kind returns what the value is.
func (v Value) Kind() Kind {
	switch v.basicType() {
	case shortString:
		return String
	case object:
		return Object
	case array:
		return Array
	default:
		return primitives[v.header()].kind
	}
}

// Bytes returns a String, Binary or UUID, and for any other kind but a container its encoded value.
func (v Value) Bytes() []byte {
	if v.basicType() == shortString {
		return v.data[1 : 1+v.header()]
	}
	if size := primitives[v.header()].size; size != lengthFirst {
		return v.data[1 : 1+size]
	}
	return v.data[5 : 5+unsigned(v.data[1:], 4)]
}

// Int returns a Boolean as 0 or 1, a Long, or a date or time in its unit.
func (v Value) Int() int64 {
	if v.header() == trueNumber {
		return 1
	}
	return signed(v.Bytes())
}

func signed(data []byte) int64 {
	var word [8]byte
	spare := 64 - 8*copy(word[:], data)
	return int64(binary.LittleEndian.Uint64(word[:])) << spare >> spare
}

// Float returns a Float or a Double.
func (v Value) Float() float64 {
	if v.Kind() == Float {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(v.Bytes())))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(v.Bytes()))
}

// storedDecimal returns a Decimal with the scale that it was written with.
func (v Value) storedDecimal() (unscaled decimal128.Num, scale int) {
	stored := v.Bytes()
	scale, digits := int(stored[0]), stored[1:]
	if len(digits) <= 8 {
		return decimal128.FromI64(signed(digits)), scale
	}
	return decimal128.New(signed(digits[8:]), binary.LittleEndian.Uint64(digits)), scale
}

// Decimal returns a Decimal without zeros at the end of its fraction, as Spark does.
func (v Value) Decimal() (unscaled decimal128.Num, scale int) {
	unscaled, scale = v.storedDecimal()
	for ; scale > 0; scale-- {
		shorter, isExact := tenthOf(unscaled)
		if !isExact {
			break
		}
		unscaled = shorter
	}
	return unscaled, scale
}

func tenthOf(n decimal128.Num) (tenth decimal128.Num, isExact bool) {
	if small := int64(n.LowBits()); decimal128.FromI64(small) == n {
		return decimal128.FromI64(small / 10), small%10 == 0
	}
	tenth, rest := n.Div(decimal128.FromI64(10))
	return tenth, rest.Sign() == 0
}

// container is an object or an array: a count, any ids of names, one more offset than that, and the values.
type container struct {
	count, idWidth, offsetWidth int
	idsAt, offsetsAt, valuesAt  int
}

func (v Value) container() container {
	c := container{offsetWidth: v.header()&3 + 1, idsAt: 2}
	isLarge := v.header()&4 != 0
	if v.basicType() == object {
		c.idWidth, isLarge = v.header()>>2&3+1, v.header()&16 != 0
	}
	if isLarge {
		c.idsAt = 5
	}
	c.count = unsigned(v.data[1:], c.idsAt-1)
	c.offsetsAt = c.idsAt + c.count*c.idWidth
	c.valuesAt = c.offsetsAt + (c.count+1)*c.offsetWidth
	return c
}

func (v Value) id(c container, i int) int { return unsigned(v.data[c.idsAt+i*c.idWidth:], c.idWidth) }

func (v Value) part(c container, i int) Value {
	return Value{v.names, v.data[c.valuesAt+unsigned(v.data[c.offsetsAt+i*c.offsetWidth:], c.offsetWidth):]}
}

// Parts yields an Object's members by name, or an Array's elements with no name.
func (v Value) Parts() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		c := v.container()
		for i := range c.count {
			var name []byte
			if c.idWidth > 0 {
				name = v.names.name(v.id(c, i))
			}
			if !yield(name, v.part(c, i)) {
				return
			}
		}
	}
}

// Member reports false unless v is an Object with a member of exactly that name.
func (v Value) Member(name string) (Value, bool) {
	if v.Kind() != Object {
		return v, false
	}
	// Writers disagree on how names sort, so it looks at each.
	c := v.container()
	for i := range c.count {
		if string(v.names.name(v.id(c, i))) == name {
			return v.part(c, i), true
		}
	}
	return v, false
}

// Element reports false unless v is an Array with an element at that index, from 0.
func (v Value) Element(index int) (Value, bool) {
	if v.Kind() != Array || index >= v.container().count {
		return v, false
	}
	return v.part(v.container(), index), true
}
