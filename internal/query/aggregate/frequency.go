package aggregate

import (
	"cmp"
	"slices"
	"strconv"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func frequencyFunctions() []function {
	return []function{
		{
			names: names("mode"), parameters: "x[, deterministic]", least: 1, most: 2, bind: bindMode,
			summary: "The commonest value; the least of several. `mode() WITHIN GROUP (ORDER BY x DESC)` gives " +
				"the greatest. It keeps a count for each value.",
		},
		{
			names: names("approx_top_k"), parameters: "x[, k[, most_tracked]]", least: 1, most: 3, bind: bindTopK,
			summary: "The `k` (5) commonest values, null among them, as structs of `item` and `count`. " +
				"It keeps a count for each value, so it is exact.",
		},
	}
}

func bindMode(b *binding) error {
	if len(b.Args) == 2 {
		if _, err := b.takeOption(schema.Of(schema.Boolean)); err != nil {
			return err
		}
	}
	input, descending := b.Args[0].Type, b.isDescending()
	finish := func(counted *tally, out *column.Vector) {
		if commonest := counted.commonest(1, descending); len(commonest) > 0 {
			out.AppendRow(counted.values, commonest[0])
		} else {
			out.AppendNull()
		}
	}
	b.Type, b.newAccumulator = input, func() accumulator { return &tallier{input: input, finish: finish} }
	return b.wantComparable(b.Args[0])
}

func bindTopK(b *binding) error {
	k := 5
	for len(b.Args) > 1 {
		option, err := b.takeOption(schema.Of(schema.Int))
		if err != nil {
			return err
		}
		k = int(option.Ints[0])
		if k < 1 {
			return b.errorf("takes numbers above zero after its value")
		}
	}
	input := b.Args[0].Type
	finish := func(counted *tally, out *column.Vector) {
		counted.appendTo(out, counted.commonest(k, false))
	}
	b.finishing, b.nullableArgs, b.Type = []string{strconv.Itoa(k)}, 1, countsType(input)
	b.newAccumulator = func() accumulator { return &tallier{input: input, finish: finish} }
	return b.wantComparable(b.Args[0])
}

func countsType(item schema.Type) schema.Type {
	return schema.ArrayOf(schema.StructOf(field("item", item), field("count", longType)))
}

// tally counts each distinct value of a group.
type tally struct {
	values *column.Vector
	counts []int64
	// rows finds a value by its key.
	rows map[string]int
}

// commonest returns the rows of at most k values. Those with equal counts come in order.
func (t *tally) commonest(k int, descending bool) []int {
	order := func(a, b int) int {
		byCount := cmp.Compare(t.counts[b], t.counts[a])
		if descending {
			a, b = b, a
		}
		return cmp.Or(byCount, column.Compare(t.values, a, t.values, b))
	}
	rows := t.all()
	if k == 1 && len(rows) > 0 {
		return []int{slices.MinFunc(rows, order)}
	}
	slices.SortFunc(rows, order)
	return rows[:min(k, len(rows))]
}

func (t *tally) all() []int {
	rows := make([]int, len(t.counts))
	for row := range rows {
		rows[row] = row
	}
	return rows
}

// appendTo adds one array to a vector of the countsType.
func (t *tally) appendTo(out *column.Vector, rows []int) {
	entries := out.Children[0]
	for _, row := range rows {
		entries.Children[0].AppendRow(t.values, row)
		entries.Children[1].AppendInt(t.counts[row])
		entries.CloseStruct()
	}
	out.CloseList()
}

type tallier struct {
	cells[tally]
	input  schema.Type
	finish func(counted *tally, out *column.Vector)
	key    []byte
	held   int
}

func (t *tallier) count(group int32, values *column.Vector, row int, times int64) {
	const perGroup, perValue = 400, 60
	own := &t.cells[group]
	if own.rows == nil {
		own.values, own.rows = column.New(t.input), map[string]int{}
		t.held += perGroup
	}
	t.key = values.AppendKey(t.key[:0], row)
	if known, found := own.rows[string(t.key)]; found {
		own.counts[known] += times
		return
	}
	own.rows[string(t.key)], own.counts = len(own.counts), append(own.counts, times)
	own.values.AppendFromKey(t.key)
	t.held += perValue + 2*len(t.key)
}

func (t *tallier) add(groups, rows []int32, args []*column.Vector, _ int64) {
	for i, group := range groups {
		t.count(group, args[0], int(rows[i]), 1)
	}
}

func (t *tallier) stateType() schema.Type { return countsType(t.input) }

func (t *tallier) merge(groups, rows []int32, states *column.Vector) {
	parts := states.Children[0].Children
	for i, group := range groups {
		start, end := states.Span(int(rows[i]))
		for entry := start; entry < end; entry++ {
			t.count(group, parts[0], entry, parts[1].Ints[entry])
		}
	}
}

func (t *tallier) export(groups []int32, states *column.Vector) {
	for _, group := range groups {
		t.cells[group].appendTo(states, t.cells[group].all())
	}
}

func (t *tallier) result(groups []int32, out *column.Vector) error {
	for _, group := range groups {
		t.finish(&t.cells[group], out)
	}
	return nil
}

func (t *tallier) bytes() int { return t.cells.bytes() + t.held }
