package column

import (
	"slices"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/value/schema"
)

// IsValidText reports whether every STRING in rows start to end is UTF-8, at any depth.
func (v *Vector) IsValidText(start, end int) bool {
	switch {
	case start == end:
		return true
	case v.Type.Kind == schema.String:
		return v.isValidRun(start, end)
	case v.Type.Kind == schema.Array || v.Type.Kind == schema.Map:
		start, end = int(v.Offsets[start]), int(v.Offsets[end])
	}
	return !slices.ContainsFunc(v.Children, func(child *Vector) bool { return !child.IsValidText(start, end) })
}

// isValidRun checks the rows' bytes as one text, and then that no row starts inside a character.
func (v *Vector) isValidRun(start, end int) bool {
	text := v.Bytes[:v.Offsets[end]]
	if !utf8.Valid(text[v.Offsets[start]:]) {
		return false
	}
	for _, offset := range v.Offsets[start+1 : end] {
		if int(offset) < len(text) && !utf8.RuneStart(text[offset]) {
			return false
		}
	}
	return true
}
