package graph

import (
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/plan"
)

// Output is what Build takes of one output.
type Output struct {
	Plan *plan.Plan
	// Cohort is equal for two outputs whose watermarks will always be. Only those share state.
	Cohort string
	// States has an entry for each of the plan's Stateful nodes. Build fills in their IDs.
	States   map[*plan.Node]State
	Withheld map[*plan.Node]plan.Withheld
	// IsOrdered says that the sink lets the later of two rows win.
	IsOrdered bool
}

type builder struct {
	Graph
	known map[string]*Node
}

// Build merges the outputs' plans. reserved are the ids of other stored state, which no new step may take.
func Build(outputs []Output, reserved []string) *Graph {
	b := &builder{known: map[string]*Node{}}
	for index, output := range outputs {
		b.Outputs = append(b.Outputs, map[*plan.Node]*Node{})
		m := merging{b, output, index, output.Plan.Identities()}
		root := output.Plan.Root
		end := &plan.Node{Inputs: []*plan.Node{root}, Output: root.Output}
		node := m.newNode(end, []*Node{m.merge(root)})
		node.Outputs, node.IsOrdered = []int{index}, output.IsOrdered
	}
	b.markOrdered()
	b.assignIDs(reserved)
	return &b.Graph
}

// merging adds one output to the graph.
type merging struct {
	*builder
	Output
	index      int
	identities map[*plan.Node]plan.Identity
}

func (m merging) merge(step *plan.Node) *Node {
	inputs := make([]*Node, len(step.Inputs))
	for i, input := range step.Inputs {
		inputs[i] = m.merge(input)
	}
	key := m.sharingKey(step, inputs)
	node := m.known[key]
	if node == nil {
		node = m.newNode(step, inputs)
		m.known[key] = node
	} else {
		m.widen(node, step)
	}
	if !slices.Contains(node.Outputs, m.index) {
		node.Outputs = append(node.Outputs, m.index)
	}
	m.Outputs[m.index][step] = node
	return node
}

// sharingKey is equal for two steps that must give the same rows.
func (m merging) sharingKey(step *plan.Node, inputs []*Node) string {
	var key strings.Builder
	key.WriteString(m.identities[step].Digest)
	for _, input := range inputs {
		fmt.Fprint(&key, " ", input.Index)
	}
	if state, isStateful := m.States[step]; isStateful {
		fmt.Fprintf(&key, " %q %q %v", m.Cohort, state.Stored, m.withheld(step))
		// Each output must be able to read the files alone, by its own names for their columns.
		fmt.Fprintf(&key, " %q", state.Schema.Columns)
		for _, aggregate := range state.Schema.Aggregates {
			fmt.Fprintf(&key, " %q", aggregate.Column())
		}
	}
	return key.String()
}

func (m merging) withheld(step *plan.Node) plan.Withheld {
	if withheld, found := m.Withheld[step]; found {
		return withheld
	}
	return plan.NoneWithheld
}

func (m merging) newNode(step *plan.Node, inputs []*Node) *Node {
	node := &Node{
		Node: *step, Plan: m.Plan, Original: step, Index: len(m.Nodes), Withheld: m.withheld(step),
		paths: map[string]int{}, labels: m.identities[step].Labels,
	}
	node.Output = slices.Clone(step.Output)
	if state, isStateful := m.States[step]; isStateful {
		node.State = &state
	}
	for i, input := range inputs {
		edge := &Edge{From: input, To: node, Input: i}
		if input.Original != step.Inputs[i] {
			edge.Renamed = translate(input.labels, m.identities[step.Inputs[i]].Labels)
		}
		node.Edges = append(node.Edges, edge)
		input.Readers = append(input.Readers, edge)
		for source, paths := range input.paths {
			node.paths[source] += paths
			node.IsReachedTwice = node.IsReachedTwice || node.paths[source] > 1
		}
	}
	if scan, isScan := step.Step.(*plan.Scan); isScan {
		node.paths[scan.Source] = 1
		m.addScan(scan.Source, node)
	}
	m.Nodes = append(m.Nodes, node)
	return node
}

func (b *builder) addScan(name string, node *Node) {
	source := b.Source(name)
	if source == nil {
		source = &Source{Name: name}
		b.Sources = append(b.Sources, source)
	}
	source.Scans = append(source.Scans, node)
}

// widen has a shared node pass on the columns that one more reader uses.
func (m merging) widen(node *Node, step *plan.Node) {
	ids := translate(m.identities[step].Labels, node.labels)
	for _, id := range step.Output {
		node.Output = append(node.Output, ids[id])
	}
	slices.Sort(node.Output)
	node.Output = slices.Compact(node.Output)
}

// translate returns, for each id of one plan, the other's id with the same label.
func translate(from, to map[int]string) map[int]int {
	byLabel := make(map[string]int, len(to))
	for id, label := range to {
		byLabel[label] = id
	}
	ids := make(map[int]int, len(from))
	for id, label := range from {
		if other, found := byLabel[label]; found {
			ids[id] = other
		}
	}
	return ids
}

func (b *builder) markOrdered() {
	for _, node := range slices.Backward(b.Nodes) {
		for _, edge := range node.Readers {
			_, isOver := edge.To.Step.(*plan.Over)
			node.IsOrdered = node.IsOrdered || edge.To.IsOrdered || edge.To.State != nil || isOver
		}
	}
}

// assignIDs leaves a stored id with the first node that starts from it, and numbers the others by their kind.
func (b *builder) assignIDs(reserved []string) {
	isTaken := map[string]bool{}
	for _, id := range reserved {
		isTaken[id] = true
	}
	var unnamed []*State
	for _, node := range b.Nodes {
		switch state := node.State; {
		case state == nil:
		case state.Stored == "" || isTaken[state.Stored]:
			unnamed = append(unnamed, state)
		default:
			state.ID, isTaken[state.Stored] = state.Stored, true
		}
	}
	for _, state := range unnamed {
		state.ID = state.Schema.Kind
		for n := 2; isTaken[state.ID]; n++ {
			state.ID = fmt.Sprint(state.Schema.Kind, "-", n)
		}
		isTaken[state.ID] = true
	}
}
