package plan

import (
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// Explain returns a line for each step, in the order that rows take. The inputs of a step with several
// are indented before it, a lookup under its join, and what a step keeps under the step. note may add to a line.
func (p *Plan) Explain(note func(*Node) string) []string { return p.explain(p.Root, "", note) }

func (p *Plan) explain(node *Node, indent string, note func(*Node) string) (lines []string) {
	for _, input := range node.Inputs {
		if node.hasOneStream() {
			lines = p.explain(input, indent, note)
			break
		}
		branch := p.explain(input, indent+"| ", note)
		branch[0] = indent + "+ " + branch[0][len(indent)+2:]
		lines = append(lines, branch...)
	}
	name, detail := p.Describe(node)
	if detail != "" {
		lines = append(lines, fmt.Sprintf("%s%-9s %s%s", indent, name, detail, note(node)))
	}
	if slices.Contains(p.Stateful, node) {
		lines = append(lines, fmt.Sprintf("%s%-9s keeps %s", indent, "", p.DescribeState(node)))
	}
	if join, ok := node.Step.(*LookupJoin); ok {
		lines = append(lines, p.explain(join.Static, indent+"  ", note)...)
	}
	return lines
}

var joinNames = map[sql.JoinKind]string{
	sql.InnerJoin: "inner", sql.LeftJoin: "left", sql.RightJoin: "right", sql.FullJoin: "full",
	sql.SemiJoin: "semi", sql.AntiJoin: "anti",
}

// Describe returns a word for a node's step, and what it does. The latter is empty if it does nothing.
func (p *Plan) Describe(node *Node) (name, detail string) {
	switch step := node.Step.(type) {
	case *Scan:
		if step.IsOneRow() {
			return "values", ""
		}
		if step.Lookup != "" {
			return "lookup", step.Lookup + ": " + schema.DDL(step.Fields)
		}
		return "read", step.Source + ": " + schema.DDL(step.Fields)
	case *Watermark:
		return "watermark", step.Time.String()
	case *Dedupe:
		return "dedupe", list(step.Keys)
	case *Filter:
		return "filter", step.Condition.String()
	case *Project:
		return "compute", list(Expressions(step.Columns))
	case *Union:
		return "union", fmt.Sprintf("all rows of %d inputs", len(node.Inputs))
	case *Generate:
		return "explode", step.List.String()
	case *Windows:
		return "windows", p.windows[step.ID].String()
	case *LookupJoin:
		return "join", describeJoin(step.Kind, step.Keys, step.StaticKeys, step.Condition)
	case *StreamJoin:
		left, right := step.Sides[Left], step.Sides[Right]
		return "join", describeJoin(step.Kind, left.Keys, right.Keys, left.Filter, right.Filter, step.Condition)
	case *Aggregate:
		return "aggregate", p.describeAggregate(node, step)
	case *Over:
		return "over", list(step.Calls) + " OVER " + step.Window()
	case *Sort:
		return "sort", list(step.Keys)
	case *Limit:
		return "limit", fmt.Sprint(step.Rows)
	default:
		return describeChanging(step)
	}
}

func describeJoin(kind sql.JoinKind, left, right []*expr.Node, others ...*expr.Node) string {
	var conditions []string
	for i, key := range left {
		conditions = append(conditions, fmt.Sprintf("%s = %s", key, right[i]))
	}
	for _, condition := range others {
		if condition != nil {
			conditions = append(conditions, condition.String())
		}
	}
	return strings.TrimSuffix(joinNames[kind]+" on "+strings.Join(conditions, " AND "), " on ")
}

var emissions = map[spec.OutputMode]string{
	spec.Append:   "a group is written once, when the watermark passes its end",
	spec.Update:   "a group is written whenever it changes",
	spec.Complete: "every group is written in every batch",
}

func (p *Plan) describeAggregate(node *Node, step *Aggregate) string {
	keys := Expressions(step.Keys)
	if step.MakesWindow() {
		keys = slices.Insert(keys, 0, p.origins[step.Period.ID])
	}
	text := list(step.Calls)
	if len(keys) > 0 {
		text = strings.TrimSpace(text + " by " + list(keys))
	}
	switch {
	case node.Flow == Signed:
		text += "; a group is corrected whenever it changes"
	case slices.Contains(p.Stateful, node):
		text += "; " + emissions[p.Mode]
	}
	return text
}

// DescribeState says what a stateful node keeps, and for how long.
func (p *Plan) DescribeState(node *Node) string {
	switch step := node.Step.(type) {
	case *Dedupe:
		return "each key until the watermark is " + formatMicros(step.Delay.Microseconds()) + " past its first time"
	case *StreamJoin:
		return describeKeeping(step)
	case *Over:
		return describeOverState(node, step)
	case *Aggregate:
		return describeGroupState(node, step)
	default:
		return describeChangingState(step)
	}
}

func describeKeeping(join *StreamJoin) string {
	var parts []string
	for i, side := range join.Sides {
		// The millisecond that an inclusive bound adds is of no interest.
		keep := side.Keep - side.Keep%1_000_000
		if side.Keep-keep != 1000 {
			keep = side.Keep
		}
		until := "for good"
		switch {
		case side.Keep == Forever:
		case keep > 0:
			until = fmt.Sprintf("until the watermark is %s past %s", formatMicros(keep), side.Time)
		case keep < 0:
			until = fmt.Sprintf("until the watermark is %s before %s", formatMicros(-keep), side.Time)
		default:
			until = fmt.Sprintf("until the watermark passes %s", side.Time)
		}
		parts = append(parts, fmt.Sprintf("each %s row %s", sideNames[i], until))
	}
	return strings.Join(parts, ", and ")
}

func describeGroupState(node *Node, step *Aggregate) string {
	held := "each group"
	switch {
	case node.Flow == Signed && step.HasSessions():
		held = "each session and its rows"
	case node.Flow == Signed && slices.ContainsFunc(step.Calls, (*aggregate.Call).NeedsValues):
		held = "each group and its distinct values"
	}
	switch {
	case !step.Closes() || step.Period.Linger == Forever:
		return held + " for good"
	case step.Period.Linger > 0:
		return held + " until the watermark is " + formatMicros(step.Period.Linger) + " past its end"
	default:
		return held + " until the watermark passes its end"
	}
}

func describeOverState(node *Node, step *Over) string {
	rows := "each row"
	if step.Top != nil && node.Input().Flow == Adds {
		rows = fmt.Sprintf("the rows of each partition up to %s %d", step.Top.Call.Name, step.Top.Rank)
	}
	if step.Period == nil {
		return rows + " for good"
	}
	text := fmt.Sprintf("%s until the watermark passes %s", rows, step.Period.Time)
	switch {
	case !step.IsRunning || step.Memory == 0:
		return text
	case step.Memory == Forever:
		return text + ", and for good what later rows need of each partition"
	default:
		return text + ", and for " + formatMicros(step.Memory) + " more in the frames of later rows"
	}
}

// Warnings names the state of joins that no watermark frees.
func (p *Plan) Warnings() (warnings []string) {
	for _, node := range p.Stateful {
		join, isJoin := node.Step.(*StreamJoin)
		for side := 0; isJoin && side < len(join.Sides); side++ {
			if join.Sides[side].Keep == Forever && node.Inputs[side].Flow == Adds {
				warnings = append(warnings, fmt.Sprintf("the join's state for its %s side (%s) only grows, "+
					"since nothing says how late a partner may be; "+
					"give both sides a watermark, and bound their times in ON",
					sideNames[side], strings.Join(node.Inputs[side].Sources(), ", ")))
			}
		}
	}
	return warnings
}

// Expressions returns the values of computed columns.
func Expressions(columns []Computed) (nodes []*expr.Node) {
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
