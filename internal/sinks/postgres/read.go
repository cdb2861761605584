package postgres

import (
	"errors"
	"math"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/exactjson"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

var errOutOfRange = errors.New("it is out of range")

// readField undoes appendField, for a value without its length. Nil is null.
func (c copiedColumn) readField(v *column.Vector, value []byte) error {
	switch {
	case value == nil:
		v.AppendNull()
		return nil
	case c.dimensions > 0:
		return c.readArray(v, value)
	default:
		return readValue(v, value)
	}
}

// readArray reads the layout that appendArray describes. An empty array has no dimensions.
func (c copiedColumn) readArray(v *column.Vector, value []byte) error {
	const headerSize, dimensionSize = 12, 8
	lengths := make([]int, network.Uint32(value))
	if len(lengths) == 0 {
		v.CloseList()
		return nil
	}
	if len(lengths) != c.dimensions {
		return errors.New("it has another number of dimensions")
	}
	for i := range lengths {
		lengths[i] = int(network.Uint32(value[headerSize+i*dimensionSize:]))
	}
	_, err := readElements(v, lengths, value[headerSize+len(lengths)*dimensionSize:])
	return err
}

func readElements(v *column.Vector, lengths []int, elements []byte) (rest []byte, err error) {
	if len(lengths) == 0 {
		size, rest := network.Uint32(elements), elements[4:]
		if size == nullLength {
			v.AppendNull()
			return rest, nil
		}
		return rest[size:], readValue(v, rest[:size])
	}
	for range lengths[0] {
		if elements, err = readElements(v.Children[0], lengths[1:], elements); err != nil {
			return nil, err
		}
	}
	v.CloseList()
	return elements, nil
}

func readValue(v *column.Vector, value []byte) error {
	switch v.Type.Kind {
	case schema.Float:
		v.AppendFloat(float64(math.Float32frombits(network.Uint32(value))))
	case schema.Double:
		v.AppendFloat(math.Float64frombits(network.Uint64(value)))
	case schema.String, schema.Binary:
		v.AppendBytes(value)
	case schema.Null, schema.Decimal, schema.Variant, schema.Array, schema.Map, schema.Struct:
		return exactjson.AppendBare(v, string(value))
	default:
		whole, ok := readWhole(v.Type.Kind, value)
		if !ok {
			return errOutOfRange
		}
		v.AppendInt(whole)
	}
	return nil
}

// readWhole reports false for what Spark's type lacks, such as an infinite date.
func readWhole(kind schema.Kind, value []byte) (whole int64, ok bool) {
	switch kind {
	case schema.Boolean:
		return int64(value[0]), true
	case schema.Byte, schema.Short:
		whole = int64(int16(network.Uint16(value)))
		return whole, cell.Fits(whole, kind)
	case schema.Int:
		return int64(int32(network.Uint32(value))), true
	case schema.Date:
		whole = int64(int32(network.Uint32(value))) + epochDays
		return whole, whole >= firstDay && whole <= lastDay
	case schema.Timestamp, schema.TimestampNTZ:
		whole = int64(network.Uint64(value))
		return whole + epochMicros, whole > math.MinInt64 && whole <= math.MaxInt64-epochMicros
	case schema.DayTimeInterval, schema.YearMonthInterval:
		days := int64(int32(network.Uint32(value[8:])))
		months := int64(int32(network.Uint32(value[12:])))
		micros := int64(network.Uint64(value)) + days*microsPerDay
		if kind == schema.YearMonthInterval {
			return months, micros == 0
		}
		return micros, months == 0
	default:
		return int64(network.Uint64(value)), true
	}
}
