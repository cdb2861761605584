package deltaschema

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// keptCharacters is the length to which the bounds of strings are cut.
const keptCharacters = 32

// FormatStats returns the statistics of a file as an add action holds them.
//
// If one column's bounds cannot be written in a form that every engine reads,
// the file gets no bounds at all: some readers take a single missing bound to
// mean that no row matches.
func FormatStats(rows int64, columns []parquetio.Stats) string {
	var lows, highs, nulls nestedObject
	portable := true
	for _, stats := range columns {
		nulls.add(stats.Path, strconv.AppendInt(nil, stats.Nulls, 10))
		if stats.Min == nil || stats.Min.Type.Kind == schema.Binary {
			continue
		}
		low := formatBound(stats.Min, false)
		high := formatBound(stats.Max, true)
		portable = portable && low != nil && high != nil
		lows.add(stats.Path, low)
		highs.add(stats.Path, high)
	}
	text := strconv.AppendInt([]byte(`{"numRecords":`), rows, 10)
	if portable && len(lows.text) > 0 {
		text = lows.appendTo(append(text, `,"minValues":`...))
		text = highs.appendTo(append(text, `,"maxValues":`...))
	}
	if len(nulls.text) > 0 {
		text = nulls.appendTo(append(text, `,"nullCount":`...))
	}
	return string(append(text, '}'))
}

// LoosenStats returns the statistics of a file that has been given a deletion vector.
// They must count its rows, and say that no live row need reach a bound.
func LoosenStats(stats string, rows int64) string {
	text := fmt.Appendf(nil, `{"numRecords":%d`, rows)
	for name, value := range gjson.Parse(stats).ForEach {
		if name.Type == gjson.String && name.Str != "numRecords" && name.Str != "tightBounds" {
			text = fmt.Appendf(text, ",%s:%s", name.Raw, value.Raw)
		}
	}
	return string(text) + `,"tightBounds":false}`
}

// formatBound returns JSON for a value at or beyond v's only row, or nil.
func formatBound(v *column.Vector, upper bool) json.RawMessage {
	switch v.Type.Kind {
	case schema.Float, schema.Double:
		if value := v.Floats[0]; !math.IsNaN(value) && !math.IsInf(value, 0) {
			return render.AppendFloat(nil, value, 64)
		}
		return nil
	case schema.String:
		return formatStringBound(v.BytesAt(0), upper)
	case schema.Date:
		if year := datetime.Civil(v.Ints[0]).Year(); year < 1 || year > 9999 {
			return nil
		}
	case schema.Timestamp, schema.TimestampNTZ:
		return formatTimeBound(v, upper)
	}
	return render.AppendJSON(nil, v, 0)
}

func formatStringBound(value []byte, upper bool) json.RawMessage {
	end := 0
	// What is cut off an upper bound must sort below the highest character, which replaces it.
	for count := 0; end < len(value); count++ {
		r, width := utf8.DecodeRune(value[end:])
		if count >= keptCharacters && (!upper || r < utf8.MaxRune) {
			break
		}
		end += width
	}
	kept := value[:end:end]
	if upper && end < len(value) {
		kept = utf8.AppendRune(kept, utf8.MaxRune)
	}
	if !utf8.Valid(kept) || upper && string(kept) < string(value) {
		return nil
	}
	return render.AppendJSONString(nil, kept)
}

// formatTimeBound rounds outwards to milliseconds, since other engines' checkpoints keep no more.
func formatTimeBound(v *column.Vector, upper bool) json.RawMessage {
	exact, layout := time.UnixMicro(v.Ints[0]).UTC(), "2006-01-02T15:04:05.000"
	bound := exact.Truncate(time.Millisecond)
	if upper && bound.Before(exact) {
		bound = bound.Add(time.Millisecond)
	}
	if bound.Year() > 9999 {
		bound, layout = exact, layout+"000"
	}
	if bound.Year() < 1 || bound.Year() > 9999 {
		return nil
	}
	if v.Type.Kind == schema.Timestamp {
		layout += "Z"
	}
	return bound.AppendFormat(nil, `"`+layout+`"`)
}

// nestedObject builds a JSON object from values that come in schema order.
type nestedObject struct {
	text []byte
	// open is the path of the innermost object that is not yet closed.
	open []string
}

func (o *nestedObject) add(path []string, value json.RawMessage) {
	parents, shared := path[:len(path)-1], 0
	for shared < min(len(parents), len(o.open)) && parents[shared] == o.open[shared] {
		shared++
	}
	for range o.open[shared:] {
		o.text = append(o.text, '}')
	}
	if len(o.text) > 0 {
		o.text = append(o.text, ',')
	}
	for _, name := range parents[shared:] {
		o.text = append(render.AppendJSONString(o.text, []byte(name)), ':', '{')
	}
	o.text = append(append(render.AppendJSONString(o.text, []byte(path[len(parents)])), ':'), value...)
	o.open = parents
}

func (o *nestedObject) appendTo(dst []byte) []byte {
	dst = append(append(dst, '{'), o.text...)
	for range len(o.open) + 1 {
		dst = append(dst, '}')
	}
	return dst
}
