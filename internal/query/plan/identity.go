package plan

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"hash"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

// Identity is the same for two nodes, of one plan or of two, that compute the same from the same records.
type Identity struct {
	Digest string
	// Labels name the node's columns alike in every plan, by their ids. It may hold those of later nodes too.
	Labels map[int]string
}

// Identities returns that of each node of the stream.
func (p *Plan) Identities() map[*Node]Identity {
	all := map[*Node]Identity{}
	p.identify(p.Root, all)
	return all
}

func (p *Plan) identify(node *Node, all map[*Node]Identity) Identity {
	digest, labels := sha256.New(), map[int]string{}
	inputs := node.Inputs
	if join, ok := node.Step.(*LookupJoin); ok {
		inputs = []*Node{node.Input(), join.Static}
	}
	for i, input := range inputs {
		own := p.identify(input, all)
		fmt.Fprintln(digest, own.Digest)
		if len(inputs) == 1 {
			labels = own.Labels
			continue
		}
		for id, label := range own.Labels {
			labels[id] = fmt.Sprint(i, ".", label)
		}
	}
	w := stepWriter{digest, labels}
	w.settings(p, node)
	for _, e := range node.Step.expressions() {
		w.expression(*e)
	}
	identity := Identity{Digest: fmt.Sprintf("%.16x", digest.Sum(nil)), Labels: labels}
	for i, id := range node.Step.made() {
		labels[id] = fmt.Sprint(identity.Digest, ":", i)
	}
	all[node] = identity
	return identity
}

// stepWriter writes a step into its digest.
type stepWriter struct {
	hash.Hash
	labels map[int]string
}

func (w stepWriter) expression(n *expr.Node) {
	labelled := expr.Rewrite(n, func(part *expr.Node) *expr.Node {
		if id, isColumn := part.ColumnID(); isColumn {
			return expr.Column(id, w.labels[id], part.Type, 0)
		}
		return nil
	})
	fmt.Fprintf(w, "%q %s\n", labelled, n.Type)
	if !n.Deterministic() {
		w.apart()
	}
}

// apart keeps a step from being shared.
func (w stepWriter) apart() { fmt.Fprintln(w, rand.Text()) }

func (w stepWriter) columns(ids []int) {
	for _, id := range ids {
		fmt.Fprint(w, w.labels[id], " ")
	}
}

// settings writes all of a step but its expressions.
func (w stepWriter) settings(p *Plan, node *Node) {
	fmt.Fprintf(w, "%T %d %t %d\n", node.Step, node.Lag, node.TimesEachRow, node.Flow)
	switch step := node.Step.(type) {
	case *Scan:
		fmt.Fprintf(w, "%q %q %s", step.Source, step.Lookup, schema.DDL(step.Fields))
	case *Watermark:
		fmt.Fprint(w, step.Clock.Name)
	case *Dedupe:
		fmt.Fprint(w, step.Delay)
	case *Generate:
		fmt.Fprint(w, step.Outer, step.Positions, step.Inline)
	case *Windows:
		fmt.Fprint(w, step.Window)
	case *LookupJoin:
		fmt.Fprint(w, step.Kind, len(step.Keys))
		if step.isChanging {
			w.columns(step.Static.Output)
		}
	case *StreamJoin:
		fmt.Fprint(w, step.Kind, step.NullSafe)
		for _, side := range step.Sides {
			fmt.Fprint(w, side.Filter != nil, side.Time != nil, side.Keep)
			w.columns(side.Kept)
		}
	case *Aggregate:
		fmt.Fprint(w, p.Mode, len(step.Keys), list(step.Calls))
		w.period(step.Period)
	case *Over:
		fmt.Fprint(w, len(step.Partition), overRule(step), list(step.Calls))
		w.period(step.Period)
		w.columns(step.Kept)
	case *Changes:
		fmt.Fprint(w, len(step.Keys), step.Sequence != nil, step.KeepsRows, step.History != nil)
		w.columns(step.Kept)
		if step.InSink != nil {
			w.apart()
		}
	case *Current:
		fmt.Fprint(w, len(step.Keys))
		w.columns(step.Kept)
	case *Everything:
		w.columns(step.Kept)
	case *Process:
		fmt.Fprint(w, step.Name, len(step.Keys), step.KeyNames, schema.DDL(step.Fields))
	case *Identify, *Sweep, *Net:
		w.apart()
	case *Sort:
		fmt.Fprint(w, list(step.Keys))
	case *Limit:
		fmt.Fprint(w, step.Rows)
	}
}

func (w stepWriter) period(period *Period) {
	if period == nil {
		return
	}
	fmt.Fprint(w, period.Closes, period.Window, period.Gap != nil)
	if period.Unit != nil {
		fmt.Fprint(w, *period.Unit)
	}
}
