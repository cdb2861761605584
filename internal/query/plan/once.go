package plan

import (
	"fmt"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// Files finds the table that a query names as format.`path`. Its name is what a Scan has as its Lookup.
type Files func(written *sql.FileTable) (name string, table Table, err error)

// Once plans a query that has no stream, to be run once over files. All of its tables are lookups.
func Once(text string, zone *time.Location, files Files) (*Plan, []error) {
	p := (&Catalog{Zone: zone}).newPlanner(Query{SQL: text})
	p.files, p.RunsOnce = files, true
	query, err := sql.ParseQuery(text)
	if !p.sound(err) {
		return p.finish()
	}
	result := p.query(query, nil)
	if p.failures == 0 && len(result.attributes) == 0 {
		p.sound(sql.Errorf(query.Pos, "the query has no columns; name a table with FROM"))
	}
	if p.failures == 0 {
		p.Root = result.node
		for _, output := range result.attributes {
			p.Columns = append(p.Columns, schema.Field{Name: output.name, Type: output.node.Type})
			p.Root.Output = append(p.Root.Output, idOf(output.node))
		}
	}
	return p.finish()
}

func (p *planner) fileTable(written *sql.FileTable) (*relation, error) {
	if !p.RunsOnce {
		return nil, sql.Errorf(written.Pos, "a job's query cannot name a path; name it under sources or lookups")
	}
	name, table, err := p.files(written)
	if err != nil {
		return nil, fmt.Errorf("%s.%s: %w", written.Format, schema.QuoteName(written.Path), err)
	}
	step := &Scan{Lookup: name}
	p.Lookups = append(p.Lookups, step)
	r := p.scan(step, table)
	return r, r.rename(written.Pos, written.Alias, written.Columns)
}

// Conditions returns those that a plan applies straight to the rows of a scan, over the names of its fields.
// Its reader may leave out the rows that fail one.
func (p *Plan) Conditions(scan *Scan) (conditions []*expr.Node) {
	fields := map[int]string{}
	for i, id := range scan.IDs {
		fields[id] = schema.QuoteName(scan.Fields[i].Name)
	}
	for _, condition := range conditionsOn(p.Root, scan) {
		conditions = append(conditions, expr.Rewrite(condition, func(n *expr.Node) *expr.Node {
			if id, isColumn := n.ColumnID(); isColumn {
				return expr.Column(id, fields[id], n.Type, n.Pos)
			}
			return nil
		}))
	}
	return conditions
}

func conditionsOn(root *Node, scan *Scan) (conditions []*expr.Node) {
	for node := range root.All() {
		switch step := node.Step.(type) {
		case *Filter:
			if node.Input().Step == scan {
				return conjuncts(step.Condition)
			}
		case *LookupJoin:
			conditions = append(conditions, conditionsOn(step.Static, scan)...)
		}
	}
	return conditions
}
