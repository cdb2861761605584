package table

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// The keys of a field's metadata that say how to compute it.
const defaultKey, generationKey = "CURRENT_DEFAULT", "delta.generationExpression"

// rules are what a table asks of each new row. They hold buffers, so each write has its own.
type rules struct {
	layout *deltaschema.Layout
	zone   *time.Location
	// fills compute the columns that the rows lack: defaults first, then generated ones.
	fills  []rule
	checks []rule
}

type rule struct {
	description string
	node        *expr.Node
	program     *expr.Program
	// index is that of the column which a fill computes.
	index int
}

// newRules compiles the rules for rows that bring the given columns.
func newRules(
	layout *deltaschema.Layout, properties map[string]string, given []schema.Field, zone *time.Location,
) (*rules, error) {
	r := &rules{layout: layout, zone: zone}
	for _, key := range []string{defaultKey, generationKey} {
		for index, field := range layout.Fields {
			if text := deltaschema.Text(field, key); text != "" && schema.Index(given, field.Name) < 0 {
				fill, err := r.compile(fmt.Sprintf("the expression %s for column %s", text,
					schema.QuoteName(field.Name)), text, field.Type)
				if err != nil {
					return nil, err
				}
				fill.index = index
				r.fills = append(r.fills, fill)
			}
		}
	}
	for index, field := range layout.Fields {
		filled := slices.ContainsFunc(r.fills, func(fill rule) bool { return fill.index == index })
		if field.NotNull && !filled && schema.Index(given, field.Name) < 0 {
			return nil, failure.Permanentf("the table's column %s is NOT NULL, and the output lacks it; "+
				"add it to the query", schema.QuoteName(field.Name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if strings.HasPrefix(strings.ToLower(name), constraintPrefix) {
			if err := r.addCheck("the constraint "+name[len(constraintPrefix):], properties[name]); err != nil {
				return nil, err
			}
		}
	}
	return r, r.addFieldChecks(layout.Fields, "")
}

var limitedText = regexp.MustCompile(`^(?:var)?char\((\d+)\)$`)

func (r *rules) addFieldChecks(fields []schema.Field, parent string) error {
	for _, field := range fields {
		// Always quoted, since a name may be a keyword.
		path := strings.TrimPrefix(parent+".`"+strings.ReplaceAll(field.Name, "`", "``")+"`", ".")
		if field.Metadata["delta.identity.start"] != nil {
			return failure.Permanentf("the table's column %s is an identity column (identityColumns), "+
				"which ingest cannot fill; write to a table without one", path)
		}
		var conditions []string
		if invariant := deltaschema.Text(field, "delta.invariants"); invariant != "" {
			conditions = append(conditions, gjson.Get(invariant, "expression.expression").Str)
		}
		if generation := deltaschema.Text(field, generationKey); generation != "" {
			conditions = append(conditions, fmt.Sprintf("%s <=> CAST((%s) AS %s)", path, generation, field.Type))
		}
		limit := limitedText.FindStringSubmatch(deltaschema.Text(field, "__CHAR_VARCHAR_TYPE_STRING"))
		if limit != nil {
			conditions = append(conditions, fmt.Sprintf("%s IS NULL OR length(%[1]s) <= %s", path, limit[1]))
		}
		for _, condition := range conditions {
			if err := r.addCheck("the rule for column "+path, condition); err != nil {
				return err
			}
		}
		if field.Type.Kind == schema.Struct {
			if err := r.addFieldChecks(field.Type.Fields, path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rules) addCheck(name, condition string) error {
	check, err := r.compile(fmt.Sprintf("%s (%s)", name, condition), condition, schema.Of(schema.Boolean))
	r.checks = append(r.checks, check)
	return err
}

func (r *rules) compile(description, text string, t schema.Type) (rule, error) {
	node, err := bind(text, r.layout.Fields, r.zone, t)
	if err != nil {
		return rule{}, failure.Permanentf("cannot write to the table, because ingest cannot evaluate %s: %w",
			description, err)
	}
	return rule{description: description, node: node, program: expr.Compile(node)}, nil
}

func (r rule) eval(columns []*column.Vector, rows int) (*column.Vector, error) {
	results, failed := r.program.Eval(expr.Input{Columns: columns, Rows: rows, Now: time.Now().UnixMicro()})
	if len(failed) > 0 {
		return nil, failure.Permanentf("evaluating %s: %w", r.description, failed[0].Err)
	}
	return results[0], nil
}

// apply completes the table's columns in place, and checks them.
func (r *rules) apply(columns []*column.Vector, rows int) (err error) {
	for _, fill := range r.fills {
		if columns[fill.index], err = fill.eval(columns, rows); err != nil {
			return err
		}
	}
	for _, index := range r.layout.Partitions {
		columns[index] = emptyAsNull(columns[index])
	}
	for i, field := range r.layout.Fields {
		if path := firstNull(field, columns[i], 0, rows); path != "" {
			return failure.Permanentf("the table's column %s is NOT NULL, but a row has no value for it; "+
				"filter such rows out, or use coalesce", path)
		}
	}
	for _, check := range r.checks {
		passed, err := check.eval(columns, rows)
		if err != nil {
			return err
		}
		for row := range rows {
			if !passed.IsTrue(row) {
				return failure.Permanentf("a row with %s breaks %s; filter such rows out, or change the table",
					r.describe(check, columns, row), check.description)
			}
		}
	}
	return nil
}

// describe shows the values that a check looked at.
func (r *rules) describe(check rule, columns []*column.Vector, row int) string {
	indexes := columnsOf(check.node)
	return fmt.Sprintf("%.300s",
		render.AppendJSONRow(nil, deltaschema.Pick(r.layout.Fields, indexes), deltaschema.Pick(columns, indexes), row))
}

// emptyAsNull is for partition columns, where Delta has one spelling for both.
func emptyAsNull(v *column.Vector) *column.Vector {
	if v.Layout != column.BytesLayout {
		return v
	}
	changed := *v
	changed.Nulls = slices.Clone(v.Nulls)
	for row := range v.Len {
		if len(v.BytesAt(row)) == 0 {
			changed.SetNull(row)
		}
	}
	return &changed
}

// firstNull returns the path of a NOT NULL field that is null between two rows, or "".
// The fields of a null struct do not count.
func firstNull(field schema.Field, v *column.Vector, start, end int) string {
	if field.NotNull && slices.Contains(v.Nulls[min(start, len(v.Nulls)):min(end, len(v.Nulls))], true) {
		return schema.QuoteName(field.Name)
	}
	for i, inner := range field.Type.Fields {
		if !inner.NotNull && !inner.Type.Kind.IsNested() {
			continue
		}
		for from := start; from < end; from++ {
			to := from
			for to < end && !v.IsNull(to) {
				to++
			}
			first, last := from, to
			if v.Layout == column.ListLayout {
				first, last = int(v.Offsets[from]), int(v.Offsets[to])
			}
			if path := firstNull(inner, v.Children[i], first, last); path != "" {
				return schema.QuoteName(field.Name) + "." + path
			}
			from = to
		}
	}
	return ""
}
