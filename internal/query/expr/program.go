package expr

import (
	"cmp"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/poison"
)

// Input is a chunk of rows to evaluate.
type Input struct {
	// Columns is indexed by column id, and may be nil where no expression looks.
	Columns []*column.Vector
	Rows    int
	// Selection lists the rows to evaluate. Nil is all of them.
	Selection []int32
	// Now is the batch's current_timestamp, in microseconds.
	Now int64
}

// RowError says why a row has no result.
type RowError struct {
	Row int32
	Err error
}

// Program evaluates expressions. It owns its buffers, so each worker needs its own.
type Program struct {
	input Input
	// whole has every row of the input, and selected those that were asked for.
	whole, selected *frame
	outputs         []*Step
	results         []*column.Vector
	// masked holds copies of the results in which failed rows are null.
	masked []*column.Vector
	errs   []RowError
	// usedNow is set once a result has depended on the day, so that it is not taken for a constant.
	usedNow bool
	// interruption is the error that kept a job's own function from answering.
	interruption error

	// ids numbers expressions so that equal ones have equal numbers.
	ids   map[*Node]int
	forms map[string]int
}

// Compile prepares the nodes for evaluation together. Their results have U+FFFD in place of what is not UTF-8.
func Compile(nodes ...*Node) *Program {
	p := compileVerbatim(nodes...)
	for i, n := range nodes {
		if n.mayBreakUTF8() {
			p.outputs[i] = repairing(p.outputs[i])
		}
	}
	return p
}

// compileVerbatim leaves the bytes of strings as they are.
func compileVerbatim(nodes ...*Node) *Program {
	p := &Program{ids: map[*Node]int{}, forms: map[string]int{}, results: make([]*column.Vector, len(nodes))}
	p.whole = &frame{program: p, steps: map[int]*Step{}}
	p.selected = p.whole.child()
	for _, n := range nodes {
		p.outputs = append(p.outputs, p.selected.compile(n))
		p.masked = append(p.masked, column.New(n.Type))
	}
	return p
}

func (p *Program) identify(n *Node) int {
	if id, ok := p.ids[n]; ok {
		return id
	}
	form := fmt.Appendf(nil, "%s %d %q %p %t ", n.Op, n.id, n.name, n.Zone, n.Guarded)
	// A column's id, or a field's struct, settles the type, which may be very wide.
	if n.Op != opColumn && n.Op != opField {
		form = append(form, TypeName(n.Type)...)
	}
	for _, arg := range n.Args {
		form = fmt.Appendf(form, " %d", p.identify(arg))
	}
	if n.Value != nil {
		form = appendValue(form, n.Value, 0)
	}
	id, seen := p.forms[string(form)]
	if !seen || n.isRandom() {
		id = len(p.ids)
		p.forms[string(form)] = id
	}
	p.ids[n] = id
	return id
}

// Eval returns a vector for each node, with a row for each selected row, and the rows of the input
// that failed, in ascending order. A failed row is null in every result. Both are lent until the
// next call, and a result may be a column of the input.
func (p *Program) Eval(in Input) ([]*column.Vector, []RowError) {
	p.input, p.interruption = in, nil
	p.whole.rows = in.Rows
	p.whole.epoch++
	p.selected.selection = in.Selection
	p.selected.open(in.Selection == nil)
	poison.Fill(p.errs, RowError{Row: poison.Int})
	p.errs = p.errs[:0]
	for i, output := range p.outputs {
		p.results[i] = output.eval()
		p.errs = append(p.errs, output.errs...)
	}
	if len(p.errs) == 0 {
		return p.results, nil
	}
	p.errs = firstForEachRow(p.errs)
	for i, result := range p.results {
		p.results[i] = p.mask(p.masked[i], result)
	}
	for i, failed := range p.errs {
		p.errs[i].Row = p.selected.parentRow(failed.Row)
	}
	return p.results, firstForEachRow(p.errs)
}

// mask copies result into out, with nulls for the failed rows.
func (p *Program) mask(out, result *column.Vector) *column.Vector {
	out.Reset()
	for _, failed := range p.errs {
		out.AppendRange(result, out.Len, int(failed.Row))
		out.AppendNull()
	}
	out.AppendRange(result, out.Len, result.Len)
	return out
}

func firstForEachRow(errs []RowError) []RowError {
	slices.SortStableFunc(errs, func(a, b RowError) int { return cmp.Compare(a.Row, b.Row) })
	return slices.CompactFunc(errs, func(a, b RowError) bool { return a.Row == b.Row })
}
