package expr

import (
	"bytes"
	"errors"
	"strconv"
	"unicode"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// parser returns the cast from STRING to an atomic type.
func parser(to schema.Type) rowFunc {
	switch kind := to.Kind; {
	case kind == schema.Boolean:
		return parseBoolean
	case kind.IsIntegral():
		return func(s *step) error {
			value, err := strconv.ParseInt(string(datetime.TrimBlanks(s.bytes(0))), 10, bitSize(kind))
			return s.putParsed(value, err == nil)
		}
	case kind.IsFloating():
		return parseFloat
	case kind == schema.Decimal:
		return parseDecimal
	case kind == schema.Date:
		return func(s *step) error { return s.putParsed(datetime.ParseDate(s.bytes(0))) }
	case kind == schema.Timestamp:
		return parseTimestamp
	case kind == schema.TimestampNTZ:
		return func(s *step) error { return s.putParsed(datetime.ParseTimestampNTZ(s.bytes(0))) }
	default:
		return parseInterval
	}
}

func parseTimestamp(s *step) error {
	micros, ok := datetime.ParseTimestamp(s.bytes(0), s.zone())
	if !ok {
		program := s.frame.program
		micros, ok = datetime.ParseTimeOfDay(s.bytes(0), program.input.Now, s.zone())
		program.usedNow = program.usedNow || ok
	}
	return s.putParsed(micros, ok)
}

func bitSize(kind schema.Kind) int {
	switch kind {
	case schema.Byte:
		return 8
	case schema.Short:
		return 16
	case schema.Int, schema.Float, schema.Date, schema.YearMonthInterval:
		return 32
	default:
		return 64
	}
}

func (s *step) putParsed(value int64, ok bool) error {
	if !ok {
		return invalidInput(s)
	}
	return s.putLong(value)
}

func invalidInput(s *step) error {
	if s.lenient {
		return nil
	}
	return sparkError("CAST_INVALID_INPUT", "%s is not a valid %s; use try_cast to get null instead", s.show(0), typeName(s.node.Type))
}

var truthWords = map[string]int64{"t": 1, "true": 1, "y": 1, "yes": 1, "1": 1, "f": 0, "false": 0, "n": 0, "no": 0, "0": 0}

func parseBoolean(s *step) error {
	s.scratch = s.scratch[:0]
	for _, c := range datetime.TrimBlanks(s.bytes(0)) {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		s.scratch = append(s.scratch, c)
	}
	value, ok := truthWords[string(s.scratch)]
	return s.putParsed(value, ok)
}

func parseFloat(s *step) error {
	value, ok := readFloat(s.bytes(0), s.node.Type.Kind)
	if !ok {
		return invalidInput(s)
	}
	return s.putFloat(value)
}

func readFloat(text []byte, kind schema.Kind) (float64, bool) {
	text = datetime.TrimBlanks(text)
	// Java allows a type suffix, as in 1.5d.
	if last := len(text) - 1; last > 0 && text[last-1] <= '9' && (text[last]|0x20 == 'd' || text[last]|0x20 == 'f') {
		text = text[:last]
	}
	value, err := strconv.ParseFloat(string(text), bitSize(kind))
	return value, !errors.Is(err, strconv.ErrSyntax) && bytes.IndexByte(text, '_') < 0
}

func parseDecimal(s *step) error {
	text, t := asciiDigits(datetime.TrimBlanks(s.bytes(0))), s.node.Type
	value, ok := decimal.Parse(text, t.Precision, t.Scale)
	if ok {
		return s.putDecimal(value)
	}
	if !decimal.IsNumber(text) {
		return invalidInput(s)
	}
	if _, fitsAny := decimal.Parse(text, schema.MaxPrecision, 0); !fitsAny {
		return sparkError("NUMERIC_OUT_OF_SUPPORTED_RANGE", "%s has over %d digits, more than any DECIMAL holds; CAST it to DOUBLE", s.show(0), schema.MaxPrecision)
	}
	return decimalOverflow(s)
}

// asciiDigits converts the digits of other scripts, which Java reads too.
func asciiDigits(text []byte) []byte {
	if isASCII(text) {
		return text
	}
	return bytes.Map(asciiDigit, text)
}

func asciiDigit(r rune) rune {
	for _, digits := range unicode.Digit.R16 {
		if r >= rune(digits.Lo) && r <= rune(digits.Hi) {
			return '0' + (r-rune(digits.Lo))%10
		}
	}
	return r
}

func parseInterval(s *step) error {
	value, ok := sql.ParseIntervalValue(string(s.bytes(0)), s.node.Type)
	if !ok {
		return sparkError("INVALID_INTERVAL_FORMAT", "%s is not a valid %s", s.show(0), typeName(s.node.Type))
	}
	return s.putLong(value)
}
