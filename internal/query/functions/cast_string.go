package functions

import (
	"bytes"
	"errors"
	"strconv"
	"unicode"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// parser returns the cast from STRING to an atomic type.
func parser(to schema.Type) expr.RowFunc {
	kind := to.Kind
	switch {
	case kind == schema.Boolean:
		return parseBoolean
	case kind.IsIntegral():
		return func(s *expr.Step) error {
			value, err := strconv.ParseInt(string(datetime.TrimBlanks(s.Bytes(0))), 10, bitSize(kind))
			return putParsed(s, value, err == nil)
		}
	case kind.IsFloating():
		return parseFloat
	case kind == schema.Decimal:
		return parseDecimal
	case kind == schema.Date:
		return func(s *expr.Step) error {
			value, ok := datetime.ParseDate(s.Bytes(0))
			return putParsed(s, value, ok)
		}
	case kind == schema.Timestamp:
		return parseTimestamp
	case kind == schema.TimestampNTZ:
		return func(s *expr.Step) error {
			value, ok := datetime.ParseTimestampNTZ(s.Bytes(0))
			return putParsed(s, value, ok)
		}
	case kind == schema.Time:
		return func(s *expr.Step) error {
			value, ok := datetime.ParseClock(s.Bytes(0))
			return putParsed(s, datetime.TruncateClock(value, to.Precision), ok)
		}
	default:
		return parseInterval
	}
}

func parseTimestamp(s *expr.Step) error {
	micros, ok := datetime.ParseTimestamp(s.Bytes(0), s.Zone())
	if !ok {
		// Asking for the date keeps a constant from being folded, so only a time of day does.
		if _, isTime := datetime.ParseTimeOfDay(s.Bytes(0), 0, s.Zone()); isTime {
			micros, ok = datetime.ParseTimeOfDay(s.Bytes(0), s.Now(), s.Zone())
		}
	}
	return putParsed(s, micros, ok)
}

func putParsed(s *expr.Step, value int64, ok bool) error {
	if !ok {
		return invalidInput(s)
	}
	return s.PutLong(value)
}

func invalidInput(s *expr.Step) error {
	if s.Lenient {
		return nil
	}
	return sparkError("CAST_INVALID_INPUT", "%s is not a valid %s; use try_cast to get null instead",
		s.Show(0), expr.TypeName(s.Node.Type))
}

var truthWords = map[string]int64{
	"t": 1, "true": 1, "y": 1, "yes": 1, "1": 1, "f": 0, "false": 0, "n": 0, "no": 0, "0": 0,
}

func parseBoolean(s *expr.Step) error {
	s.Scratch = s.Scratch[:0]
	for _, c := range datetime.TrimBlanks(s.Bytes(0)) {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		s.Scratch = append(s.Scratch, c)
	}
	value, ok := truthWords[string(s.Scratch)]
	return putParsed(s, value, ok)
}

func parseFloat(s *expr.Step) error {
	value, ok := readFloat(s.Bytes(0), s.Node.Type.Kind)
	if !ok {
		return invalidInput(s)
	}
	return s.PutFloat(value)
}

func readFloat(text []byte, kind schema.Kind) (float64, bool) {
	text = datetime.TrimBlanks(text)
	// Java allows a type suffix, as in 1.5d.
	last := len(text) - 1
	if last > 0 && text[last-1] <= '9' && (text[last]|0x20 == 'd' || text[last]|0x20 == 'f') {
		text = text[:last]
	}
	value, err := strconv.ParseFloat(string(text), bitSize(kind))
	return value, !errors.Is(err, strconv.ErrSyntax) && bytes.IndexByte(text, '_') < 0
}

func parseDecimal(s *expr.Step) error {
	text, t := asciiDigits(datetime.TrimBlanks(s.Bytes(0))), s.Node.Type
	value, ok := decimal.Parse(text, t.Precision, t.Scale)
	if ok {
		return s.PutDecimal(value)
	}
	if !decimal.IsNumber(text) {
		return invalidInput(s)
	}
	if _, fitsAny := decimal.Parse(text, schema.MaxPrecision, 0); !fitsAny {
		return sparkError("NUMERIC_OUT_OF_SUPPORTED_RANGE",
			"%s has over %d digits, more than any DECIMAL holds; CAST it to DOUBLE", s.Show(0), schema.MaxPrecision)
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

func parseInterval(s *expr.Step) error {
	value, ok := sql.ParseIntervalValue(string(s.Bytes(0)), s.Node.Type)
	if !ok {
		return sparkError("INVALID_INTERVAL_FORMAT", "%s is not a valid %s", s.Show(0), expr.TypeName(s.Node.Type))
	}
	return s.PutLong(value)
}
