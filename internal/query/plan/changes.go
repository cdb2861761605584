package plan

import (
	"errors"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// addChanges makes a source's relation the table that its records change.
func (p *planner) addChanges(r *relation, source Source) {
	settings := source.Changes
	step := &Changes{Settings: settings, key: source.Key + ".changes"}
	for _, name := range settings.Key {
		key, err := changeKey(r, name)
		if p.passes(step.key+".key", err) {
			step.Keys = append(step.Keys, key)
		}
	}
	step.Sequence = p.sequenceOf(r, settings.SequenceBy, step.key+".sequence_by")
	step.DeleteWhen = p.deleteCondition(r, settings.DeleteWhen, step.key+".delete_when")
	metadata := func(name string) *expr.Node {
		i := slices.IndexFunc(r.attributes, func(a attribute) bool { return a.hidden && a.name == name })
		if i < 0 {
			return nil
		}
		return r.attributes[i].node
	}
	step.Type, step.Position = metadata(spec.ChangeType), metadata(spec.ChangePosition)
	step.Time, step.Unchanged = metadata(spec.ChangeTime), metadata(spec.ChangeUnchanged)
	step.OldKey = metadata(spec.ChangeOldKey)
	if p.Mode == spec.Append && !source.IsLookup {
		p.passes(p.ModeKey, fmt.Errorf("the rows of %s change, and append mode cannot take a row back; "+
			"set output_mode to update, or move %[1]s under lookups to enrich a stream with its current rows",
			source.Name))
	}
	r.add(step)
	r.isLookup = source.IsLookup
}

func changeKey(r *relation, name string) (*expr.Node, error) {
	key, err := r.named(name)
	switch {
	case err != nil:
		return nil, withoutPosition("changes.key: ", err)
	case !key.Type.IsComparable():
		return nil, fmt.Errorf("changes.key names %s, which holds a map or a variant and cannot be compared", name)
	}
	return key, nil
}

// sequenceOf reads sequence_by as a column or, failing that, as an expression. It gives nil for none.
func (p *planner) sequenceOf(r *relation, text, key string) *expr.Node {
	if text == "" {
		return nil
	}
	sequence, err := p.columnOrExpression(r, text, "sequence_by")
	if err == nil && isVolatile(sequence) {
		err = errors.New("it must give the same for a record each time; name a column")
	}
	if err != nil {
		p.passes(key, withoutPosition("sequence_by: ", err))
		return nil
	}
	return sequence
}

func (p *planner) deleteCondition(r *relation, text, key string) *expr.Node {
	if text == "" {
		return nil
	}
	written, err := sql.ParseExpr(text)
	if !p.passes(key, err) {
		return nil
	}
	condition, err := p.newScope(r, "delete_when").bindCondition(written)
	if !p.passes(key, err) {
		return nil
	}
	return condition
}

// addHistory has the plan's one changing source give every version, and adds their times to the output.
func (p *planner) addHistory() {
	key := p.Sink.Key + ".history"
	node := p.Root
	for isPlain(node.Step) {
		node = node.Input()
	}
	step, isChanging := node.Step.(*Changes)
	switch {
	case !isChanging || p.Mode != spec.Update:
		p.passes(key, errors.New("history keeps the versions of one changing source's rows, so it needs "+
			"output_mode: update and a plain SELECT over a source with changes; remove it, or simplify the query"))
		return
	case step.Sequence == nil && step.Time == nil:
		p.passes(key, errors.New("history needs to know when each version began; add changes.sequence_by"))
		return
	}
	began := step.Sequence
	if began == nil {
		began = step.Time
	}
	var ids []int
	for _, name := range []string{StartAt, EndAt} {
		if schema.Index(p.Columns, name) >= 0 {
			p.passes(key, fmt.Errorf("history adds the column %s, which the query selects too; rename that", name))
		}
		column := p.newColumn(name, began.Type, 0)
		ids = append(ids, idOf(column))
		p.outputs = append(p.outputs, attribute{name: name, node: column})
		p.Columns = append(p.Columns, schema.Field{Name: name, Type: began.Type})
	}
	step.History, step.KeepsRows = &History{StartID: ids[0], EndID: ids[1]}, true
	p.Root.Output = append(p.Root.Output, ids...)
}

func isPlain(step Step) bool {
	switch step.(type) {
	case *Project, *Filter:
		return true
	default:
		return false
	}
}

// keepColumns gives each changing source the columns of its scan, so that all its uses can share one step.
func (p *planner) keepColumns() {
	for node := range p.Root.All() {
		step, isChanging := node.Step.(*Changes)
		if !isChanging {
			continue
		}
		scan := node.Input().Step.(*Scan)
		isUsed := setOf(node.Output)
		isControl := setOf(withColumnsOf(nil,
			present(&step.Type, &step.Position, &step.Time, &step.Unchanged, &step.OldKey)))
		for i, id := range scan.IDs {
			if isUsed[id] || !isControl[id] {
				step.Kept = append(step.Kept, id)
				step.Names = append(step.Names, scan.Fields[i].Name)
			}
		}
		node.Input().Output = scan.IDs
		if !step.KeepsRows && step.Unchanged != nil {
			p.chooseFilling(step)
		}
	}
}

// chooseFilling decides where a mirror finds the values that a change leaves out. Its sink has them
// only if it has every row, and each such column as it is.
func (p *planner) chooseFilling(step *Changes) {
	computedFrom, hasAllRows := idSet{}, true
	for node := p.Root; node.Step != Step(step); node = node.Input() {
		switch node.Step.(type) {
		case *Sweep:
		case *Project:
			for _, id := range withColumnsOf(nil, node.Step.expressions()) {
				computedFrom[id] = true
			}
		default:
			hasAllRows = false
		}
	}
	isKey := setOf(withColumnsOf(nil, addresses(step.Keys)))
	inSink := make([]int, len(step.Kept))
	for i, id := range step.Kept {
		inSink[i] = slices.Index(p.Root.Output, id)
		isNeeded := inSink[i] >= 0 || computedFrom[id] || !hasAllRows
		if isNeeded && !isKey[id] && mayBeLarge(p.Types[id]) && (inSink[i] < 0 || !hasAllRows || !p.Sink.CanFetch) {
			step.KeepsRows = true
			return
		}
	}
	if p.Sink.CanFetch && hasAllRows {
		step.InSink = inSink
	}
}

// mayBeLarge reports whether a database may leave an unchanged value of this type out of its log.
func mayBeLarge(t schema.Type) bool {
	return t.Kind == schema.String || t.Kind == schema.Binary || t.Kind.IsNested()
}
