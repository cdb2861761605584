// Package cell reads one value from text, in the spellings that people and
// their tools write. Text that could mean two things is an error that names
// the job-file key which settles it.
package cell

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"
	"unsafe"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

// Options settle how values are written.
type Options struct {
	// Zone is for times written without one.
	Zone *time.Location
	// TimestampPattern and DatePattern, when set, are the only spellings of text that are read.
	TimestampPattern, DatePattern *datetime.Pattern
	// AlsoISO lets ISO 8601 pass beside the patterns. Typed formats bring their own dates and times as that.
	AlsoISO bool
	// Typed is set where a time with a zone is an instant, and not text. Then its date or local time is that in Zone.
	Typed bool
	// Exact refuses a value that its column would change. It is for types that the user did not choose.
	Exact bool
	// EpochUnit is what a number counts when it stands for a time. Zero leaves it
	// unsaid: seconds, where that is the only likely meaning.
	EpochUnit time.Duration
	// DecimalSeparator is '.' or ','. With zero, each number must speak for itself.
	DecimalSeparator byte
	// OnDistantEpoch, if set, is called for each number that is only plausible in a unit smaller than seconds.
	OnDistantEpoch func()
	// OnEarlyEpoch, if set, is called for each number that is only plausible in a unit larger than EpochUnit.
	OnEarlyEpoch func()
	// OnRounded, if set, is called for each number that has more places or size than its column.
	OnRounded func(number []byte, to schema.Type)
}

// Parser reads values for one goroutine.
type Parser struct {
	Options
	// CommaDecimalsNearby makes 1.234 as doubtful as 1,234.
	CommaDecimalsNearby bool

	day    cachedDay
	digits []byte
}

// ErrNotUTF8 is the cause given for text in another encoding.
var ErrNotUTF8 = errors.New("the text is not UTF-8")

// ErrRequired is the cause given for a null in a column that may hold none.
var ErrRequired = errors.New("it is null or missing, and schema declares it NOT NULL")

// Append adds text to v, whose type is not nested. Blank text is null in any type but text.
func (p *Parser) Append(v *column.Vector, text []byte) error {
	kind := v.Type.Kind
	if kind == schema.Variant {
		return appendVariant(v, text)
	}
	if v.Layout == column.BytesLayout {
		if kind == schema.String && !utf8.Valid(text) {
			return ErrNotUTF8
		}
		v.AppendBytes(text)
		return nil
	}
	if p.Exact && !p.isUnchanged(text, kind) {
		return inexact(text, v.Type)
	}
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		v.AppendNull()
		return nil
	}
	switch {
	case kind.IsNumeric():
		return p.appendNumber(v, text)
	case kind == schema.Boolean:
		return appendBoolean(v, text)
	case kind == schema.Date:
		return p.appendDate(v, text)
	case kind == schema.Timestamp || kind == schema.TimestampNTZ:
		return p.appendTimestamp(v, text)
	case kind == schema.Time:
		return appendClock(v, text)
	default:
		return Mismatch(Quote(text), v.Type)
	}
}

// appendClock refuses the digits that a cast would drop.
func appendClock(v *column.Vector, text []byte) error {
	clock, ok := datetime.ParseClock(text)
	if !ok || datetime.TruncateClock(clock, v.Type.Precision) != clock {
		return Mismatch(Quote(text), v.Type)
	}
	v.AppendInt(clock)
	return nil
}

// appendVariant reads text as JSON.
func appendVariant(v *column.Vector, text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		v.AppendNull()
	} else if err := variant.AppendJSON(v, text); err != nil {
		return fmt.Errorf("%s: %w", Quote(text), err)
	}
	return nil
}

var (
	trueWords  = [][]byte{[]byte("true"), []byte("t"), []byte("yes"), []byte("y"), []byte("1")}
	falseWords = [][]byte{[]byte("false"), []byte("f"), []byte("no"), []byte("n"), []byte("0")}
)

func appendBoolean(v *column.Vector, text []byte) error {
	for i, word := range trueWords {
		isTrue := bytes.EqualFold(text, word)
		if isTrue || bytes.EqualFold(text, falseWords[i]) {
			v.AppendBool(isTrue)
			return nil
		}
	}
	return Mismatch(Quote(text), v.Type)
}

// Mismatch is the error for a value, as it should be shown, that is not of the declared type.
func Mismatch(shown string, t schema.Type) error {
	return fmt.Errorf("%s is not a valid %s; correct the data, or change the column's type in schema", shown, t)
}

// Quote shows text in a message.
func Quote(text []byte) string { return strconv.Quote(Excerpt(text)) }

// Excerpt returns as much of text as suits a message.
func Excerpt(text []byte) string {
	const longest = 60
	if len(text) <= longest {
		return string(text)
	}
	return string(bytes.ToValidUTF8(text[:longest], nil)) + "…"
}

// view lends text to a function that takes a string and does not keep it.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
