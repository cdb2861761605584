package plan

import (
	"crypto/sha256"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
)

// A step that takes rows back must find each just as it was given. So its state outlives fewer
// edits than that of the other steps: only a wider integer type, and what comes after the last such step.

// The kinds of step that keep state for rows that change.
const (
	KindChanges         = "changes"
	KindCurrent         = "groups"
	KindSignedAggregate = "signed-aggregate"
	KindSignedJoin      = "signed-join"
	KindSignedOver      = "signed-over"
	KindRemember        = "results"
	KindLookup          = "lookup"
	KindEverything      = "answer"
	KindNet             = "key"
)

var signedNames = map[string]string{
	KindChanges: "the changing source", KindCurrent: "the copy of an aggregate's rows",
	KindSignedAggregate: "the total over changing rows", KindSignedJoin: "the join of changing rows",
	KindSignedOver: "the window function over changing rows",
	KindRemember:   "the copy of a lookup's or a call's results",
	KindLookup:     "the changing lookup", KindEverything: "the copy of the answer",
	KindNet:     "the check of the sink's key",
	KindProcess: "the processor",
}

func isSignedKind(kind string) bool { return signedNames[kind] != "" }

// signedKind returns that of a stateful node, or "" if it is one of the others.
func (n *Node) signedKind() string {
	switch n.Step.(type) {
	case *Changes:
		return KindChanges
	case *Current:
		return KindCurrent
	case *Remember:
		return KindRemember
	case *LookupJoin:
		return KindLookup
	case *Everything:
		return KindEverything
	case *Net:
		return KindNet
	case *Process:
		return KindProcess
	}
	if n.Flow != Signed {
		return ""
	}
	switch n.Step.(type) {
	case *Aggregate:
		return KindSignedAggregate
	case *StreamJoin:
		return KindSignedJoin
	default:
		return KindSignedOver
	}
}

// IsOptional reports whether a step may come or go without a reset. Those of a plan with one aggregate
// serve only to delete rows, which releases that lacked them never did.
func (s StateSchema) IsOptional() bool { return s.Mode == optional }

const optional = "optional"

func (d describer) signed(node *Node, s *StateSchema) {
	var kept []int
	switch step := node.Step.(type) {
	case *Changes:
		s.Keys, s.Rule = d.keys(step.Keys), d.changesRule(step)
		if step.KeepsRows {
			kept = step.Kept
		}
	case *Current:
		s.Keys, kept = d.keys(step.Keys), step.Kept
	case *Aggregate:
		s.Rule, s.Aggregates = d.sessionsOrWindows(step), d.aggregates(step.Calls, step.CallIDs)
	case *StreamJoin:
		_, condition := d.Describe(node)
		s.Rule = d.disguise(condition + ", " + joinRule(step))
		s.Columns = d.columns(step.storedNames, slices.Concat(step.Sides[Left].Kept, step.Sides[Right].Kept))
	case *Over:
		s.Rule, s.Columns = d.disguise(overRule(step)), d.columns(step.storedNames, step.Kept)
	case *Remember:
		kept = slices.Concat(node.Input().Input().Step.(*Identify).Columns, step.Kept)
	case *LookupJoin:
		s.Keys, kept = d.keys(step.StaticKeys), step.Static.Output
	case *Everything:
		kept = step.Kept
	case *Process:
		s.Keys, s.Rule = d.keys(Expressions(step.Keys)), step.Name
	case *Net:
		s.Keys = d.keys(step.Keys)
		s.Rule = fmt.Sprint("counted: ", step.KeepsKeys)
	}
	s.Columns = append(s.Columns, d.columns(d.Names, kept)...)
	s.Reads = d.signedInputs(node)
	if d.isOneAggregateNetted && node.onlyCopiesRows() {
		s.Mode = optional
	}
}

func (d describer) changesRule(step *Changes) string {
	rule := "in the source's order"
	if step.Sequence != nil {
		rule = "by " + narrowInteger.ReplaceAllString(d.keys([]*expr.Node{step.Sequence})[0], "BIGINT")
	}
	switch {
	case step.History != nil:
		return rule + ", keeping versions"
	case step.KeepsRows:
		return rule + ", keeping rows"
	default:
		return rule
	}
}

func (d describer) sessionsOrWindows(step *Aggregate) string {
	if !step.MakesWindow() {
		return ""
	}
	return d.disguise(d.origins[step.Period.ID].String())
}

var narrowInteger = regexp.MustCompile(`(?i)\b(?:tinyint|smallint|int|bigint)\b`)

// signedInputs returns a digest of all that is computed anew when a row is taken back from a node.
func (d describer) signedInputs(node *Node) string {
	digest := sha256.New()
	inputs := node.Inputs
	switch node.Step.(type) {
	case *LookupJoin:
		inputs = inputs[1:]
	case *Remember:
		inputs = node.Input().Inputs[:1]
	}
	for _, input := range inputs {
		d.writeRecomputed(digest, input)
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil))
}

// writeRecomputed leaves out projections, since the names of the columns that a step keeps spell those out.
func (d describer) writeRecomputed(to io.Writer, node *Node) {
	if node.Flow != Signed {
		return
	}
	var expressions []*expr.Node
	for _, e := range node.Step.expressions() {
		expressions = append(expressions, *e)
	}
	isStateful := slices.Contains(d.Stateful, node)
	switch step := node.Step.(type) {
	case *Project:
		expressions = nil
	case *Over:
		fmt.Fprintln(to, narrowInteger.ReplaceAllString(d.disguise(list(step.Calls)), ""))
	}
	if isStateful {
		return
	}
	for _, text := range d.keys(expressions) {
		fmt.Fprintln(to, narrowInteger.ReplaceAllString(text, ""))
	}
	for _, input := range node.Inputs {
		d.writeRecomputed(to, input)
	}
}

// fitSigned lists why state with the schema old cannot serve s, whose kind takes rows back.
func (s StateSchema) fitSigned(old StateSchema) (differences []string) {
	name := signedNames[s.Kind]
	compare := func(what, before, after string) {
		if before != after && narrowInteger.ReplaceAllString(before, "") != narrowInteger.ReplaceAllString(after, "") {
			differences = append(differences, change(what, before, after))
		}
	}
	if !slices.ContainsFunc(s.Sources, func(id int) bool { return slices.Contains(old.Sources, id) }) {
		differences = append(differences, name+" now reads another source")
	}
	compare("the keys of "+name, strings.Join(old.Keys, ", "), strings.Join(s.Keys, ", "))
	compare(name, old.Rule, s.Rule)
	compare("the calls of "+name, list(old.Aggregates), list(s.Aggregates))
	compare("the columns that "+name+" keeps", list(old.Columns), list(s.Columns))
	if len(differences) == 0 && s.narrows(old) {
		differences = append(differences, "a column that "+name+" keeps now has a narrower type")
	}
	if len(differences) == 0 && s.Reads != old.Reads {
		differences = append(differences, "a condition or an expression before "+name+" changed, "+
			"so the rows that it has could not be taken back")
	}
	return differences
}

func (s StateSchema) narrows(old StateSchema) bool {
	for i, now := range s.Columns {
		if !widens(old.Columns[i].Type, now.Type) {
			return true
		}
	}
	return false
}

func (a AggregateState) String() string { return a.Column() }

func (c KeptColumn) String() string { return c.Name + " " + c.Type }
