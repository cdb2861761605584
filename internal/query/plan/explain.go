package plan

import (
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// Explain returns a line for each step, in the order that rows take. A join's static side is indented under it.
func (p *Plan) Explain() []string { return p.explain(p.Root, "") }

func (p *Plan) explain(node *Node, indent string) (lines []string) {
	if node.Input != nil {
		lines = p.explain(node.Input, indent)
	}
	if name, detail := p.describeStep(node.Step); detail != "" {
		lines = append(lines, fmt.Sprintf("%s%-9s %s", indent, name, detail))
	}
	if join, ok := node.Step.(*Join); ok {
		lines = append(lines, p.explain(join.Static, indent+"  ")...)
	}
	return lines
}

var joinNames = map[sql.JoinKind]string{sql.InnerJoin: "inner", sql.LeftJoin: "left", sql.SemiJoin: "semi", sql.AntiJoin: "anti"}

func (p *Plan) describeStep(step Step) (name, detail string) {
	switch step := step.(type) {
	case *Scan:
		if step.Lookup != "" {
			return "lookup", step.Lookup + ": " + schema.DDL(step.Fields)
		}
		return "read", "source: " + schema.DDL(step.Fields)
	case *Watermark:
		return "watermark", step.Time.String()
	case *Dedupe:
		return "dedupe", list(step.Keys)
	case *Filter:
		return "filter", step.Condition.String()
	case *Project:
		return "compute", list(computedBy(step.Columns))
	case *Generate:
		return "explode", step.List.String()
	case *Windows:
		return "windows", p.windows[step.ID].String()
	case *Join:
		var conditions []string
		for i, key := range step.Keys {
			conditions = append(conditions, fmt.Sprintf("%s = %s", key, step.StaticKeys[i]))
		}
		if step.Condition != nil {
			conditions = append(conditions, step.Condition.String())
		}
		return "join", strings.TrimSuffix(joinNames[step.Kind]+" on "+strings.Join(conditions, " AND "), " on ")
	case *Aggregate:
		return "aggregate", p.describeAggregate(step)
	case *Sort:
		var keys []*expr.Node
		for _, key := range step.Keys {
			keys = append(keys, key.Expr)
		}
		return "sort", list(keys)
	case *Limit:
		return "limit", fmt.Sprint(step.Rows)
	}
	return "", ""
}

var emissions = map[spec.OutputMode]string{
	spec.Append:   "a group is written once, when the watermark passes its end",
	spec.Update:   "a group is written whenever it changes",
	spec.Complete: "every group is written in every batch",
}

func (p *Plan) describeAggregate(step *Aggregate) string {
	keys := computedBy(step.Keys)
	if period := step.Period; period != nil && (period.Window != nil || period.Gap != nil) {
		keys = slices.Insert(keys, 0, p.origins[period.ID])
	}
	text := list(step.Calls)
	if len(keys) > 0 {
		text = strings.TrimSpace(text + " by " + list(keys))
	}
	if step == p.Aggregate {
		text += "; " + emissions[p.Mode]
	}
	return text
}

func computedBy(columns []Computed) (nodes []*expr.Node) {
	for _, c := range columns {
		nodes = append(nodes, c.Expr)
	}
	return nodes
}

func list[T fmt.Stringer](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, ", ")
}
