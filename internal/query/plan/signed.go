package plan

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

// Rows travel as upserts for as long as they can, since that keeps no copy of them. A step that must
// subtract a row, or a sink whose key may change, asks for signed rows instead.

// insertAbove puts a step after the node that link points at.
func insertAbove(link **Node, step Step, flow Flow) *Node {
	input := *link
	*link = &Node{Step: step, Inputs: []*Node{input}, Flow: flow, Output: input.Output, IsLookup: input.IsLookup}
	return *link
}

// originOfUpserts returns the link to the node whose upserts reach link through steps without state.
func originOfUpserts(link **Node) **Node {
	for {
		switch (*link).Step.(type) {
		case *Changes, *Aggregate:
			return link
		}
		link = &(*link).Inputs[0]
	}
}

// sign turns any upserts at link into signed rows.
func (p *planner) sign(link **Node) {
	if (*link).Flow != Upserts {
		return
	}
	origin := originOfUpserts(link)
	for node := *link; node != *origin; node = node.Input() {
		node.Flow = Signed
	}
	switch node := *origin; step := node.Step.(type) {
	case *Changes:
		node.Flow, step.KeepsRows = Signed, true
	case *Aggregate:
		current := insertAbove(origin, p.currentOf(step), Signed)
		current.Lag, p.Stateful = node.Lag, append(p.Stateful, current)
	}
}

// signInputs is sign for each input of a node, and reports whether any takes rows back.
func (p *planner) signInputs(node *Node) (isSigned bool) {
	for i := range node.Inputs {
		p.sign(&node.Inputs[i])
		isSigned = isSigned || node.Inputs[i].Flow == Signed
	}
	return isSigned
}

func (p *planner) currentOf(groups *Aggregate) *Current {
	step := &Current{}
	for _, id := range groups.keyIDs() {
		step.Keys = append(step.Keys, p.column(id))
	}
	if len(step.Keys) == 0 && !p.isOneAggregateNetted {
		step.Whole = groups
	}
	if groups.Closes() {
		period := p.column(groups.Period.ID)
		step.End = p.instant(period, timeValue{isWindow: period.Type.Kind == schema.Struct})
	}
	return step
}

// keyIDs returns the columns that tell the groups apart.
func (a *Aggregate) keyIDs() []int {
	if a.MakesWindow() {
		return append(idsOf(a.Keys), a.Period.ID)
	}
	return idsOf(a.Keys)
}

func (p *Plan) column(id int) *expr.Node { return expr.Column(id, p.Names[id], p.Types[id], 0) }

// isVolatile reports whether n may give another value for the same row in a later batch.
func isVolatile(n *expr.Node) (found bool) {
	expr.Walk(n, func(part *expr.Node) bool {
		found = found || part.Function != nil && part.Function.Varies != expr.Never
		return !found
	})
	return found
}

// firstVolatile returns such an expression of a step, or nil.
func firstVolatile(step Step) *expr.Node {
	for _, e := range step.expressions() {
		if isVolatile(*e) {
			return *e
		}
	}
	return nil
}

// guardVolatile sees to it that a row which is taken back is the very one that was given.
func (p *planner) guardVolatile(link **Node) {
	node := *link
	for i := range node.Inputs {
		// The side of a lookup was guarded when it became an input.
		if i == 0 || !node.hasOneStream() {
			p.guardVolatile(&node.Inputs[i])
		}
	}
	if node.Flow != Signed {
		return
	}
	volatile := firstVolatile(node.Step)
	switch step := node.Step.(type) {
	case *Aggregate:
		p.refuseVolatile(step.written, volatile)
	case *StreamJoin:
		p.refuseVolatile(step.written, volatile)
	case *LookupJoin:
		p.remember(link)
	case *Project, *Filter, *Generate, *Windows:
		if volatile != nil && !p.onlyStampsRows(node) {
			p.remember(link)
		}
	}
}

func (p *planner) refuseVolatile(step written, volatile *expr.Node) {
	if volatile != nil {
		step.pos = volatile.Pos
		p.refuse(step, "%s may be different when a row is taken back, so this step could not find the row; "+
			"select it as a column of a subquery, and use that", volatile)
	}
}

// onlyStampsRows reports whether a node's volatile values go straight to the sink, outside its key, and are
// alike for a whole batch. A row and its retraction then still cancel out.
func (p *planner) onlyStampsRows(node *Node) bool {
	net, isNetted := p.Root.Step.(*Net)
	project, isProject := node.Step.(*Project)
	if !isNetted || !isProject || p.Root.Input() != node || net.IsUnkeyed {
		return false
	}
	isKey := setOf(withColumnsOf(nil, net.expressions()))
	return !slices.ContainsFunc(project.Columns,
		func(c Computed) bool { return !c.Expr.Deterministic() || isKey[c.ID] && isVolatile(c.Expr) })
}

func (p *planner) remember(link **Node) {
	identity := p.newColumn("the row as it came", schema.Of(schema.Binary), 0)
	insertAbove(&(*link).Inputs[0], &Identify{ID: idOf(identity)}, Signed)
	p.Stateful = append(p.Stateful, insertAbove(link, &Remember{Identity: identity}, Signed))
}

// gatherAll turns any rows that change into all of them in every batch, for complete mode.
func (p *planner) gatherAll(link **Node) (isGathered bool) {
	if (*link).Flow == Adds {
		return false
	}
	p.sign(link)
	p.Stateful = append(p.Stateful, insertAbove(link, &Everything{}, Adds))
	return true
}

// orderStateful puts inputs before their readers again, after steps were inserted.
func (p *planner) orderStateful() {
	known := p.Stateful
	p.Stateful = nil
	for node := range p.Root.All() {
		if slices.Contains(known, node) {
			p.Stateful = append(p.Stateful, node)
		}
	}
}
