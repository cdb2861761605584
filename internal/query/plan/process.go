package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// Processor is a program's own step, with a state and timers for each key.
type Processor struct {
	// Columns are those that it adds to the key's. EventTime may name one of them.
	Columns   []schema.Field
	EventTime string
	// OnRows takes some of a key's rows, and OnTimer one of its timers.
	OnRows  func(key *KeyCall, rows arrow.RecordBatch) error
	OnTimer func(key *KeyCall, at int64) error
}

// KeyCall is what a Processor is lent of one key.
type KeyCall struct {
	// Key has one row.
	Key arrow.RecordBatch
	// State is nil for none. The processor may replace it.
	State []byte
	// Watermark is NoTime before there is one.
	Watermark int64
	// SetTimer fails if the timer could never fire.
	SetTimer    func(at int64) error
	CancelTimer func(at int64)
	// Out takes rows of the processor's Columns.
	Out *array.RecordBuilder
}

// Process hands each key's rows to a Processor.
type Process struct {
	*Processor
	Name     string
	Keys     []Computed
	KeyNames []string
	// Inputs are the columns that it is given, under the names of Fields.
	Inputs []*expr.Node
	Fields []schema.Field
	// Time is the event time of its input, or nil.
	Time *expr.Node
	// IDs are those of the processor's Columns.
	IDs []int

	key string
}

// KindProcess is the kind of a Process.
const KindProcess = "process"

func (s *Process) expressions() []**expr.Node {
	return slices.Concat(values(s.Keys), addresses(s.Inputs), present(&s.Time))
}

func (s *Process) made() []int { return append(idsOf(s.Keys), s.IDs...) }

// addProcess passes a view's rows through a processor. key is the place of the settings in the job file.
func (p *planner) addProcess(r *relation, settings *spec.Process, key string) *relation {
	step, err := p.newProcess(r, settings)
	if !p.passes(key, err) {
		return unknownRelation()
	}
	step.key, step.KeyNames = key, settings.Key
	out := &relation{node: r.node, streaming: true, unplanned: r.unplanned}
	for _, name := range settings.Key {
		column, err := r.named(name)
		if err == nil && !column.Type.IsComparable() {
			err = fmt.Errorf("%s holds a map or a variant, which cannot be compared", name)
		}
		if !p.passes(key+".key", err) {
			return unknownRelation()
		}
		computed, own := p.compute(column)
		step.Keys = append(step.Keys, computed)
		out.name(attribute{name: name, node: own})
	}
	for _, field := range step.Columns {
		if len(out.find("", field.Name)) > 0 {
			p.passes(key+".key", fmt.Errorf("%s gives a column %s beside the key's; rename one", step.Name, field.Name))
		}
		column := p.newColumn(step.Name+"."+schema.QuoteName(field.Name), field.Type, 0)
		step.IDs = append(step.IDs, idOf(column))
		out.name(attribute{name: field.Name, node: column})
	}
	out.add(step)
	return out
}

func (p *planner) newProcess(r *relation, settings *spec.Process) (*Process, error) {
	name := strings.ToLower(settings.Function)
	step := &Process{Processor: p.catalog.Processors[name], Name: name}
	switch {
	case step.Processor == nil:
		return nil, fmt.Errorf("this program has no processor named %s%s. A Go program adds one in stream.Extensions",
			settings.Function, suggest.Hint(name, slices.Sorted(maps.Keys(p.catalog.Processors))))
	case r.partial || r.unplanned:
		return nil, errFollows
	case !r.streaming || r.isLookup:
		return nil, errors.New("a processor takes a stream, and this view reads only lookups")
	}
	for _, a := range r.attributes {
		if a.node == nil {
			return nil, errFollows
		}
		step.Inputs = append(step.Inputs, a.node)
		step.Fields = append(step.Fields, schema.Field{Name: a.name, Type: a.node.Type})
	}
	return step, nil
}

func (p *planner) timeProcess(node *Node, step *Process, in timing) timing {
	p.Stateful = append(p.Stateful, node)
	if node.Flow != Adds || in.isRewritten {
		p.passes(step.key, errors.New("a processor cannot take a row back, and this view's rows change; "+
			"let it read a source that only grows, or closed windows in append mode"))
	}
	node.Flow = Adds
	out := timing{streaming: true, clocks: in.clocks, isGathered: true}
	usable := slices.IndexFunc(in.times, func(t eventTime) bool { return !t.mayBeNull })
	if usable < 0 {
		return out
	}
	time := in.times[usable]
	step.Time = p.instant(time.column, timeValue{isWindow: time.window != nil})
	node.Lag, node.TimesEachRow = time.lag, time.isPerRow
	if own := schema.Index(step.Columns, step.EventTime); own >= 0 {
		out.times = []eventTime{{column: p.column(step.IDs[own]), lag: time.lag}}
	}
	return out
}
