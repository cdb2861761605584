package cell

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func inexact(text []byte, t schema.Type) error {
	return fmt.Errorf("%s would change as %s, the type that the newest data gives the column; "+
		"declare the columns in schema, with a type that holds both", Quote(text), t)
}

var (
	// printedNumber matches a number as programs print it, which 007 and 1,234 are not.
	printedNumber = regexp.MustCompile(`^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|NaN|-?Infinity)$`)
	// timeOfDay matches the part of a time that a date would lose.
	timeOfDay = regexp.MustCompile(`\d:\d\d`)
)

// isUnchanged reports whether text loses nothing but its spelling, and takes no guess, in a column of another kind.
func (p *Parser) isUnchanged(text []byte, kind schema.Kind) bool {
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return false
	case kind.IsNumeric():
		return printedNumber.Match(text)
	case kind == schema.Date:
		return p.DatePattern != nil || !decimal.IsNumber(text) && !timeOfDay.Match(text)
	case kind == schema.Timestamp || kind == schema.TimestampNTZ:
		return p.EpochUnit != 0 || p.TimestampPattern != nil || !decimal.IsNumber(text)
	default:
		return true
	}
}

// AppendNumber is AppendLiteral that refuses or reports a number which its column changes.
func (p *Parser) AppendNumber(v *column.Vector, text []byte) error {
	if err := AppendLiteral(v, text); err != nil {
		return err
	}
	var changed bool
	switch last := v.Len - 1; {
	case v.Layout == column.DecimalLayout:
		_, places := significant(text)
		changed = places > v.Type.Scale
	case v.Layout != column.FloatLayout:
	case math.IsInf(v.Floats[last], 0):
		changed = decimal.IsNumber(text)
	case p.Exact && !math.IsNaN(v.Floats[last]):
		changed = !printsAs(v.Floats[last], v.Type.Kind, text)
	}
	switch {
	case changed && p.Exact:
		v.Truncate(v.Len - 1)
		return inexact(text, v.Type)
	case changed && p.OnRounded != nil:
		p.OnRounded(text, v.Type)
	}
	return nil
}

// significant counts the digits of a number from the first that is not zero to the last,
// and says how many places after the point that last one is.
func significant(number []byte) (digits, places int) {
	exponent := 0
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		exponent, _ = strconv.Atoi(view(number[at+1:])) // Past its range it gives the nearest.
		number = number[:at]
	}
	first := bytes.IndexAny(number, "123456789")
	last := bytes.LastIndexAny(number, "123456789")
	if first < 0 {
		return 0, 0
	}
	point := bytes.IndexByte(number, '.')
	if point < 0 {
		point = len(number)
	}
	digits, places = last-first+1, last-point
	if last < point {
		places++
	} else if first < point {
		digits--
	}
	return digits, places - max(min(exponent, math.MaxInt32), math.MinInt32)
}

// printsAs reports whether a float has the digits of the text that it was read from: as its
// shortest form, or when it is printed with as many.
func printsAs(value float64, kind schema.Kind, text []byte) bool {
	bits := 64
	if kind == schema.Float {
		bits = 32
	}
	digits, _ := significant(text)
	for _, precision := range []int{-1, max(digits-1, 0)} {
		if bytes.Equal(digitsOf(strconv.AppendFloat(nil, value, 'e', precision, bits)), digitsOf(text)) {
			return true
		}
	}
	return false
}

func digitsOf(number []byte) []byte {
	mantissa, _, _ := bytes.Cut(bytes.ToLower(number), []byte("e"))
	return bytes.Trim(bytes.ReplaceAll(mantissa, []byte("."), nil), "+-0")
}
