package infer

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// reading tries values as the job's decoder would read them.
type reading struct{ cell.Parser }

// takes reports whether all but a share of the values can be read as kind.
func (r *reading) takes(values [][]byte, kind schema.Kind, share float64) bool {
	v, spare := column.New(schema.Of(kind)), int(share*float64(len(values)))
	for _, value := range values {
		v.Reset()
		if r.Append(v, value) != nil {
			spare--
			if spare < 0 {
				return false
			}
		}
	}
	return len(values) > 0
}

// faultyTimes is the share of a column of times that may be something else. Those records become rejects.
const faultyTimes = 0.05

func (r *reading) plainType(s *shape) schema.Type {
	switch isText := s.forms&(quoted|csvCell) != 0; {
	case s.forms == number:
		return numberType(s, &reading{cell.Parser{Options: cell.Options{DecimalSeparator: '.'}}})
	case (s.forms != quoted || moneyName.MatchString(spaced(s.name))) && r.holdsNumbers(s.values):
		return numberType(s, r)
	case s.forms == csvCell && r.takes(s.values, schema.Boolean, 0) && len(s.values[0]) >= len("true"):
		return schema.Of(schema.Boolean)
	case isText && looksDated(s.values) && !hasClock(s.values) && r.takes(s.values, schema.Date, faultyTimes):
		return schema.Of(schema.Date)
	case isText && looksDated(s.values) && r.takes(s.values, schema.Timestamp, faultyTimes):
		return schema.Of(schema.Timestamp)
	default:
		return schema.Of(schema.String)
	}
}

// code matches what would lose its meaning as a number: 007, +4930123456, 12e45.
var code = regexp.MustCompile(`^(?:0\d|\+|\d+[eE]\d+$|\D*$)`)

func (r *reading) holdsNumbers(values [][]byte) bool {
	return r.takes(values, schema.Double, 0) && !slices.ContainsFunc(values, code.Match)
}

var (
	moneyName = regexp.MustCompile(`\b(amount|price|cost|total|subtotal|revenue|balance|fee|` +
		`tax|discount|salary|fare|tip|payment|usd|eur|gbp)s?\b`)
	wordStart = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
)

// spaced turns unitPrice and unit_price into "unit price".
func spaced(name string) string {
	return strings.ToLower(strings.ReplaceAll(wordStart.ReplaceAllString(name, "$1 $2"), "_", " "))
}

// numberType is DECIMAL for money, which shows in a name or in two places that are written even when zero.
func numberType(s *shape, r *reading) schema.Type {
	const moneyPlaces, mostMoneyPlaces, moneyDigits = 2, 6, 18
	least, most, longest, plain := schema.MaxPrecision, 0, 0, true
	for _, value := range s.values {
		_, fraction, _ := bytes.Cut(value, []byte{cmp.Or(r.DecimalSeparator, '.')})
		places := len(bytes.TrimRight(fraction, ")-"))
		least, most, longest = min(least, places), max(most, places), max(longest, len(value))
		plain = plain && !bytes.ContainsAny(value, "eEIN")
	}
	switch {
	case !plain:
		return schema.Of(schema.Double)
	case most == 0 && r.takes(s.values, schema.Long, 0):
		return schema.Of(schema.Long)
	case most == 0 && longest <= schema.MaxPrecision:
		return schema.DecimalOf(schema.MaxPrecision, 0)
	case longest+mostMoneyPlaces > schema.MaxPrecision, most > mostMoneyPlaces:
		return schema.Of(schema.Double)
	case least == moneyPlaces && most == moneyPlaces && slices.ContainsFunc(s.values, endsInZero),
		moneyName.MatchString(spaced(s.name)):
		return schema.DecimalOf(max(moneyDigits, longest+most), max(most, moneyPlaces))
	default:
		return schema.Of(schema.Double)
	}
}

func endsInZero(value []byte) bool { return bytes.HasSuffix(value, []byte("0")) }

// dated keeps out what Spark's cast also takes for a time, such as 10:30 or 1234-5.
var dated = regexp.MustCompile(`^(?:(?:19|20)\d\d(?:[-/.]\d\d?[-/.]\d|\d{4}T)|` +
	`.*\d.*[-/. ](?:19|20)\d\d\b|\d\d?[-/.]\d\d?[-/.]\d\d\b)`)

func looksDated(values [][]byte) bool {
	const enough = 20
	return slices.ContainsFunc(values[:min(len(values), enough)], dated.Match)
}

func hasClock(values [][]byte) bool {
	return slices.ContainsFunc(values, func(value []byte) bool {
		return bytes.ContainsAny(value, ":T") && dated.Match(value)
	})
}

// settleSpellings finds, over whole columns, the settings for values that are ambiguous one by one.
func (d *draft) settleSpellings(leaves []*shape) (*reading, error) {
	s := &d.Source
	leaves = slices.DeleteFunc(leaves, func(leaf *shape) bool { return leaf.forms&(quoted|csvCell) == 0 })
	for _, leaf := range leaves {
		if s.DecimalSeparator == "" && (leaf.forms != quoted || moneyName.MatchString(spaced(leaf.name))) {
			s.DecimalSeparator = provenSeparator(leaf.values)
		}
		pattern, flag := &s.TimestampFormat, "--timestamp-format"
		if !hasClock(leaf.values) {
			pattern, flag = &s.DateFormat, "--date-format"
		}
		if *pattern != "" || !slices.ContainsFunc(leaf.values, dayOrMonthFirst.Match) {
			continue
		}
		switch fitting := fittingPatterns(leaf.values); {
		case len(fitting) == 1:
			*pattern = fitting[0]
		case len(fitting) > 1:
			return nil, failure.Permanentf("column %s is ambiguous: in %s the day or the month may come first; "+
				"add %s '%s' or %[3]s '%[5]s'",
				leaf.name, cell.Quote(leaf.values[0]), flag, fitting[0], fitting[1])
		}
	}
	r := &reading{cell.Parser{Options: cell.Options{Zone: time.UTC}}}
	if s.DecimalSeparator != "" {
		r.DecimalSeparator = s.DecimalSeparator[0]
	}
	// The source has checked the user's patterns. No pattern, or the name of a unit, leaves nil.
	if s.TimestampFormat != "" && !strings.HasPrefix(s.TimestampFormat, "epoch_") {
		r.TimestampPattern, _ = datetime.CompilePattern(s.TimestampFormat)
	}
	if s.DateFormat != "" {
		r.DatePattern, _ = datetime.CompilePattern(s.DateFormat)
	}
	return r, nil
}

// provenSeparator is empty unless the values have commas and are numbers in just one way.
func provenSeparator(values [][]byte) string {
	with := func(separator byte) bool {
		r := reading{cell.Parser{Options: cell.Options{DecimalSeparator: separator}}}
		return r.takes(values, schema.Double, 0)
	}
	hasComma := func(value []byte) bool { return bytes.IndexByte(value, ',') >= 0 }
	switch {
	case !slices.ContainsFunc(values, hasComma), with('.') == with(','):
		return ""
	case with('.'):
		return "."
	default:
		return ","
	}
}

var dayOrMonthFirst = regexp.MustCompile(`^\d\d?(?:[-/]\d\d?[-/]\d\d|\.\d\d?\.\d\d(?:$| \d))`)

// fittingPatterns returns those with the day or the month first that read nearly all of the values. Of
// two that both do, one that reads every value is the answer.
func fittingPatterns(values [][]byte) []string {
	var nearly, wholly []string
	for _, date := range []string{"d/M/yyyy", "M/d/yyyy", "d-M-yyyy", "M-d-yyyy", "d/M/yy", "M/d/yy", "d.M.yy"} {
		for _, clock := range []string{"", " H:mm", " H:mm:ss", " H:mm:ss.SSS", " h:mm a", " h:mm:ss a"} {
			pattern, _ := datetime.CompilePattern(date + clock) // Each is valid.
			r := reading{cell.Parser{Options: cell.Options{Zone: time.UTC, TimestampPattern: pattern}}}
			if r.takes(values, schema.Timestamp, faultyTimes) {
				nearly = append(nearly, date+clock)
				if r.takes(values, schema.Timestamp, 0) {
					wholly = append(wholly, date+clock)
				}
			}
		}
	}
	if len(wholly) > 0 {
		return wholly
	}
	return nearly
}
