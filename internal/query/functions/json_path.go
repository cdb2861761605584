package functions

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/render"
)

// pathStep is a key of an object or, without one, an index of an array.
type pathStep struct {
	key   string
	index int
}

const everyIndex = -1

var (
	pathStepForm = regexp.MustCompile(`^(?:\.([^.\[]+)|\['([^'?]+)'\]|\[(\d{1,9}|\*)\])`)
	errBadPath   = errors.New("not a JSON path")
)

func parseJSONPath(path string) (steps []pathStep, err error) {
	rest, rooted := strings.CutPrefix(path, "$")
	for rooted && rest != "" {
		parts := pathStepForm.FindStringSubmatch(rest)
		if parts == nil {
			return nil, errBadPath
		}
		index, err := strconv.Atoi(parts[3])
		if err != nil {
			index = everyIndex
		}
		steps = append(steps, pathStep{parts[1] + parts[2], index})
		rest = rest[len(parts[0]):]
	}
	if !rooted {
		return nil, errBadPath
	}
	return steps, nil
}

func typeJSONPath(b *expr.Binding, n *expr.Node) *expr.Node {
	path, _ := n.Args[1].Text()
	if strings.Contains(path, "[*][*]") {
		return b.Failf(n.Args[1].Pos, "[*][*] is not supported in a JSON path: use flatten(from_json(…))")
	}
	return n
}

// parseJSON reads the first value of the first argument, which does not exist if it is malformed.
func parseJSON(s *expr.Step) gjson.Result {
	text := s.Bytes(0)
	length, valid := jsonscan.ValidPrefix(text)
	if !valid && slices.Contains(text, '\'') {
		s.Scratch = jsonscan.AppendRequoted(s.Scratch[:0], text)
		text = s.Scratch
		length, valid = jsonscan.ValidPrefix(text)
	}
	if !valid {
		return gjson.Result{}
	}
	return gjson.ParseBytes(text[:length])
}

func extractJSON(*expr.Node) expr.RowFunc {
	var paths memo[[]pathStep]
	return func(s *expr.Step) error {
		path, err := paths.get(s.Bytes(1), parseJSONPath)
		value := parseJSON(s)
		if err == nil && value.Exists() {
			if extended, found := appendFound(s.Out.Bytes, value, path, true); found {
				return s.PutAppended(extended)
			}
		}
		return nil
	}
}

// appendFound appends what the path leads to. With bare, a string loses its quotes, and a lone match its brackets.
func appendFound(dst []byte, value gjson.Result, path []pathStep, bare bool) (_ []byte, found bool) {
	switch {
	case len(path) == 0 && bare && value.Type == gjson.String:
		return append(dst, value.Str...), true
	case len(path) == 0:
		return appendCompactJSON(dst, value), true
	case path[0].key != "" && value.IsObject():
		for key, member := range value.ForEach {
			if key.Str == path[0].key && member.Type != gjson.Null {
				dst, found = appendFound(dst, member, path[1:], bare)
				if found {
					break
				}
			}
		}
	case path[0].key != "" || !value.IsArray():
	case path[0].index == everyIndex:
		return appendEvery(dst, value, path[1:], bare)
	default:
		for index, element := range value.ForEach {
			if int(index.Num) == path[0].index {
				everyFollows := len(path) > 1 && path[1] == pathStep{index: everyIndex}
				return appendFound(dst, element, path[1:], bare && !everyFollows)
			}
		}
	}
	return dst, found
}

func appendEvery(dst []byte, array gjson.Result, path []pathStep, bare bool) (_ []byte, found bool) {
	start, count := len(dst), 0
	dst = append(dst, '[')
	for _, element := range array.ForEach {
		if extended, found := appendFound(dst, element, path, false); found {
			extended = append(extended, ',')
			dst, count = extended, count+1
		}
	}
	switch {
	case count == 0:
		return dst[:start], false
	case count == 1 && bare:
		return append(dst[:start], dst[start+1:len(dst)-1]...), true
	default:
		return append(dst[:len(dst)-1], ']'), true
	}
}

// appendCompactJSON prints a value afresh, as Spark does: without spaces, and with fractions as doubles.
func appendCompactJSON(dst []byte, value gjson.Result) []byte {
	switch {
	case value.Type == gjson.String:
		return appendEscaped(dst, value.Str)
	case value.Raw == "-0":
		return append(dst, '0')
	case value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE"):
		return render.AppendFloat(dst, value.Num, 64)
	case value.Type != gjson.JSON:
		return append(dst, value.Raw...)
	}
	dst = append(dst, value.Raw[0])
	start := len(dst)
	for key, member := range value.ForEach {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if value.IsObject() {
			dst = append(appendCompactJSON(dst, key), ':')
		}
		dst = appendCompactJSON(dst, member)
	}
	if value.IsObject() {
		return append(dst, '}')
	}
	return append(dst, ']')
}

// appendEscaped quotes text, and writes a character beyond U+FFFF as two escapes.
func appendEscaped(dst []byte, text string) []byte {
	start := len(dst)
	dst = render.AppendJSONString(dst, []byte(text))
	if isASCII(dst[start:]) {
		return dst
	}
	quoted := string(dst[start:])
	dst = dst[:start]
	for _, r := range quoted {
		high, low := utf16.EncodeRune(r)
		if utf16.RuneLen(r) == 2 {
			dst = fmt.Appendf(dst, `\u%X\u%X`, high, low)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

func jsonArrayLength(s *expr.Step) error {
	if value := parseJSON(s); value.IsArray() {
		return s.PutLong(value.Get("#").Int())
	}
	return nil
}

func jsonObjectKeys(s *expr.Step) error {
	value := parseJSON(s)
	if !value.IsObject() {
		return nil
	}
	for key := range value.ForEach {
		s.Out.Children[0].AppendString(key.Str)
	}
	return s.PutList()
}
