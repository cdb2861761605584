package expr

import (
	"slices"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// Within an expression a STRING holds any bytes, as in Spark, so that is_valid_utf8 or a cast back to BINARY sees
// them. A result is always UTF-8. Functions keep valid text valid, so only the results below need a look.

// mayBreakUTF8 reports whether n's result could hold a STRING that is not UTF-8, though no column does.
func (n *Node) mayBreakUTF8() bool {
	return n.Type.Contains(schema.String) && n.contains(func(part *Node) bool {
		if part.Value != nil {
			return !isUTF8(part.Value)
		}
		if !slices.Contains([]string{"cast", "try_cast", "variant_get", "try_variant_get"}, part.Op) {
			return false
		}
		from := part.Args[0].Type
		return (from.Contains(schema.Binary) || from.Contains(schema.Variant)) && part.Type.Contains(schema.String)
	})
}

// isUTF8 reports whether every STRING in v is.
func isUTF8(v *column.Vector) bool {
	if v.Type.Kind != schema.String {
		return !slices.ContainsFunc(v.Children, func(child *column.Vector) bool { return !isUTF8(child) })
	}
	end := v.Offsets[v.Len]
	splitsCharacter := func(offset int32) bool { return offset < end && !utf8.RuneStart(v.Bytes[offset]) }
	return utf8.Valid(v.Bytes[v.Offsets[0]:end]) && !slices.ContainsFunc(v.Offsets[:v.Len], splitsCharacter)
}

// repairUTF8 returns v, or a vector that shares all of it but the strings that are not UTF-8.
func repairUTF8(v *column.Vector) *column.Vector {
	if isUTF8(v) {
		return v
	}
	if v.Type.Kind == schema.String {
		repaired := column.New(v.Type)
		for row := range v.Len {
			repaired.Bytes = render.AppendValidUTF8(repaired.Bytes, v.BytesAt(row))
			repaired.CloseBytes()
		}
		repaired.Nulls = slices.Clone(v.Nulls)
		return repaired
	}
	repaired := *v
	repaired.Children = make([]*column.Vector, len(v.Children))
	for i, child := range v.Children {
		repaired.Children[i] = repairUTF8(child)
	}
	return &repaired
}

// repairing returns a step whose result is that of from, in UTF-8.
func repairing(from *Step) *Step {
	s := newStep(from.frame, from.Node)
	s.run = func(s *Step) {
		s.Out = repairUTF8(s.adopt(from))
		s.CheckSize(s.Out)
	}
	return s
}
