package cell

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// AppendLiteral adds a number as programs write it (-12.5, 1e3, NaN) to a numeric vector.
// An integer column takes a fraction only if it is zero.
func AppendLiteral(v *column.Vector, text []byte) error {
	var ok bool
	switch v.Layout {
	case column.FloatLayout:
		ok = appendFloat(v, text)
	case column.DecimalLayout:
		var value decimal128.Num
		value, ok = decimal.Parse(text, v.Type.Precision, v.Type.Scale)
		if ok {
			v.AppendDecimal(value)
		}
	default:
		var value int64
		value, ok = wholeNumber(text, v.Type.Kind)
		if ok {
			v.AppendInt(value)
		}
	}
	if !ok {
		return Mismatch(Quote(text), v.Type)
	}
	return nil
}

func appendFloat(v *column.Vector, text []byte) bool {
	size := 64
	if v.Type.Kind == schema.Float {
		size = 32
	}
	value, err := strconv.ParseFloat(view(text), size)
	// Past the largest value comes infinity, as in Spark. Go's own notations are not data.
	if err != nil && !math.IsInf(value, 0) || bytes.ContainsAny(text, "_xX") {
		return false
	}
	v.AppendFloat(value)
	return true
}

func wholeNumber(text []byte, kind schema.Kind) (int64, bool) {
	if !bytes.ContainsAny(text, ".eE") {
		value, err := strconv.ParseInt(view(text), 10, 64)
		return value, err == nil && Fits(value, kind)
	}
	const scale = 19 // Leaves room for every BIGINT.
	scaled, ok := decimal.Parse(text, schema.MaxPrecision, scale)
	value, fits := decimal.ToInt(scaled, scale)
	whole, _ := decimal.Rescale(decimal128.FromI64(value), 0, schema.MaxPrecision, scale)
	return value, ok && fits && whole == scaled && Fits(value, kind)
}

func (p *Parser) appendNumber(v *column.Vector, text []byte) error {
	if p.appendPlain(v, text) {
		return nil
	}
	if p.isLiteral(text, v.Type.Kind) {
		return p.AppendNumber(v, text)
	}
	written := accounting.ReplaceAllString(signs.Replace(string(text)), "-$1$2")
	separator := p.DecimalSeparator
	if separator == 0 {
		asPoint := withPoint.MatchString(written)
		asComma := withComma.MatchString(written)
		hasDoubtfulMark := strings.Contains(written, ",") ||
			strings.Contains(written, ".") && p.doubtsPoint(v.Type.Kind)
		if asPoint && asComma && hasDoubtfulMark {
			return fmt.Errorf(`%s is ambiguous: its mark may set off thousands or decimals; `+
				`set decimal_separator to "." or "," in the source`, Quote(text))
		}
		separator = '.'
		if asComma && !asPoint {
			separator = ','
		}
	}
	if separator == '.' && !withPoint.MatchString(written) || separator == ',' && !withComma.MatchString(written) {
		return Mismatch(Quote(text), v.Type)
	}
	p.digits = p.digits[:0]
	for _, c := range []byte(written) {
		if c == separator {
			p.digits = append(p.digits, '.')
		} else if strings.IndexByte(".,' ", c) < 0 {
			p.digits = append(p.digits, c)
		}
	}
	return p.AppendNumber(v, p.digits)
}

// doubtsPoint reports whether 1.234 may be a whole number with its thousands set off.
func (p *Parser) doubtsPoint(kind schema.Kind) bool {
	return p.CommaDecimalsNearby || kind.IsIntegral()
}

// isLiteral reports whether text has nothing in it that depends on local custom.
func (p *Parser) isLiteral(text []byte, kind schema.Kind) bool {
	for i, c := range text {
		switch {
		case c >= '0' && c <= '9', c|0x20 >= 'a' && c|0x20 <= 'z':
		case c == '-' || c == '+':
			if i == len(text)-1 {
				return false
			}
		case c == '.':
			mayGroup := len(text)-i == len(".234") && p.doubtsPoint(kind)
			if p.DecimalSeparator == ',' || mayGroup || bytes.IndexByte(text[i+1:], '.') >= 0 {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// HasDecimalComma reports whether text can only be a number with a comma before its decimals.
func HasDecimalComma(text []byte) bool {
	written := signs.Replace(string(bytes.TrimSpace(text)))
	return withComma.MatchString(written) && !withPoint.MatchString(written)
}

var (
	// signs gives the typographic minus, spaces and apostrophe their plain forms.
	signs = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "\u2019", "'")
	// accounting matches the two ways in which ledgers write a negative number.
	accounting = regexp.MustCompile(`^(?:\((\d.*)\)|(\d.*)-)$`)
	withPoint  = numberPattern(`\.`, `,`)
	withComma  = numberPattern(`,`, `\.`)
)

func numberPattern(decimals, thousands string) *regexp.Regexp {
	grouped := `[1-9]\d{0,2}(?:[ '` + thousands + `]\d{3})+|[1-9]\d?(?:` + thousands + `\d\d)+` + thousands + `\d{3}`
	return regexp.MustCompile(`^[-+]?(?:\d*|` + grouped + `)(?:` + decimals + `\d*)?(?:[eE][-+]?\d+)?$`)
}
