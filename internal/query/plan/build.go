package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// Catalog is the tables that a job's queries may name.
type Catalog struct {
	Zone    *time.Location
	Sources []Source
	Views   []View
	Lookups map[string]Table
	Code
}

// Table is the columns of a source or a lookup. A * leaves out Metadata.
type Table struct {
	Data, Metadata []schema.Field
	// Unknown marks a table whose columns could not be read. It gives no plan, only the mistakes elsewhere.
	Unknown bool
}

// Source is a stream.
type Source struct {
	Name string
	Table
	spec.Timing
	// Changes is nil for one that only grows. Key is its place in the job file.
	Changes *spec.Changes
	Key     string
	// IsLookup says that other sources are joined with its current rows, and it moves no row itself.
	IsLookup bool
}

// View is a named query. Key is its place in the job file.
type View struct {
	Name, SQL, Key string
	Process        *spec.Process
	spec.Timing
}

// Query is what an output asks for. Key and ModeKey are places in the job file.
type Query struct {
	SQL, Key string
	Mode     spec.OutputMode
	ModeKey  string
	Sink     Sink
}

// planner holds what is shared by all the SELECTs of one query.
type planner struct {
	*Plan
	mistakes
	catalog *Catalog
	// files is nil unless the plan RunsOnce.
	files Files
	// operators binds over nodes that are already bound.
	operators *expr.Binder
	// uses counts the columns with each meaning.
	uses map[string]int
	// eventTimes are the columns that watermarks observe.
	eventTimes idSet
	// openViews names the views that are being planned, outermost first.
	openViews []string
	// timeUnknown is set after a mistake in a watermark.
	timeUnknown bool
	// tablesRead counts the entries of FROM that were planned, and tooLarge is set once past a limit.
	tablesRead int
	tooLarge   bool
}

func (c *Catalog) newPlanner(query Query) *planner {
	return &planner{
		Plan:       &Plan{Query: query, Zone: c.Zone, origins: map[int]*expr.Node{}, windows: map[int]*timeWindow{}},
		mistakes:   mistakes{section: query.Key, seen: map[string]bool{}},
		catalog:    c,
		operators:  &expr.Binder{Functions: functions.Catalog(), Zone: c.Zone, Fields: expr.FieldIndex{}},
		uses:       map[string]int{},
		eventTimes: idSet{},
	}
}

// Build plans a query, or else lists its mistakes. Each is a
// failure.SettingError for a key of the job, often around an sql.Error.
func (c *Catalog) Build(query Query) (*Plan, []error) {
	p := c.newPlanner(query)
	p.planQuery()
	if p.failures == 0 && p.Sink.History {
		p.addHistory()
	}
	if p.Root != nil {
		p.followTime()
		p.planUpkeep()
		p.guardVolatile(&p.Root)
		p.orderStateful()
	}
	if p.failures == 0 && p.Mode == spec.Complete && p.Aggregate == nil {
		p.passes(p.ModeKey, errors.New("complete mode needs an aggregate in the query, "+
			"since it rewrites the whole result; use append"))
	}
	return p.finish()
}

// Mistakes lists what is wrong with a source or a view, whichever query reads it.
func (c *Catalog) Mistakes(name string) []error {
	// Complete mode allows the most.
	p := c.newPlanner(Query{Mode: spec.Complete})
	_, err := p.named(&sql.TableName{Name: name})
	p.sound(err)
	return p.listMistakes()
}

// UpToWatermark returns a plan whose one column is each event time of the named source or view.
func (c *Catalog) UpToWatermark(name string) (*Plan, []error) {
	p := c.newPlanner(Query{Mode: spec.Append})
	r, err := p.named(&sql.TableName{Name: name})
	if !p.sound(err) || p.failures > 0 {
		return nil, p.listMistakes()
	}
	p.Root = r.node
	if _, deduped := p.Root.Step.(*Dedupe); deduped {
		p.Root = p.Root.Input()
	}
	p.Root.Output = []int{idOf(p.Root.Step.(*Watermark).Time)}
	p.followTime()
	return p.finish()
}

func (p *planner) finish() (*Plan, []error) {
	if p.failures == 0 && p.sound(p.prune()) {
		return p.Plan, nil
	}
	return nil, p.listMistakes()
}

func (p *planner) listMistakes() []error {
	slices.SortStableFunc(p.noted, func(a, b error) int { return cmp.Compare(placeOf(a), placeOf(b)) })
	if p.full() {
		return append(p.noted, failure.Settingf(p.Key, "only the first %d mistakes in the query are listed",
			len(p.noted)))
	}
	return p.noted
}

func (p *planner) planQuery() {
	query, err := sql.ParseQuery(p.SQL)
	if !p.sound(err) {
		return
	}
	result := p.query(query, nil)
	if (!result.streaming || result.isLookup) && !result.unplanned {
		p.sound(sql.Errorf(query.Pos, "the query never reads the stream; select FROM %s", p.catalog.Sources[0].Name))
	}
	p.Root, p.outputs = result.node, result.attributes
	earlier := &relation{}
	for _, output := range p.outputs {
		if output.node == nil {
			continue
		}
		if len(earlier.find("", output.name)) > 0 {
			name := schema.QuoteName(output.name)
			p.sound(sql.Errorf(output.node.Pos, "the output has two columns named %s; rename one with AS", name))
			continue
		}
		if output.node.Type.Contains(schema.CalendarInterval) {
			p.sound(sql.Errorf(output.node.Pos, "no sink holds an interval from make_interval; add it to a time, "+
				"or CAST it to STRING"))
		}
		earlier.name(output)
		p.Columns = append(p.Columns, schema.Field{Name: output.name, Type: output.node.Type})
		p.Root.Output = append(p.Root.Output, idOf(output.node))
	}
}

var otherFunctions = sync.OnceValue(func() []string {
	names := append(aggregate.Names(), "window", "session_window", "grouping", "grouping_id")
	names = append(names, overFunctions...)
	for _, g := range generators {
		names = append(names, g.name, g.name+"_outer")
	}
	return names
})

func unknownColumn(name string, known []string) error {
	return fmt.Errorf("there is no column named %s%s", schema.QuoteName(name), suggest.Hint(name, known))
}
