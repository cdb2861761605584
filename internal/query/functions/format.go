package functions

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// mostPlaces is as many as the smallest double needs.
const mostPlaces = 340

func typeFormatNumber(b *expr.Binding, n *expr.Node) *expr.Node {
	b.CheckText(n.Args[1], checkWith(parseDecimalPattern))
	return n
}

func formatNumber(s *expr.Step, patterns *memo[*decimalPattern]) error {
	if s.Args[1].Type.Kind == schema.String {
		return formatByPattern(s, patterns)
	}
	places := min(s.Int(1), mostPlaces)
	floating := s.Args[0].Type.Kind.IsFloating()
	switch {
	case places < 0:
		return nil
	case floating && math.IsInf(s.Float(0), 0):
		return s.PutBytes(bytes.Replace(render.AppendFloat(nil, s.Float(0), 64), []byte("Infinity"), []byte("∞"), 1))
	default:
		return s.PutBytes(groupThousands(fixedPoint(s, 0, places, decimal.HalfEven)))
	}
}

// fixedPoint prints a number with exactly so many places, into the step's scratch space.
func fixedPoint(s *expr.Step, arg, places int, mode decimal.Rounding) []byte {
	text := s.Scratch[:0]
	switch {
	case !s.Args[arg].Type.Kind.IsFloating():
		value, scale := exactValue(s, arg)
		// Rounding only loses digits, so it cannot overflow.
		rounded, _ := decimal.Round(value, scale, schema.MaxPrecision, min(places, scale), mode)
		if value.Sign() < 0 {
			text = append(text, '-') // Even if it rounds to zero.
		}
		text = decimal.Append(text, rounded.Abs(), min(places, scale))
	case !isFinite(s.Float(arg)):
		return render.AppendFloat(text, s.Float(arg), 64)
	default:
		f := s.Float(arg)
		// Java's formatters round the shortest digits, but settle a half to even by the exact value.
		if mode == decimal.HalfUp {
			f = math.Copysign(decimal.RoundFloat(f, places, mode, 64), f)
		}
		text = strconv.AppendFloat(text, f, 'f', -1, 64)
		if placesIn(text) > places {
			text = strconv.AppendFloat(text[:0], f, 'f', places, 64)
		}
	}
	if placesIn(text) == 0 && places > 0 {
		text = append(text, '.')
	}
	for range places - placesIn(text) {
		text = append(text, '0')
	}
	s.Scratch = text
	return text
}

func placesIn(number []byte) int {
	_, fraction, _ := bytes.Cut(number, []byte{'.'})
	return len(fraction)
}

func groupThousands(number []byte) []byte {
	whole, _, _ := bytes.Cut(number, []byte{'.'})
	for at := len(whole) - 3; at > 0 && number[at-1]-'0' < 10; at -= 3 {
		number = slices.Insert(number, at, ',')
	}
	return number
}

// directive is a % of format_string, with the text before it.
type directive struct {
	before, flags    string
	arg              int
	width, precision int
	// verb is zero for text alone.
	verb byte
}

var directiveForm = regexp.MustCompile(`%(?:([1-9]\d?)\$)?([-+0,]*)(\d{1,4})?(?:\.(\d{1,2}))?(.?)`)

func parseFormat(format string) []directive {
	var all []directive
	done, next := 0, 1
	for _, match := range directiveForm.FindAllStringSubmatchIndex(format, -1) {
		group := func(i int) string { return format[max(match[2*i], 0):max(match[2*i+1], 0)] }
		number := func(i, absent int) int {
			if n, err := strconv.Atoi(group(i)); err == nil {
				return n
			}
			return absent
		}
		d := directive{
			before: format[done:match[0]], flags: group(2), arg: number(1, next), width: number(3, 0),
			precision: number(4, -1),
		}
		if literal, ok := map[string]string{"%": "%", "n": "\n"}[group(5)]; ok {
			d.before += literal
		} else {
			d.verb = (group(5) + " ")[0]
			if group(1) == "" {
				next++
			}
		}
		all, done = append(all, d), match[1]
	}
	return append(all, directive{before: format[done:]})
}

func typeFormatString(b *expr.Binding, n *expr.Node) *expr.Node {
	for _, d := range parseFormat(b.ConstantText(n, 0, "the format")) {
		if d.verb == 0 {
			continue
		}
		if d.arg >= len(n.Args) {
			return b.Failf(n.Pos, "the format has more directives than there are values")
		}
		kind := n.Args[d.arg].Type.Kind
		fits, known := map[byte]bool{
			's': kind <= schema.String, 'd': kind.IsIntegral(), 'x': kind.IsIntegral(), 'X': kind.IsIntegral(),
			'f': kind.IsFloating(),
		}[d.verb]
		if !known {
			return b.Failf(n.Pos, "%%%c is not supported in a format: use %%s, %%d, %%x or %%f", d.verb)
		} else if !fits && kind != schema.Null {
			return b.Failf(n.Args[d.arg].Pos, "%%%c of %s is not supported in a format: CAST the value", d.verb, kind)
		}
	}
	return n
}

func formatString(n *expr.Node) expr.RowFunc {
	format, _ := n.Args[0].Text()
	directives := parseFormat(format)
	return func(s *expr.Step) error {
		for i := range directives {
			d := &directives[i]
			s.Out.Bytes = append(s.Out.Bytes, d.before...)
			if d.verb != 0 {
				s.Out.Bytes = d.appendPadded(s.Out.Bytes, d.text(s))
			}
		}
		return s.PutBytes(nil)
	}
}

func (d *directive) text(s *expr.Step) []byte {
	v, places := s.Args[d.arg], d.precision
	switch {
	case d.verb == 's' || s.IsNull(d.arg):
		s.Scratch = render.AppendText(s.Scratch[:0], v, s.At(d.arg), s.Zone())
		if v.Type.Kind == schema.Decimal && !s.IsNull(d.arg) {
			s.Scratch = decimal.AppendScientific(s.Scratch[:0], v.Decimals[s.At(d.arg)], v.Type.Scale)
		}
		if places >= 0 {
			s.Scratch, _ = characters.cut(s.Scratch, places)
		}
		return s.Scratch
	case d.verb == 'x' || d.verb == 'X':
		spare := 64 - bitSize(v.Type.Kind)
		s.Scratch = strconv.AppendUint(s.Scratch[:0], uint64(s.Long(d.arg))<<spare>>spare, 16)
		if d.verb == 'X' {
			return bytes.ToUpper(s.Scratch)
		}
		return s.Scratch
	case d.verb == 'd':
		places = 0
	case places < 0:
		places = 6
	}
	text := fixedPoint(s, d.arg, places, decimal.HalfUp)
	if strings.Contains(d.flags, ",") {
		text = groupThousands(text)
	}
	if strings.Contains(d.flags, "+") && text[0] != '-' && text[0] != 'N' {
		text = slices.Insert(text, 0, '+')
	}
	return text
}

func (d *directive) appendPadded(dst, text []byte) []byte {
	at, filler := 0, byte(' ')
	isWord := bytes.ContainsAny(text, "nN") // null, NaN or Infinity
	if strings.Contains(d.flags, "-") {
		at = len(text)
	} else if strings.Contains(d.flags, "0") && d.verb != 's' && !isWord {
		at, filler = len(text)-len(bytes.TrimLeft(text, "+-")), '0'
	}
	dst = append(dst, text[:at]...)
	for range d.width - characters.count(text) {
		dst = append(dst, filler)
	}
	return append(dst, text[at:]...)
}
