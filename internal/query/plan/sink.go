package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// Sink is what the planner must know of where an output's rows go. The zero Sink only shows them.
type Sink struct {
	// Key is the sink's place in the job file, and KeyName the name of its setting for KeyColumns.
	Key, KeyName string
	// KeyColumns is nil if the job file gives none.
	KeyColumns []string
	// IsTable says that the sink holds rows, takes the query's own key by default, and can be emptied.
	IsTable bool
	// CanFetch says that rows can be read back by their key.
	CanFetch bool
	History  bool
	// OnlyAdds says that it can neither replace a row nor show that one has gone.
	OnlyAdds bool
}

// Upkeep says how an output in update mode keeps its sink equal to the query's answer.
type Upkeep struct {
	// KeyColumns are the indexes of the output's columns by which a row is replaced or deleted. It
	// is nil where the plan leaves that to the sink's settings.
	KeyColumns []int
	// Deletes says that a row can leave the answer.
	Deletes bool
	// IsOneRow says that the answer has at most one row and no key, so that a change replaces all.
	IsOneRow bool
}

// planUpkeep adds the last steps of a plan in update mode.
func (p *planner) planUpkeep() {
	if p.Mode != spec.Update || p.failures > 0 {
		return
	}
	key, err := p.givenKey()
	switch {
	case err != nil && p.isOneAggregate(): // The sink will say so, as it does in the other modes.
	case !p.passes(p.Sink.KeyPlace(), err):
	case p.isOneAggregate():
		p.upkeepGroups(key)
	case p.Root.Flow == Adds:
		if len(key) > 0 {
			p.net(key)
		}
	default:
		p.passes(p.Sink.KeyPlace(), p.upkeepChanges(key))
	}
}

// KeyPlace returns where the job file has, or would have, the KeyColumns.
func (s Sink) KeyPlace() string { return s.Key + "." + cmp.Or(s.KeyName, "type") }

// givenKey returns the columns that the job file names, or nil.
func (p *planner) givenKey() (key []int, err error) {
	if p.Sink.KeyColumns == nil {
		return nil, nil
	}
	return p.ColumnsNamed(p.Sink.KeyColumns)
}

// ColumnsNamed returns the indexes of the output's columns that a sink's key names, each once.
func (p *Plan) ColumnsNamed(names []string) ([]int, error) {
	key := []int{}
	for _, name := range names {
		at := schema.Index(p.Columns, name)
		switch {
		case at < 0:
			return nil, fmt.Errorf("the key names %s, which the query does not select%s",
				name, suggest.Hint(name, schema.Names(p.Columns)))
		case p.Columns[at].Type.Contains(schema.Map):
			return nil, fmt.Errorf("the key names %s, which holds a map and cannot be compared; "+
				"use to_json of it", name)
		case p.Columns[at].Type.Contains(schema.Variant):
			return nil, fmt.Errorf("the key names %s, which holds a VARIANT and cannot be compared; "+
				"CAST a part of it to a plain type", name)
		case !slices.Contains(key, at):
			key = append(key, at)
		}
	}
	return key, nil
}

// isOneAggregate reports whether the plan reads one source that only grows, through at most one aggregate.
// Its sink's key need not identify a row.
func (p *planner) isOneAggregate() bool {
	for _, node := range p.Stateful {
		switch node.Step.(type) {
		case *Dedupe:
		case *Aggregate:
			if node.Flow == Signed && !node.IsLookup {
				return false
			}
		default:
			if !node.IsLookup && node.Kind() != KindLookup {
				return false
			}
		}
	}
	return len(slices.DeleteFunc(slices.Clone(p.Scans), func(s *Scan) bool { return s.isLookup })) == 1
}

// upkeepGroups deletes the rows of such a plan only where the key identifies them.
func (p *planner) upkeepGroups(key []int) {
	if p.Root.Flow == Adds {
		return
	}
	origin := originOfUpserts(&p.Root)
	groups := p.keyOfGroups((*origin).Step.(*Aggregate))
	if key == nil && p.Sink.IsTable {
		key = p.outputsFor(groups)
	}
	switch {
	case len(key) == 0:
	case p.identifies(key, groups, loosely) && p.overKeys(key, groups) != nil:
		if p.mayDropRows(*origin) {
			insertAbove(origin, &Sweep{Keys: p.overKeys(key, groups), AllowsRepeats: true}, Upserts)
			p.KeyColumns, p.Deletes = key, true
		}
	case p.isProvenUnique(key):
		p.isOneAggregateNetted = true
		p.net(key)
	}
}

// mayDropRows reports whether the steps after an aggregate can drop a group that they once let through.
func (p *planner) mayDropRows(origin *Node) bool {
	for node := p.Root; node != origin; node = node.Input() {
		switch step := node.Step.(type) {
		case *Filter:
			mayStopHolding := func(n *expr.Node) bool { return !p.keepsHolding(n, origin.Step.(*Aggregate)) }
			if slices.ContainsFunc(conjuncts(step.Condition), mayStopHolding) {
				return true
			}
		case *Generate:
			if !step.Outer {
				return true
			}
		case *LookupJoin:
			if step.Kind != sql.LeftJoin {
				return true
			}
		}
	}
	return false
}

// keepsHolding recognises a condition that stays true as a group grows, such as count(*) > 5.
func (p *planner) keepsHolding(condition *expr.Node, groups *Aggregate) bool {
	if !isVolatile(condition) && setOf(groups.keyIDs()).holdAll(condition) {
		return true
	}
	direction := map[string]int{">": 1, ">=": 1, "<": -1, "<=": -1}[condition.Op]
	if direction == 0 {
		return false
	}
	value, limit := condition.Args[0], condition.Args[1]
	if _, isConstant := value.Constant(); isConstant {
		value, limit, direction = limit, value, -direction
	}
	_, isConstant := limit.Constant()
	id, isColumn := p.origin(value).ColumnID()
	call := slices.Index(groups.CallIDs, id)
	return isConstant && isColumn && call >= 0 && groups.Calls[call].Direction() == direction
}

// upkeepChanges ends a plan whose rows change.
func (p *planner) upkeepChanges(key []int) error {
	if key == nil && (p.Sink.IsTable || p.Sink.KeyName == "") {
		key = p.defaultKey()
	}
	switch isOneRow := p.isProvenUnique(nil); {
	case p.Sink.OnlyAdds:
		return errors.New("rows of this query change, and this sink can only add rows; " +
			"write to delta, postgres, mysql or kafka")
	case p.Sink.History:
		return p.sweepHistory(key)
	case len(key) > 0:
		if !p.sweep(key) {
			p.net(key)
		}
	case p.Sink.KeyName == "":
		p.net(nil).IsUnkeyed = true
	case isOneRow && p.Sink.IsTable && p.Sink.KeyColumns == nil:
		p.net(nil)
		p.IsOneRow = true
	default:
		return fmt.Errorf("rows of this query change, so the sink needs a key by which to replace and delete them; "+
			"set sink.%s to columns that tell its rows apart, and select those", p.Sink.KeyName)
	}
	return nil
}

// sweep passes upserts straight to the sink, if its key follows from theirs and theirs from it.
func (p *planner) sweep(key []int) (isPossible bool) {
	if p.Root.Flow != Upserts {
		return false
	}
	origin := originOfUpserts(&p.Root)
	own := p.uniqueKeys(*origin)[0].ids
	keys := p.overKeys(key, own)
	if keys == nil || len(own) == 0 || !p.identifies(key, own, strictly) {
		return false
	}
	_, isMirror := (*origin).Step.(*Changes)
	p.KeyColumns, p.Deletes = key, isMirror || p.mayDropRows(*origin)
	insertAbove(origin, &Sweep{Keys: keys}, Upserts)
	return true
}

func (p *planner) sweepHistory(key []int) error {
	origin := originOfUpserts(&p.Root)
	step := (*origin).Step.(*Changes)
	own := withColumnsOf(nil, addresses(step.Keys))
	start := slices.Index(p.Root.Output, step.History.StartID)
	key = slices.DeleteFunc(key, func(column int) bool { return column == start })
	keys := p.overKeys(key, own)
	if keys == nil || !p.identifies(key, own, strictly) {
		return errors.New("with history the sink's key must be that of the source's changes; " +
			"select those columns as they are, and name just them")
	}
	p.KeyColumns, p.Deletes = append(slices.Clip(key), start), true
	insertAbove(origin, &Sweep{Keys: append(keys, p.column(step.History.StartID)), IsHistory: true}, Upserts)
	return nil
}

func (p *planner) net(key []int) *Net {
	step := &Net{KeepsKeys: len(key) > 0 && !p.isProvenUnique(key)}
	for _, column := range key {
		step.Keys = append(step.Keys, p.outputs[column].node)
	}
	if step.KeepsKeys || p.Root.Flow != Adds {
		p.sign(&p.Root)
		p.KeyColumns, p.Deletes = key, p.Root.Flow == Signed
		p.Stateful = append(p.Stateful, insertAbove(&p.Root, step, Upserts))
	}
	return step
}
