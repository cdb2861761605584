package sql

import (
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// Interval is a length of time in parts that do not convert into each other.
type Interval struct{ Months, Days, Micros int64 }

// intervalUnits gives each unit's field of an interval type, and its size in months, days or microseconds.
var intervalUnits = map[string]struct {
	field schema.Unit
	size  int64
}{
	"YEAR": {schema.Year, 12}, "MONTH": {schema.Month, 1}, "WEEK": {schema.Day, 7}, "DAY": {schema.Day, 1},
	"HOUR": {schema.Hour, 3600e6}, "MINUTE": {schema.Minute, 60e6}, "SECOND": {schema.Second, 1e6},
	"MILLISECOND": {schema.Second, 1e3}, "MICROSECOND": {schema.Second, 1},
}

func isUnit(t token) bool { return intervalUnits[strings.TrimSuffix(t.key, "S")].size != 0 }

// ParseInterval reads text such as "5 minutes" or "interval 1 day 2 hours".
func ParseInterval(text string) (Interval, error) {
	sum, err := parseUnits(text)
	return sum.Interval, err
}

func parseUnits(text string) (unitSum, error) {
	sum, err := parse(text, func(p *parser) unitSum {
		p.accept("INTERVAL")
		return p.units()
	})
	if err != nil {
		return sum, Errorf(0, "%q is not an interval such as '5 minutes' or '1 day 2 hours': %v", text, err)
	}
	return sum, nil
}

// unitSum adds up amounts of units, and remembers the largest and the smallest.
type unitSum struct {
	Interval
	from, to schema.Unit
}

// addAmount adds amount times size to total. The amount may have up to places decimal places.
func addAmount(total *int64, amount string, places int, size int64) bool {
	_, fraction, _ := strings.Cut(amount, ".")
	value, ok := decimal.Parse([]byte(amount), 28, places)
	scaled := value.Mul(decimal128.FromI64(size))
	value, _ = decimal.Quotient(scaled, places, decimal128.FromI64(1), 0, schema.MaxPrecision, 0)
	sum, fits := decimal.ToInt(value.Add(decimal128.FromI64(*total)), 0)
	*total = sum
	return ok && fits && len(fraction) <= places && !strings.ContainsAny(amount, "eE")
}

// placesOf returns how many decimal places an amount of the given size may have: only seconds have any.
func placesOf(size int64) int {
	if size == schema.Second.Size() {
		return 9
	}
	return 0
}

// atAmount reports whether an amount and a unit come after skip tokens.
func (p *parser) atAmount(skip int) bool {
	if key := p.peek(skip).key; key == "-" || key == "+" {
		skip++
	}
	kind := p.peek(skip).kind
	return (kind == numberToken || kind == stringToken) && isUnit(p.peek(skip+1))
}

func (p *parser) amount() string {
	negative := p.accept("-")
	if !negative {
		p.accept("+")
	}
	if kind := p.peek(0).kind; kind != numberToken && kind != stringToken {
		p.unexpected("a number")
	}
	amount := strings.TrimSpace(p.take().text)
	if !negative {
		return amount
	}
	if positive, ok := strings.CutPrefix(amount, "-"); ok {
		return positive
	}
	return "-" + strings.TrimPrefix(amount, "+")
}

func (p *parser) units() unitSum {
	sum := unitSum{from: schema.Second, to: schema.Year}
	for more := true; more; more = p.atAmount(0) {
		pos, amount := p.pos(), p.amount()
		if !isUnit(p.peek(0)) {
			p.unexpected("a unit such as seconds, minutes, hours or days")
			break
		}
		unit := intervalUnits[strings.TrimSuffix(p.take().key, "S")]
		total := &sum.Micros
		if unit.field <= schema.Month {
			total = &sum.Months
		} else if unit.field == schema.Day {
			total = &sum.Days
		}
		ok := addAmount(total, amount, placesOf(unit.size), unit.size)
		if !ok || sum.Months != int64(int32(sum.Months)) || sum.Days != int64(int32(sum.Days)) {
			p.failf(pos, "%q is too large, or is not a whole number; only seconds take a fraction", amount)
		}
		sum.from, sum.to = min(sum.from, unit.field), max(sum.to, unit.field)
	}
	return sum
}

// atInterval tells the keyword from a column of that name.
func (p *parser) atInterval() bool {
	return p.atAmount(1) || p.peek(1).kind == stringToken || p.peek(1).kind == numberToken
}

func (p *parser) intervalLiteral() Expr {
	pos := p.take().pos
	var t schema.Type
	var value int64
	switch {
	case p.peek(2).key == "TO" || p.peek(0).kind == symbolToken && p.peek(3).key == "TO":
		text := p.amount()
		t = p.intervalType()
		var ok bool
		if value, ok = ParseIntervalValue(text, t); !ok {
			p.failf(pos, "%q is not an INTERVAL %s; write it as in '1-2' YEAR TO MONTH or '1 02:03:04' DAY TO SECOND",
				text, t.Qualifier())
		}
	case p.peek(0).kind == stringToken && !p.atAmount(0):
		sum, err := parseUnits(p.text())
		if err != nil {
			p.failf(pos, "%v", err)
		}
		t, value = p.singleInterval(pos, sum)
	default:
		t, value = p.singleInterval(pos, p.units())
	}
	return &Literal{Pos: pos, Type: t, Text: strconv.FormatInt(value, 10)}
}

// singleInterval turns a sum into months or into microseconds.
func (p *parser) singleInterval(pos Pos, sum unitSum) (schema.Type, int64) {
	if sum.from <= schema.Month && sum.to > schema.Month {
		p.failf(pos, "an interval cannot mix years or months with shorter units; add two intervals in turn")
	}
	if !addAmount(&sum.Micros, strconv.FormatInt(sum.Days, 10), 0, schema.Day.Size()) {
		p.failf(pos, "the interval is too long")
	}
	return schema.IntervalOf(sum.from, sum.to), sum.Months + sum.Micros
}

func (p *parser) intervalType() schema.Type {
	pos := p.pos()
	if !isName(p.peek(0)) {
		p.failf(pos, "INTERVAL without units is not supported: name them, as in INTERVAL DAY TO SECOND, or multiply, "+
			"as in n * INTERVAL 1 HOUR")
	}
	field := func() schema.Unit {
		unit := intervalUnits[p.peek(0).key].field
		if unit == 0 || unit.String() != p.peek(0).key {
			p.unexpected("YEAR, MONTH, DAY, HOUR, MINUTE or SECOND")
		}
		p.take()
		return max(unit, schema.Year)
	}
	from := field()
	if !p.accept("TO") {
		return schema.IntervalOf(from, from)
	}
	to := field()
	if to <= from || from <= schema.Month && to > schema.Month {
		p.failf(pos, "there is no INTERVAL %s TO %s", from, to)
	}
	return schema.IntervalOf(from, to)
}

// ParseIntervalValue reads text such as "1 02:03" or "INTERVAL '1 02:03' DAY TO MINUTE", which must have
// just the fields of t, as months or microseconds.
func ParseIntervalValue(text string, t schema.Type) (value int64, ok bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if strings.HasPrefix(text, "INTERVAL") {
		e, _ := ParseExpr(text)
		literal, ok := e.(*Literal)
		if !ok || !strings.HasSuffix(text, "' "+t.Qualifier()) {
			return 0, false
		}
		value, err := strconv.ParseInt(literal.Text, 10, 64)
		return value, err == nil
	}
	sign := ""
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		sign, text = text[:1], text[1:]
	}
	from, to := t.Units()
	for unit := from; unit <= to; unit++ {
		amount := text
		if unit < to {
			amount, text, _ = strings.Cut(text, string((unit + 1).Lead()))
		}
		var part int64
		isNumber := amount != "" && amount[0]-'0' <= 9 && !strings.HasSuffix(amount, ".")
		if !isNumber || !addAmount(&part, sign+amount, placesOf(unit.Size()), unit.Size()) ||
			unit > from && max(part, -part) >= (unit-1).Size() ||
			!addAmount(&value, strconv.FormatInt(part, 10), 0, 1) {
			return 0, false
		}
	}
	return value, t.Kind == schema.DayTimeInterval || value == int64(int32(value))
}
