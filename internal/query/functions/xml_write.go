package functions

import (
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

type xmlWriter struct {
	*xmlOptions
	form render.JSON
	out  []byte
	// isTagOpen is set while the last start tag lacks its >, and hasElements once the open element has one inside it.
	isTagOpen, hasElements bool
	depth                  int
	err                    error
}

func newXMLWriter(n *expr.Node) (*xmlWriter, error) {
	options, err := readXMLOptions(n, 1)
	if err != nil {
		return nil, err
	}
	form, err := options.printer()
	return &xmlWriter{xmlOptions: options, form: form}, err
}

func typeToXML(b *expr.Binding, n *expr.Node) *expr.Node {
	t := n.Args[0].Type
	if t.Contains(schema.Variant) || t.Contains(schema.CalendarInterval) {
		return b.Failf(n.Pos, "to_xml of %s is not supported: CAST its variants and intervals to STRING", t)
	}
	if _, err := newXMLWriter(n); err != nil {
		return b.Failf(n.Args[1].Pos, "%v", err)
	}
	return n
}

func toXML(n *expr.Node) expr.RowFunc {
	w := must(newXMLWriter(n))
	return func(s *expr.Step) error {
		w.out, w.err = w.out[:0], nil
		w.element(w.rowTag, s.Args[0], s.At(0))
		if w.err != nil {
			return w.err
		}
		return s.PutBytes(w.out)
	}
}

// name keeps a map's key from becoming markup.
func (w *xmlWriter) name(name string) {
	isMarkup := func(r rune) bool { return r <= ' ' || strings.ContainsRune(`<>&"'/=!?`, r) }
	if name == "" || strings.ContainsFunc(name, isMarkup) {
		w.err = sparkError("INVALID_XML_NAME", "%.80q cannot name an element or an attribute", name)
	}
	w.out = append(w.out, name...)
}

func (w *xmlWriter) closeTag() {
	if w.isTagOpen {
		w.out, w.isTagOpen = append(w.out, '>'), false
	}
}

func (w *xmlWriter) newLine() {
	w.out = append(append(w.out, '\n'), strings.Repeat("    ", w.depth)...)
}

func (w *xmlWriter) element(name string, v *column.Vector, row int) {
	if v.IsNull(row) && w.null == nil {
		return
	}
	w.closeTag()
	if w.depth > 0 {
		w.newLine()
	}
	w.out = append(w.out, '<')
	w.name(name)
	w.isTagOpen, w.hasElements, w.depth = true, false, w.depth+1
	w.content(v, row)
	w.depth--
	if w.isTagOpen {
		w.out = append(w.out, "/>"...)
	} else {
		if w.hasElements {
			w.newLine()
		}
		w.out = append(append(append(w.out, "</"...), name...), '>')
	}
	w.isTagOpen, w.hasElements = false, true
}

func (w *xmlWriter) content(v *column.Vector, row int) {
	switch {
	case v.IsNull(row) || !v.Type.Kind.IsNested():
		w.closeTag()
		w.text(v, row, textEscapes)
	case v.Type.Kind == schema.Array:
		w.repeated("item", v, row)
	default:
		w.eachField(v, row, w.attribute)
		w.eachField(v, row, w.child)
	}
}

func (w *xmlWriter) eachField(v *column.Vector, row int, write func(name string, v *column.Vector, row int)) {
	if v.Type.Kind == schema.Struct {
		for i, field := range v.Children {
			write(v.Type.Fields[i].Name, field, row)
		}
		return
	}
	start, end := v.Span(row)
	for i := start; i < end; i++ {
		write(string(render.AppendText(nil, v.Children[0], i, w.zone)), v.Children[1], i)
	}
}

func (w *xmlWriter) isAttribute(name string) bool {
	return strings.HasPrefix(name, w.attributePrefix) && name != w.valueTag
}

func (w *xmlWriter) attribute(name string, v *column.Vector, row int) {
	if w.isAttribute(name) && (!v.IsNull(row) || w.null != nil) {
		w.out = append(w.out, ' ')
		w.name(strings.TrimPrefix(name, w.attributePrefix))
		w.out = append(w.out, `="`...)
		w.text(v, row, attributeEscapes)
		w.out = append(w.out, '"')
	}
}

func (w *xmlWriter) child(name string, v *column.Vector, row int) {
	switch {
	case w.isAttribute(name), v.IsNull(row) && w.null == nil:
	case name == w.valueTag && !v.Type.Kind.IsNested():
		w.content(v, row)
	case v.Type.Kind == schema.Array && !v.IsNull(row):
		w.repeated(name, v, row)
	default:
		w.element(name, v, row)
	}
}

func (w *xmlWriter) repeated(name string, array *column.Vector, row int) {
	start, end := array.Span(row)
	for i := start; i < end; i++ {
		w.element(name, array.Children[0], i)
	}
}

var (
	textEscapes      = strings.NewReplacer("&", "&amp;", "<", "&lt;", "]]>", "]]&gt;", "\r", "&#xd;")
	attributeEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", `"`, "&quot;", "\r", "&#xd;", "\n", "&#xa;",
		"\t", "&#x9;")
)

func (w *xmlWriter) text(v *column.Vector, row int, escapes *strings.Replacer) {
	text := w.null
	if !v.IsNull(row) {
		w.cell = appendCellText(w.cell[:0], &w.form, v, row)
		text = w.cell
	}
	w.out = append(w.out, escapes.Replace(string(text))...)
}
