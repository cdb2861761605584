package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/schema"
)

// commonTables is the chain of WITH entries that FROM may name, innermost first. Nil is none.
type commonTables struct {
	*sql.CommonTable
	outer *commonTables
}

// fromClause plans the FROM of a query, which may have none.
func (p *planner) fromClause(written *sql.Query, visible *commonTables) *relation {
	if written.From == nil {
		return oneRow()
	}
	return p.from(written.From, visible)
}

// from plans an entry of FROM. A common table is planned anew at each use.
func (p *planner) from(written sql.Relation, visible *commonTables) *relation {
	r, err := p.fromEntry(written, visible)
	p.sound(err)
	if r == nil {
		return unknownRelation()
	}
	return r
}

// fromEntry returns, beside any error, the relation as far as it is known.
func (p *planner) fromEntry(written sql.Relation, visible *commonTables) (*relation, error) {
	// Common tables that each use the one before twice would otherwise take for ever.
	const mostColumns, mostTables, mostScans = 100_000, 100_000, 256
	p.tablesRead++
	switch {
	case p.tooLarge:
		return nil, errFollows
	case p.Width() > mostColumns || p.tablesRead > mostTables:
		p.tooLarge = true
		return nil, sql.Errorf(written.Position(), "the query passes the limit of %d columns in all its subqueries",
			mostColumns)
	case len(p.Scans) > mostScans:
		p.tooLarge = true
		return nil, sql.Errorf(written.Position(), "the query passes the limit of %d reads of sources", mostScans)
	}
	switch w := written.(type) {
	case *sql.TableName:
		r, err := p.table(w, visible)
		if err != nil {
			return nil, err
		}
		if w.Alias == "" {
			return r, r.rename(w.Pos, w.Name, nil)
		}
		return r, r.rename(w.Pos, w.Alias, w.Columns)
	case *sql.Subquery:
		r := p.query(w.Query, visible)
		return r, r.rename(w.Pos, w.Alias, w.Columns)
	case *sql.Union:
		return p.union(w, visible)
	case *sql.Join:
		return p.join(w, visible)
	case *sql.LateralView:
		return p.lateralView(w, visible)
	case *sql.OneRow:
		return oneRow(), nil
	case *sql.Values:
		return p.values(w)
	case *sql.FileTable:
		return p.fileTable(w)
	case *sql.Pivot:
		return p.pivot(w, visible)
	case *sql.Unpivot:
		return p.unpivot(w, visible)
	default:
		return nil, sql.Errorf(written.Position(), "this form of FROM is not supported")
	}
}

func (p *planner) table(written *sql.TableName, visible *commonTables) (*relation, error) {
	var known []string
	for common := visible; common != nil; common = common.outer {
		if strings.EqualFold(common.Name, written.Name) {
			r := p.query(common.Query, common.outer)
			return r, r.rename(common.Pos, common.Name, common.Columns)
		}
		known = append(known, common.Name)
	}
	return p.named(written, known...)
}

// named plans a table of the catalog. known are the other names that may have been meant.
func (p *planner) named(written *sql.TableName, known ...string) (*relation, error) {
	var sources []string
	for _, source := range p.catalog.Sources {
		if strings.EqualFold(source.Name, written.Name) {
			return p.source(source), nil
		}
		if source.IsLookup {
			known = append(known, source.Name)
		} else {
			sources = append(sources, source.Name)
		}
	}
	for _, view := range p.catalog.Views {
		if strings.EqualFold(view.Name, written.Name) {
			return p.view(view, written.Pos)
		}
		known = append(known, view.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.catalog.Lookups)) {
		if strings.EqualFold(name, written.Name) {
			step := &Scan{Lookup: name}
			p.Lookups = append(p.Lookups, step)
			return p.scan(step, p.catalog.Lookups[name]), nil
		}
		known = append(known, name)
	}
	if p.RunsOnce {
		return nil,
			sql.Errorf(written.Pos, "there is no table named %s%s; name one by its path, as in delta.`lake/orders`",
				written.Name, suggest.Hint(written.Name, known))
	}
	streams := "the stream is called "
	if len(sources) > 1 {
		streams = "the streams are called "
	}
	return nil, sql.Errorf(written.Pos, "there is no table named %s "+
		"(%s, and other tables come from views and lookups)%s",
		written.Name, streams+strings.Join(sources, ", "), suggest.Hint(written.Name, append(known, sources...)))
}

func (p *planner) source(source Source) *relation {
	step := &Scan{Source: source.Name, isLookup: source.IsLookup}
	p.Scans = append(p.Scans, step)
	r := p.scan(step, source.Table)
	r.streaming = true
	if source.Changes != nil {
		p.addChanges(r, source)
	}
	p.addTiming(r, source.Timing, Clock{Name: source.Name})
	return r
}

func (p *planner) view(view View, pos sql.Pos) (*relation, error) {
	if first := slices.Index(p.openViews, view.Name); first >= 0 {
		cycle := append(slices.Clone(p.openViews[first:]), view.Name)
		return nil, sql.Errorf(pos, "the views form a cycle: %s; let one of them read a source instead",
			strings.Join(cycle, " reads "))
	}
	outer := p.section
	p.section, p.openViews = view.Key, append(p.openViews, view.Name)
	defer func() { p.section, p.openViews = outer, p.openViews[:len(p.openViews)-1] }()
	query, err := sql.ParseQuery(view.SQL)
	if !p.sound(err) {
		return unknownRelation(), nil
	}
	r := p.query(query, nil)
	if !slices.Contains(p.Views, view.Name) {
		p.Views = append(p.Views, view.Name)
	}
	if view.Process != nil {
		r = p.addProcess(r, view.Process, "views."+view.Name+".process")
	}
	p.addTiming(r, view.Timing, Clock{Name: view.Name, IsView: true})
	return r, nil
}

func (p *planner) scan(step *Scan, table Table) *relation {
	step.Fields = slices.Concat(table.Data, table.Metadata)
	r := &relation{node: &Node{Step: step}, partial: table.Unknown}
	if table.Unknown {
		p.sound(errFollows)
	}
	for i, field := range step.Fields {
		name := schema.QuoteName(field.Name)
		if step.Lookup != "" || step.isLookup {
			name = p.unique(schema.QuoteName(cmp.Or(step.Lookup, step.Source)) + "." + name)
		}
		node := p.newColumn(name, field.Type, 0)
		node.Nullable = !field.NotNull
		step.IDs = append(step.IDs, idOf(node))
		r.name(attribute{name: field.Name, node: node, hidden: i >= len(table.Data)})
	}
	return r
}
