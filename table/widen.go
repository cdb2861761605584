package table

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

const typeWidening, typeChangesKey = "delta.enableTypeWidening", "delta.typeChanges"

// widening is a change of type that leaves a table's files as they are.
type widening struct {
	path     string
	from, to schema.Type
	// within leads from the nearest struct field to an array's element, or a map's key or value.
	within []string
}

func (w widening) String() string { return fmt.Sprintf("%s from %s to %s", w.path, w.from, w.to) }

// widerType returns the narrowest type that holds the values of both, if the protocol lets the table's become it.
func widerType(table, incoming schema.Type) (schema.Type, bool) {
	if incoming.Kind != schema.Decimal && table.Kind != schema.Decimal {
		isAllowed := incoming.Kind != schema.Float && column.CanWiden(table, incoming)
		return incoming, isAllowed
	}
	a, b := asDecimal(table), asDecimal(incoming)
	scale := max(a.Scale, b.Scale)
	wider := schema.DecimalOf(max(a.Precision-a.Scale, b.Precision-b.Scale)+scale, scale)
	return wider, a.Kind == b.Kind && wider.Precision <= schema.MaxPrecision
}

// asDecimal gives an integer the digits that the protocol asks for.
func asDecimal(t schema.Type) schema.Type {
	switch {
	case t.Kind == schema.Long:
		return schema.DecimalOf(20, 0)
	case t.Kind.IsIntegral():
		return schema.DecimalOf(10, 0)
	default:
		return t
	}
}

// noteWidenings adds changes within a struct's field to its metadata.
func noteWidenings(field *schema.Field, changes []widening) {
	type typeChange struct {
		From string `json:"fromType"`
		To   string `json:"toType"`
		Path string `json:"fieldPath,omitempty"`
	}
	var history []json.RawMessage
	_ = json.Unmarshal(field.Metadata[typeChangesKey], &history) // Absent is none.
	for _, change := range changes {
		entry, _ := json.Marshal(typeChange{ // Strings always marshal.
			deltaschema.TypeName(change.from), deltaschema.TypeName(change.to), strings.Join(change.within, "."),
		})
		history = append(history, entry)
	}
	metadata := map[string]json.RawMessage{}
	maps.Copy(metadata, field.Metadata)
	metadata[typeChangesKey], _ = json.Marshal(history)
	field.Metadata = metadata
}

// allowWidening gives the table the feature for its widened columns.
func (d *definition) allowWidening() error {
	if strings.EqualFold(d.Metadata.Configuration[typeWidening], "false") {
		return failure.Permanentf("the table has %s set to false, so ingest will not widen column %s; "+
			"set it to true in properties, or CAST the column to the table's type", typeWidening, d.widened[0])
	}
	d.setProperty(typeWidening, "true")
	if !d.Protocol.Supports("typeWidening-preview") {
		d.Protocol = d.Protocol.With("typeWidening")
	}
	return nil
}

// checkWidenings refuses to widen a column that a rule uses, whose result for the stored rows might change.
func (r *rules) checkWidenings(widened []widening) error {
	for _, check := range r.checks {
		for _, index := range columnsOf(check.node) {
			name := schema.QuoteName(r.layout.Fields[index].Name)
			isWithin := func(w widening) bool {
				return strings.HasPrefix(strings.ToLower(w.path)+".", strings.ToLower(name)+".")
			}
			if i := slices.IndexFunc(widened, isWithin); i >= 0 {
				return failure.Permanentf("cannot widen column %s, since %s depends on it; "+
					"CAST the column to the table's type, or drop that rule first", widened[i], check.description)
			}
		}
	}
	return nil
}
