package database

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

// firstMisfit returns the first row of v that the column cannot hold exactly and why, or -1.
func (c *Column) firstMisfit(v *column.Vector, rows int) (row int, why string) {
	if c.NotNull && v.MayHaveNulls() {
		for row := range rows {
			if v.IsNull(row) {
				return row, "the column is NOT NULL"
			}
		}
	}
	misfit := c.ruleFor(v)
	for row := 0; row < rows && misfit != nil; row++ {
		if v.IsNull(row) {
			continue
		}
		if why := misfit(row); why != "" {
			return row, why
		}
	}
	return -1, ""
}

const outOfRange = "it is out of range"

// ruleFor returns a function that says why a row does not fit, or nil if all do.
func (c *Column) ruleFor(v *column.Vector) func(row int) string {
	switch {
	case v.Type.Kind == schema.Null:
		return nil
	case c.Class == Array && v.Type.Kind == schema.Array:
		return c.arrayRule(v)
	case c.Class == Integer || c.Class == Date || c.Class == Timestamp:
		return c.wholeNumberRule(v)
	case c.Class == Decimal && c.Digits > 0:
		return c.decimalRule(v)
	case c.Finite && v.Layout == column.FloatLayout:
		return func(row int) string {
			return when(math.IsNaN(v.Floats[row]) || math.IsInf(v.Floats[row], 0), "it holds only finite numbers")
		}
	case c.MaxChars > 0 || c.MaxBytes > 0 || c.Alters != nil && v.Layout == column.BytesLayout:
		return c.textRule(v)
	default:
		return nil
	}
}

func when(misfits bool, why string) string {
	if misfits {
		return why
	}
	return ""
}

func (c *Column) wholeNumberRule(v *column.Vector) func(row int) string {
	const microDigits = 6
	step := int64(1)
	if c.Class == Timestamp {
		step = int64(math.Pow10(microDigits - c.Scale))
	}
	return func(row int) string {
		value := v.Ints[row]
		if value < c.Min || value > c.Max {
			return outOfRange
		}
		return when(step > 1 && value%step != 0, "its seconds would be rounded")
	}
}

func (c *Column) decimalRule(v *column.Vector) func(row int) string {
	digits := c.Digits - c.Scale + v.Type.Scale
	switch {
	case digits >= schema.MaxPrecision || v.Layout == column.DecimalLayout && digits >= v.Type.Precision:
		return nil
	case v.Layout == column.DecimalLayout:
		return func(row int) string { return when(!decimal.Fits(v.Decimals[row], max(digits, 0)), outOfRange) }
	default:
		return func(row int) string {
			return when(!decimal.Fits(decimal128.FromI64(v.Ints[row]), max(digits, 0)), outOfRange)
		}
	}
}

func (c *Column) textRule(v *column.Vector) func(row int) string {
	var text []byte
	return func(row int) string {
		if IsJSON(v.Type) {
			text = render.AppendJSON(text[:0], v, row)
		} else {
			text = v.BytesAt(row)
		}
		size := int64(len(text))
		hasTooManyChars := c.MaxChars > 0 && size > c.MaxChars && int64(utf8.RuneCount(text)) > c.MaxChars
		switch {
		case hasTooManyChars || c.MaxBytes > 0 && size > c.MaxBytes:
			return "it is too long"
		case c.Alters != nil:
			return c.Alters(text)
		default:
			return ""
		}
	}
}

// arrayRule wants each level of an array of arrays to be of one length, which is all that Postgres can store.
func (c *Column) arrayRule(v *column.Vector) func(row int) string {
	const mostDimensions = 6
	dimensions, _ := c.Dimensions(v.Type)
	elements := v
	for range dimensions {
		elements = elements.Children[0]
	}
	misfit := c.Element.ruleFor(elements)
	return func(row int) string {
		start, end := v.Span(row)
		for level := v.Children[0]; level != elements && start < end; level = level.Children[0] {
			if dimensions > mostDimensions || !isRectangular(level, start, end) {
				return "the arrays within it must be of one length, neither null nor empty, and at most six deep"
			}
			start, end = int(level.Offsets[start]), int(level.Offsets[end])
		}
		for i := start; i < end && misfit != nil; i++ {
			if elements.IsNull(i) {
				continue
			}
			if why := misfit(i); why != "" {
				return "for its element " + excerpt(elements, i) + ", " + why
			}
		}
		return ""
	}
}

func isRectangular(arrays *column.Vector, start, end int) bool {
	length := arrays.Offsets[start+1] - arrays.Offsets[start]
	for i := start; i < end; i++ {
		if arrays.IsNull(i) || arrays.Offsets[i+1]-arrays.Offsets[i] != length {
			return false
		}
	}
	return length > 0
}

// firstLargerThan returns the first row whose values take more than limit bytes, and its largest column, or -1.
// It counts nested values as their JSON.
func firstLargerThan(limit int, columns []*column.Vector, rows int) (row, largest int) {
	var text []byte
	for row := 0; row < rows && limit > 0; row++ {
		total, most := 0, 0
		for i, v := range columns {
			size := 32 // No number is larger, and no header with its padding.
			if IsJSON(v.Type) {
				text = render.AppendJSON(text[:0], v, row)
				size += len(text)
			} else if v.Layout == column.BytesLayout {
				size = 8 + len(v.BytesAt(row))
			}
			total += size
			if size > most {
				most, largest = size, i
			}
		}
		if total > limit {
			return row, largest
		}
	}
	return -1, 0
}

// excerpt shows the start of a value in a message.
func excerpt(v *column.Vector, row int) string {
	text := string(render.AppendText(nil, v, row, time.UTC))
	if v.IsNull(row) || v.Layout != column.BytesLayout && !v.Type.Kind.IsNested() {
		return text
	}
	const longest = 40
	if len(text) > longest {
		return fmt.Sprintf("%.*q… (%d bytes)", longest, text, len(text))
	}
	return strconv.Quote(text)
}

// storable returns v with U+FFFD in place of what a text column cannot hold, at
// any depth, and how many strings that changed. It copies only if some did.
func storable(v *column.Vector, noNUL bool) (*column.Vector, int) {
	if v.Type.Kind == schema.String {
		return storableText(v, noNUL)
	}
	if v.Type.Kind == schema.Variant && noNUL {
		return variantsWithoutNUL(v)
	}
	mended, changed := *v, 0
	mended.Children = make([]*column.Vector, len(v.Children))
	for i, child := range v.Children {
		var count int
		mended.Children[i], count = storable(child, noNUL)
		changed += count
	}
	return &mended, changed
}

var escapedNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, `\uFFFD`)

func variantsWithoutNUL(v *column.Vector) (*column.Vector, int) {
	mended, changed := column.New(v.Type), 0
	var json []byte
	for row := range v.Len {
		json = render.AppendJSON(json[:0], v, row)
		// Two names that become one stay as they are, for the database to refuse.
		replaced := escapedNUL.Replace(string(json))
		if replaced != string(json) && variant.AppendJSON(mended, []byte(replaced)) == nil {
			changed++
		} else {
			mended.AppendRow(v, row)
		}
	}
	return mended, changed
}

func storableText(v *column.Vector, noNUL bool) (*column.Vector, int) {
	isBad := func(row int) bool {
		text := v.BytesAt(row)
		return (!utf8.Valid(text) || noNUL && bytes.IndexByte(text, 0) >= 0) && !v.IsNull(row)
	}
	first := 0
	for first < v.Len && !isBad(first) {
		first++
	}
	if first == v.Len {
		return v, 0
	}
	mended, changed := column.New(v.Type), 0
	for row := range v.Len {
		if !isBad(row) {
			mended.AppendRow(v, row)
			continue
		}
		changed++
		// Map itself replaces each byte that is not UTF-8.
		mended.AppendBytes(bytes.Map(func(r rune) rune {
			if r == 0 && noNUL {
				return utf8.RuneError
			}
			return r
		}, v.BytesAt(row)))
	}
	return mended, changed
}
