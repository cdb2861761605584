package functions

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func numberFormatFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "to_number(text STRING, format STRING)",
			Typing:    typeToNumber,
			Prepare:   toNumber,
			Summary: "Text as a decimal. In the format, `9` is a digit, `0` starts a run that must be full, " +
				"`,` or `G` " +
				"parts thousands, `.` or `D` is the point, `$` is itself, and `S`, `MI` or `PR` is the sign.",
		},
		{
			Signature: "try_to_number(text STRING, format STRING)",
			Typing:    typeToNumber,
			Prepare:   toNumber,
			Lenient:   true,
			Summary:   "to_number, or null if the text does not fit.",
		},
		{
			Signature: "to_char(x, format STRING) STRING",
			Aliases:   "to_varchar",
			Typing:    typeToChar,
			Prepare:   numberToText,
			Summary: "A number in a format of to_number, with `#` for digits if it does not fit; a time as " +
				"date_format gives it; or bytes as 'hex', 'base64' or 'utf-8'.",
		},
	}
}

// numberFormat is a format of to_number, such as S$9,999.00.
type numberFormat struct {
	// opening is S, MI or nothing. closing may also be PR.
	opening, closing string
	hasDollar        bool
	// groups are the runs of digits between commas, and fraction the one after the point.
	groups   []string
	hasPoint bool
	fraction string
}

var numberFormatForm = regexp.MustCompile(`^(S|MI)?(\$)?([09]+(?:[,G][09]+)*)?([.D])?([09]*)(S|MI|PR)?$`)

func parseNumberFormat(text string) (*numberFormat, error) {
	parts := numberFormatForm.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil || parts[3]+parts[5] == "" || parts[1] != "" && parts[1] == parts[6] {
		return nil, sparkError("INVALID_FORMAT", "%.80q is not a number's format; in order it has S or MI, $, "+
			"0s and 9s with commas between them, a point and more digits, and S, MI or PR, as in 'S$9,999.00'", text)
	}
	f := &numberFormat{
		opening: parts[1], hasDollar: parts[2] != "", hasPoint: parts[4] != "", fraction: parts[5], closing: parts[6],
		groups: strings.FieldsFunc(parts[3], func(r rune) bool { return r == ',' || r == 'G' }),
	}
	return f, nil
}

func (f *numberFormat) wholeDigits() int { return len(strings.Join(f.groups, "")) }

// formatOf returns nil, after recording the mistake, unless a call's second argument is a format.
func formatOf(b *expr.Binding, n *expr.Node) *numberFormat {
	f, err := parseNumberFormat(b.ConstantText(n, 1, "the format"))
	if err != nil {
		b.Failf(n.Args[1].Pos, "%v", err)
	}
	return f
}

func checkedFormat(n *expr.Node) *numberFormat {
	text, _ := n.Args[1].Text()
	return must(parseNumberFormat(text))
}

func typeToNumber(b *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = schema.DecimalOf(10, 0)
	if n.Args[1].IsNull() {
		return n
	}
	if f := formatOf(b, n); f != nil {
		n.Type = schema.DecimalOf(f.wholeDigits()+len(f.fraction), len(f.fraction))
	}
	if n.Type.Precision > schema.MaxPrecision {
		return b.Failf(n.Args[1].Pos, "a decimal holds at most %d digits", schema.MaxPrecision)
	}
	return n
}

func toNumber(n *expr.Node) expr.RowFunc {
	r := numberReader{numberFormat: checkedFormat(n)}
	return func(s *expr.Step) error {
		if value, ok := r.read(asciiDigits(s.Bytes(0)), n.Type); ok {
			return s.PutDecimal(value)
		}
		return sparkError("INVALID_FORMAT", "%s does not fit the format %s; use try_to_number to get null instead",
			s.Show(0), s.Show(1))
	}
}

type numberReader struct {
	*numberFormat
	rest, digits []byte
	// lengths are those of the runs of digits in hand.
	lengths    []int
	isNegative bool
}

func (r *numberReader) read(text []byte, t schema.Type) (value decimal128.Num, ok bool) {
	r.rest, r.digits, r.isNegative = text, r.digits[:0], false
	isBracketed := r.closing == "PR" && r.take('<')
	r.sign(r.opening)
	ok = (!r.hasDollar || r.take('$')) && r.runs(r.groups, true)
	hasPoint := r.hasPoint && r.take('.')
	if hasPoint {
		r.digits = append(r.digits, '.')
	}
	if r.fraction != "" && (hasPoint || len(r.groups) == 0) {
		ok = ok && r.runs([]string{r.fraction}, false)
	}
	r.sign(r.closing)
	if !ok || isBracketed && !r.take('>') || len(r.rest) > 0 {
		return value, false
	}
	value, ok = decimal.Parse(r.digits, t.Precision, t.Scale)
	if r.isNegative != isBracketed {
		value = value.Negate()
	}
	return value, ok
}

func (r *numberReader) take(c byte) (found bool) {
	r.rest, found = bytes.CutPrefix(r.rest, []byte{c})
	return found
}

func (r *numberReader) sign(form string) {
	if (form == "S" || form == "MI") && r.take('-') {
		r.isNegative = !r.isNegative
	} else if form == "S" {
		r.take('+')
	}
}

// runs reads digits, commas and spaces, and holds the runs to the format's from the right.
func (r *numberReader) runs(format []string, mayNeedFilling bool) bool {
	r.lengths = append(r.lengths[:0], 0)
	for len(format) > 0 && len(r.rest) > 0 {
		c := r.rest[0]
		isDigit, isSpace := c-'0' < 10, c <= ' ' && unicode.IsSpace(rune(c))
		if !isDigit && !isSpace && c != ',' {
			break
		}
		if isDigit {
			r.digits = append(r.digits, c)
			r.lengths[len(r.lengths)-1]++
		} else if c == ',' {
			r.lengths = append(r.lengths, 0)
		}
		r.rest = r.rest[1:]
	}
	for len(r.lengths) < len(format) {
		r.lengths = slices.Insert(r.lengths, 0, 0)
	}
	return len(format) == 0 || slices.EqualFunc(format, r.lengths, func(run string, length int) bool {
		return length == len(run) || length < len(run) && (run[0] == '9' || !mayNeedFilling)
	})
}

var byteForms = map[string]string{"hex": "hex(x)", "base64": "base64(x)", "utf-8": "decode(x, 'utf-8')"}

func typeToChar(b *expr.Binding, n *expr.Node) *expr.Node {
	switch t := n.Args[0].Type; {
	case isDatetime(t.Kind):
		return b.Apply(n.Pos, "date_format", n.Args...)
	case t.Kind == schema.Binary:
		meaning := byteForms[strings.ToLower(b.ConstantText(n, 1, "the format"))]
		if meaning == "" {
			return b.Failf(n.Args[1].Pos, "the format of bytes is 'hex', 'base64' or 'utf-8'")
		}
		return expr.Means(meaning)(b, n)
	case t.Kind.IsIntegral() || t.Kind == schema.Decimal:
		n.Args[0] = b.Cast(n.Args[0], expr.AsDecimal(t))
	case t.Kind == schema.Float:
		n.Args[0] = b.Cast(n.Args[0], schema.DecimalOf(14, 7))
	case t.Kind == schema.Double:
		n.Args[0] = b.Cast(n.Args[0], schema.DecimalOf(30, 15))
	default:
		n.Args[0] = b.Coerce(n.Args[0], schema.DecimalOf(38, 18))
	}
	if !n.Args[1].IsNull() {
		formatOf(b, n)
	}
	return n
}

func numberToText(n *expr.Node) expr.RowFunc {
	f := checkedFormat(n)
	var text []byte
	return func(s *expr.Step) error {
		value, scale := s.Decimal(0)
		s.Scratch = decimal.Append(s.Scratch[:0], value.Abs(), scale)
		text = f.print(text[:0], s.Scratch, value.Sign() < 0)
		return s.PutBytes(text)
	}
}

// print writes into an empty buffer.
func (f *numberFormat) print(text, number []byte, isNegative bool) []byte {
	whole, fraction, _ := bytes.Cut(number, []byte{'.'})
	whole = bytes.TrimLeft(whole, "0")
	fraction = bytes.TrimRight(fraction, "0")
	if len(whole) > f.wholeDigits() || len(fraction) > len(f.fraction) {
		whole = bytes.Repeat([]byte{'#'}, f.wholeDigits())
		fraction = bytes.Repeat([]byte{'#'}, len(f.fraction))
	}
	if f.closing == "PR" && isNegative {
		text = append(text, '<')
	}
	text = appendSign(text, f.opening, isNegative)
	if f.hasDollar {
		text = append(text, '$')
	}
	text = f.appendWhole(text, whole)
	if f.hasPoint {
		if last := len(text) - 1; last >= 0 && text[last] == ' ' {
			text[last] = '0'
		}
		text = append(append(text, '.'), fraction...)
		text = append(text, strings.Repeat("0", len(f.fraction)-len(fraction))...)
	}
	if f.hasPoint && f.fraction == "" {
		text[len(text)-1] = ' '
	}
	return appendSign(text, f.closing, isNegative)
}

func (f *numberFormat) appendWhole(text, whole []byte) []byte {
	next := len(whole) - f.wholeDigits()
	for i, run := range f.groups {
		if i > 0 && text[len(text)-1]-'0' < 10 {
			text = append(text, ',')
		} else if i > 0 {
			text = appendBlank(text)
		}
		for range run {
			switch {
			case next >= 0:
				text = append(text, whole[next])
			case run[0] == '0':
				text = append(text, '0')
			default:
				text = appendBlank(text)
			}
			next++
		}
	}
	return text
}

// appendBlank keeps a sign beside the digits that follow.
func appendBlank(text []byte) []byte {
	return slices.Insert(text, len(bytes.TrimRight(text, "+-<")), ' ')
}

// appendSign keeps a sign beside what comes before it.
func appendSign(text []byte, form string, isNegative bool) []byte {
	end := len(bytes.TrimRight(text, " "))
	switch {
	case form == "":
		return text
	case isNegative && form == "PR":
		return slices.Insert(text, end, '>')
	case isNegative:
		return slices.Insert(text, end, '-')
	case form == "S":
		return slices.Insert(text, end, '+')
	case form == "PR":
		return append(text, "  "...)
	default:
		return append(text, ' ')
	}
}
