package functions

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/decimal"
)

// decimalPattern is a pattern of Java's DecimalFormat, such as $#,##0.00;($#).
type decimalPattern struct {
	// affixes has what comes before and after a number, and then a negative one.
	affixes                             [2][2]string
	leastWhole, leastPlaces, mostPlaces int
	groupSize                           int
	showsPoint                          bool
}

var decimalPatternForm = func() *regexp.Regexp {
	const affix = `((?:'[^']*'|[^'#0,.;%‰¤E])*)`
	return regexp.MustCompile(`^` + affix + `([#,]*[0,]*)(\.0*#*)?` + affix + `(;` + affix + `[#0,.]+` + affix + `)?$`)
}()

func parseDecimalPattern(text string) (*decimalPattern, error) {
	parts := decimalPatternForm.FindStringSubmatch(cmp.Or(text, "#,##0"))
	if parts == nil || !strings.ContainsAny(parts[2]+parts[3], "#0") || strings.HasSuffix(parts[2], ",") {
		return nil, fmt.Errorf("the pattern %.80q is not supported: write it as in '$#,##0.00;($#)', "+
			"with any E, %%, ‰ or ¤ in single quotes", text)
	}
	whole, fraction := parts[2], strings.TrimPrefix(parts[3], ".")
	p := &decimalPattern{
		leastWhole: strings.Count(whole, "0"), leastPlaces: strings.Count(fraction, "0"),
		mostPlaces: min(len(fraction), mostPlaces), showsPoint: parts[3] != "" && (whole == "" || fraction == ""),
	}
	if comma := strings.LastIndexByte(whole, ','); comma >= 0 {
		p.groupSize = len(whole) - comma - 1
	}
	// Without a 0, the digit beside the point counts as one.
	if parts[3] != "" && p.leastWhole+p.leastPlaces == 0 {
		p.leastWhole = int(bit(whole != ""))
		p.leastPlaces = int(bit(whole == ""))
	}
	unquote := strings.NewReplacer("''", "'", "'", "").Replace
	p.affixes = [2][2]string{{unquote(parts[1]), unquote(parts[4])}, {unquote(parts[6]), unquote(parts[7])}}
	if parts[5] == "" || p.affixes[0] == p.affixes[1] {
		p.affixes[1] = [2]string{"-" + p.affixes[0][0], p.affixes[0][1]}
	}
	return p, nil
}

func formatByPattern(s *expr.Step, patterns *memo[*decimalPattern]) error {
	p, err := patterns.get(s.Bytes(1), parseDecimalPattern)
	if err != nil {
		return err
	}
	number, isNegative := bytes.CutPrefix(fixedPoint(s, 0, p.mostPlaces, decimal.HalfEven), []byte{'-'})
	switch isFloating := s.Args[0].Type.Kind.IsFloating(); {
	case isFloating && math.IsNaN(s.Float(0)):
		return s.PutString("NaN")
	case isFloating && math.IsInf(s.Float(0), 0):
		number = []byte("∞")
	default:
		number = p.layOut(number)
	}
	affixes := p.affixes[bit(isNegative)]
	return s.PutAppended(append(append(append(s.Out.Bytes, affixes[0]...), number...), affixes[1]...))
}

// layOut takes digits that have been rounded.
func (p *decimalPattern) layOut(number []byte) []byte {
	whole, fraction, _ := bytes.Cut(number, []byte{'.'})
	whole = bytes.TrimLeft(whole, "0")
	fraction = fraction[:max(len(bytes.TrimRight(fraction, "0")), min(p.leastPlaces, len(fraction)))]
	text := append(bytes.Repeat([]byte{'0'}, max(p.leastWhole-len(whole), 0)), whole...)
	if len(text)+len(fraction) == 0 {
		text = append(text, '0')
	}
	for at := len(text) - p.groupSize; at > 0 && p.groupSize > 0; at -= p.groupSize {
		text = slices.Insert(text, at, ',')
	}
	if len(fraction) > 0 || p.showsPoint {
		text = append(append(text, '.'), fraction...)
	}
	return text
}
