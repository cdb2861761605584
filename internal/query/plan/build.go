package plan

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// Table is what a query may name in the source or a lookup. A * leaves out Metadata.
type Table struct {
	Data, Metadata []schema.Field
	// Unknown marks a table whose columns could not be read. It gives no plan, only the mistakes elsewhere.
	Unknown bool
}

// planner holds what is shared by all the SELECTs of one query.
type planner struct {
	*Plan
	mistakes
	job     *job.Job
	source  Table
	lookups map[string]Table
	// operators binds over nodes that are already bound.
	operators *expr.Binder
	// names counts the columns with each meaning.
	names map[string]int
	// timeUnknown is set after a mistake in the watermark.
	timeUnknown bool
	// tablesRead counts the entries of FROM that were planned, and tooLarge is set once past a limit.
	tablesRead int
	tooLarge   bool
}

// Build plans a job over its source and lookups, or else lists its mistakes. Each
// is a failure.SettingError for a key of the job, often around an sql.Error.
func Build(j *job.Job, source Table, lookups map[string]Table) (*Plan, []error) {
	p := &planner{
		Plan: &Plan{Mode: j.OutputMode, Zone: j.Timezone, origins: map[int]*expr.Node{}, windows: map[int]*timeWindow{}},
		job:  j, source: source, lookups: lookups,
		mistakes:  mistakes{seen: map[sql.Error]bool{}},
		operators: &expr.Binder{Functions: functions.Catalog(), Zone: j.Timezone, Fields: expr.FieldIndex{}},
		names:     map[string]int{},
	}
	if p.planQuery(p.stream()); p.failures == 0 {
		p.checkSettings()
	}
	if p.failures == 0 && p.sound(p.prune()) {
		return p.Plan, nil
	}
	slices.SortStableFunc(p.noted, func(a, b error) int { return cmp.Compare(placeOf(a), placeOf(b)) })
	if p.full() {
		return nil, append(p.noted, failure.Settingf("query", "only the first %d mistakes in the query are listed", len(p.noted)))
	}
	return nil, p.noted
}

func (p *planner) planQuery(stream *relation) {
	query, err := sql.ParseQuery(p.job.Query)
	if !p.sound(err) {
		return
	}
	result := p.query(query, &tables{stream: stream})
	if !result.streaming && !result.unplanned {
		p.sound(sql.Errorf(query.Pos, "the query never reads the stream; select FROM source"))
	}
	p.Root, p.outputs = result.node, result.attributes
	earlier := &relation{}
	for _, output := range p.outputs {
		if output.node == nil {
			continue
		}
		if len(earlier.find("", output.name)) > 0 {
			p.sound(sql.Errorf(output.node.Pos, "the output has two columns named %s; rename one with AS", schema.QuoteName(output.name)))
			continue
		}
		earlier.name(output)
		p.Columns = append(p.Columns, schema.Field{Name: output.name, Type: output.node.Type})
		p.Root.Output = append(p.Root.Output, idOf(output.node))
	}
}

func (p *planner) checkSettings() {
	if p.Mode == spec.Complete && p.Aggregate == nil {
		p.passes("output_mode", errors.New("complete mode needs an aggregate in the query, since it rewrites the whole result; use append"))
	}
	if p.job.Watermark != nil && p.job.Watermark.EmitAfter != "" && (p.Aggregate == nil || p.Aggregate.Period == nil) {
		p.passes("watermark.emit_after", errors.New("emit_after withholds windows, and the query groups by none; remove it, or filter with WHERE"))
	}
}

// stream plans what the view "source" stands for: the scan, the watermark and dedupe.
func (p *planner) stream() *relation {
	r := p.scan("", p.source)
	r.streaming = true
	if p.job.Watermark == nil {
		return r
	}
	p.timeUnknown = !p.addWatermark(r, p.job.Watermark)
	if len(p.job.Dedupe) == 0 {
		return r
	}
	p.Dedupe = &Dedupe{Time: p.eventTime, Delay: *p.job.Watermark.Delay}
	for _, name := range p.job.Dedupe {
		key, err := r.named(name)
		if err == nil && key.Type.Contains(schema.Map) {
			err = fmt.Errorf("%s holds a map, which cannot be compared", name)
		}
		if err != nil {
			p.passes("dedupe", fmt.Errorf("dedupe: %w", err))
			continue
		}
		p.Dedupe.Keys = append(p.Dedupe.Keys, key)
	}
	// Reordering the keys in the job file must not change the state.
	slices.SortFunc(p.Dedupe.Keys, func(a, b *expr.Node) int { return cmp.Compare(a.String(), b.String()) })
	r.add(p.Dedupe)
	return r
}

func (p *planner) addWatermark(r *relation, settings *spec.Watermark) (added bool) {
	key := "watermark.column"
	if settings.Expression != "" {
		key = "watermark.expression"
		p.passes(key, p.addEventTime(r, settings))
	}
	time, err := r.named(settings.Column)
	if err != nil {
		return p.passes(key, fmt.Errorf("watermark.column: %w (for a nested or computed time, add watermark.expression)", err))
	}
	if time.Type.Kind != schema.Timestamp {
		example := "CAST(" + schema.QuoteName(settings.Column) + " AS TIMESTAMP)"
		if time.Type.Kind.IsIntegral() {
			example = "timestamp_millis(" + schema.QuoteName(settings.Column) + ")"
		}
		return p.passes(key, fmt.Errorf("the event time %s is %s, and must be TIMESTAMP; declare it so in the schema, or compute it with watermark.expression, as in %s",
			settings.Column, time.Type, example))
	}
	p.eventTime = time
	r.add(&Watermark{Time: time})
	return true
}

// addEventTime computes the watermark's column, in place of any of that name.
func (p *planner) addEventTime(r *relation, settings *spec.Watermark) error {
	var value *expr.Node
	written, err := sql.ParseExpr(settings.Expression)
	if err == nil {
		value, err = p.newScope(r, "watermark.expression").bind(written)
	}
	computed := attribute{name: settings.Column}
	if err == nil {
		computed.node = p.project(r, value)[0]
	}
	if found := r.find("", settings.Column); len(found) > 0 {
		r.attributes[found[0]] = computed
	} else {
		r.name(computed)
	}
	return err
}

func (p *planner) scan(lookup string, table Table) *relation {
	step := &Scan{Lookup: lookup, Fields: slices.Concat(table.Data, table.Metadata)}
	r := &relation{node: &Node{Step: step}, partial: table.Unknown}
	if table.Unknown {
		p.sound(errFollows)
	}
	for i, field := range step.Fields {
		name := schema.QuoteName(field.Name)
		if lookup != "" {
			name = schema.QuoteName(lookup) + "." + name
		}
		node := p.newColumn(p.unique(name), field.Type, 0)
		step.IDs = append(step.IDs, idOf(node))
		r.name(attribute{name: field.Name, node: node, hidden: i >= len(table.Data)})
	}
	if lookup == "" {
		p.Source = step
	} else {
		p.Lookups = append(p.Lookups, step)
	}
	return r
}

// newColumn gives the next id to a column that stands for the SQL in meaning.
func (p *planner) newColumn(meaning string, t schema.Type, pos sql.Pos) *expr.Node {
	// Each subquery could otherwise double the text.
	const longest = 2000
	if len(meaning) > longest {
		meaning = fmt.Sprintf("%.100s…%x", meaning, sha256.Sum256([]byte(meaning)))
	}
	p.Width, p.Types = p.Width+1, append(p.Types, t)
	return expr.Column(p.Width-1, meaning, t, pos)
}

// unique numbers the second and later columns with one meaning, as from a lookup joined twice.
func (p *planner) unique(meaning string) string {
	p.names[meaning]++
	if n := p.names[meaning]; n > 1 {
		return fmt.Sprintf("%s#%d", meaning, n)
	}
	return meaning
}

// compute makes a column for value, to be filled by a Project or an Aggregate.
func (p *planner) compute(value *expr.Node) (Computed, *expr.Node) {
	node := p.newColumn(value.String(), value.Type, value.Pos)
	p.origins[idOf(node)] = value
	return Computed{ID: idOf(node), Expr: value}, node
}

// project returns a column of r for each value, adding those that it lacks.
func (p *planner) project(r *relation, values ...*expr.Node) []*expr.Node {
	step := &Project{}
	columns := slices.Clone(values)
	for i, value := range values {
		if _, bare := value.ColumnID(); !bare {
			var computed Computed
			computed, columns[i] = p.compute(value)
			step.Columns = append(step.Columns, computed)
		}
	}
	if len(step.Columns) > 0 {
		r.add(step)
	}
	return columns
}

// origin looks through computed columns to what the top of n stands for.
func (p *Plan) origin(n *expr.Node) *expr.Node {
	for {
		id, bare := n.ColumnID()
		if !bare || p.origins[id] == nil {
			return n
		}
		n = p.origins[id]
	}
}

func idOf(column *expr.Node) int {
	id, _ := column.ColumnID()
	return id
}

// columnsIn returns the columns that n reads.
func columnsIn(n *expr.Node) (columns []*expr.Node) {
	expr.Walk(n, func(part *expr.Node) bool {
		if _, bare := part.ColumnID(); bare {
			columns = append(columns, part)
		}
		return true
	})
	return columns
}

// idSet holds the ids of columns.
type idSet map[int]bool

func setOf(ids []int) idSet {
	set := make(idSet, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// readBy reports whether n reads any of the columns.
func (s idSet) readBy(n *expr.Node) bool {
	return len(s) > 0 && slices.ContainsFunc(columnsIn(n), func(column *expr.Node) bool { return s[idOf(column)] })
}

// reads reports whether n reads any of the columns with the given ids.
func reads(n *expr.Node, ids ...int) bool {
	return slices.ContainsFunc(columnsIn(n), func(column *expr.Node) bool { return slices.Contains(ids, idOf(column)) })
}

var otherFunctions = sync.OnceValue(func() []string {
	names := append(aggregate.Names(), "window", "session_window")
	for _, g := range generators {
		names = append(names, g.name, g.name+"_outer")
	}
	return names
})

func unknownColumn(name string, known []string) error {
	return fmt.Errorf("there is no column named %s%s", schema.QuoteName(name), suggest.Hint(name, known))
}
