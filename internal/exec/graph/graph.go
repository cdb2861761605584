// Package graph merges the plans of a job's outputs into one graph, in which the steps that must give the same
// rows are one node with several readers.
//
// A node keeps the column ids of the first plan that had it. An edge between the nodes of two plans translates them.
package graph

import (
	"slices"

	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/schema"
)

// Graph is a job's steps. It does not change.
type Graph struct {
	// Nodes has inputs before their readers.
	Nodes   []*Node
	Sources []*Source
	// Outputs holds, for each output, its nodes by the plan's own.
	Outputs []map[*plan.Node]*Node
}

// Source is where one stream enters.
type Source struct {
	Name string
	// Scans has one node for each set of fields that outputs read. A record may be bad for one set alone.
	Scans []*Node
}

// Node is a step, or the end of an output if its Step is nil.
type Node struct {
	// Step and Output, and the ids in Inputs and Readers, are in the terms of Plan.
	plan.Node
	Plan *plan.Plan
	// Original is the step as Plan has it.
	Original *plan.Node
	// Index is the node's place in Nodes.
	Index   int
	Edges   []*Edge
	Readers []*Edge
	// Outputs are those that the node feeds, ascending. For a stateful node they have one watermark.
	Outputs []int
	// State is nil if the step keeps none.
	State    *State
	Withheld plan.Withheld
	// IsOrdered says that the order of the node's rows matters to a later step or to the sink.
	IsOrdered bool
	// IsReachedTwice says that one block of a source may come by several paths.
	IsReachedTwice bool

	// paths counts those from each source, by its name.
	paths  map[string]int
	labels map[int]string
}

// Edge carries the rows of one node to an input of another.
type Edge struct {
	From, To *Node
	// Input is the edge's place in To.Edges.
	Input int
	// Renamed gives To's id for each of From's. It is nil if they are the same.
	Renamed map[int]int
}

// Columns returns the ids, as To knows them, of the columns that arrive.
func (e *Edge) Columns() []int {
	if e.Renamed == nil {
		return e.From.Output
	}
	var ids []int
	for _, id := range e.From.Output {
		if own, known := e.Renamed[id]; known {
			ids = append(ids, own)
		}
	}
	return ids
}

// State ties a stateful node to a checkpoint.
type State struct {
	// ID is given once and stays. Stored is that of the state which the node starts from, or empty.
	// The two differ for a new step, and where an edit has split a shared one.
	ID, Stored string
	Schema     plan.StateSchema
	Fit        plan.Fit
}

// Reaches reports whether records of the named source reach n.
func (n *Node) Reaches(source string) bool { return n.paths[source] > 0 }

// Fields returns the columns that a node of Source.Scans takes.
func (n *Node) Fields() []schema.Field { return n.Step.(*plan.Scan).Fields }

// Source returns the named source, or nil if no output reads it.
func (g *Graph) Source(name string) *Source {
	index := slices.IndexFunc(g.Sources, func(s *Source) bool { return s.Name == name })
	if index < 0 {
		return nil
	}
	return g.Sources[index]
}

// Alone returns one step of a plan as a node outside any graph, for the steps over lookups.
func Alone(p *plan.Plan, step *plan.Node) *Node {
	node := &Node{Node: *step, Plan: p, Original: step, Withheld: plan.NoneWithheld}
	for i, input := range step.Inputs {
		node.Edges = append(node.Edges, &Edge{From: &Node{Node: *input}, To: node, Input: i})
	}
	return node
}

// Feeds reports whether the node's rows count in an output.
func (n *Node) Feeds(output int) bool { return slices.Contains(n.Outputs, output) }

// Stateful returns the nodes that keep state, inputs before their readers.
func (g *Graph) Stateful() []*Node {
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *Node) bool { return n.State == nil })
}
