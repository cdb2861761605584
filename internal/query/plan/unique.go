package plan

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// uniqueKey is columns in which no two rows of a node are equal.
type uniqueKey struct {
	ids []int
	// isLikely says that this also depends on the data, such as a lookup having one row for each key.
	isLikely bool
}

// mostKeys bounds the keys that are followed through a chain of joins.
const mostKeys = 16

// uniqueKeys returns those that the query shows of a node's rows, the most telling first.
func (p *planner) uniqueKeys(node *Node) []uniqueKey {
	switch step := node.Step.(type) {
	case *Scan, *Union, *Process:
		return nil
	case *Changes:
		return []uniqueKey{{ids: withColumnsOf(nil, addresses(step.Keys))}}
	case *Aggregate:
		return []uniqueKey{{ids: p.keyOfGroups(step)}}
	case *StreamJoin:
		keys := p.keysOfJoin(node, step)
		return keys[:min(len(keys), mostKeys)]
	}
	keys := p.uniqueKeys(node.Input())
	switch step := node.Step.(type) {
	case *Windows:
		return extended(keys, false, step.ID)
	case *Generate:
		if step.Positions {
			return extended(keys, false, step.IDs[0])
		}
		return extended(keys, true, step.IDs[0])
	case *LookupJoin:
		return extended(keys, step.Kind != sql.SemiJoin && step.Kind != sql.AntiJoin)
	case *Over:
		return append(keysOfNumbering(step), keys...)
	default:
		return keys
	}
}

func (p *Plan) keyOfGroups(step *Aggregate) []int {
	return slices.DeleteFunc(step.keyIDs(), func(id int) bool {
		_, isConstant := p.origins[id].Constant()
		return isConstant
	})
}

func extended(keys []uniqueKey, isLikely bool, ids ...int) (longer []uniqueKey) {
	for _, key := range keys {
		longer = append(longer, uniqueKey{slices.Concat(key.ids, ids), key.isLikely || isLikely})
	}
	return longer
}

// keysOfNumbering trusts that the filter behind the step's Top comes next, as it does.
func keysOfNumbering(step *Over) (keys []uniqueKey) {
	partition := withColumnsOf(nil, addresses(step.Partition))
	for _, call := range step.Calls {
		switch {
		case call.Name != "row_number":
		case step.Top != nil && step.Top.Call == call && step.Top.Rank <= 1:
			keys = append(keys, uniqueKey{ids: partition})
		default:
			keys = append(keys, uniqueKey{ids: append(slices.Clone(partition), call.ID)})
		}
	}
	return keys
}

func (p *planner) keysOfJoin(node *Node, join *StreamJoin) (keys []uniqueKey) {
	sides := [2][]uniqueKey{p.uniqueKeys(node.Inputs[Left]), p.uniqueKeys(node.Inputs[Right])}
	if join.Kind == sql.SemiJoin || join.Kind == sql.AntiJoin {
		return sides[Left]
	}
	for side, own := range sides {
		var compared []int
		for _, key := range join.Sides[1-side].Keys {
			compared = append(compared, p.copied(key)...)
		}
		isCompared := setOf(compared)
		findsOne := func(key uniqueKey) bool {
			return !key.isLikely && len(isCompared.among(key.ids)) == len(key.ids)
		}
		if !join.KeepsUnmatched(1-side) && slices.ContainsFunc(sides[1-side], findsOne) {
			keys = append(keys, own...)
		}
	}
	for _, right := range sides[Right] {
		// A row without a partner may look like one whose partner's key is null.
		keys = append(keys, extended(sides[Left], right.isLikely || join.Kind == sql.FullJoin, right.ids...)...)
	}
	return keys
}

// isProvenUnique reports whether no two rows of the answer can be equal in the given columns of the output.
func (p *planner) isProvenUnique(key []int) bool {
	return slices.ContainsFunc(p.uniqueKeys(p.Root),
		func(own uniqueKey) bool { return !own.isLikely && p.identifies(key, own.ids, strictly) })
}

// defaultKey returns the output's columns that hold the first unique key which it selects, or nil.
func (p *planner) defaultKey() []int {
	for _, own := range p.uniqueKeys(p.Root) {
		if key := p.outputsFor(own.ids); key != nil {
			return key
		}
	}
	return nil
}

// outputsFor returns the output's columns that hold the given ones, in the output's order, or nil if it lacks any.
func (p *Plan) outputsFor(ids []int) []int {
	holders, key := p.holders(), []int{}
	for _, id := range ids {
		index, found := holders[id]
		if !found {
			return nil
		}
		key = append(key, index)
	}
	return slices.Compact(slices.Sorted(slices.Values(key)))
}

// holders gives, by a column's id, the first of the output's that holds it. A window's start comes before itself.
func (p *Plan) holders() map[int]int {
	holders := map[int]int{}
	for i, output := range slices.Backward(p.outputs) {
		for _, id := range p.copied(output.node) {
			holders[id] = i
		}
	}
	for i, output := range slices.Backward(p.outputs) {
		for _, id := range p.windowsBounded(output.node, "start") {
			holders[id] = i
		}
	}
	return holders
}

// windowsBounded returns the columns of which n is the start or the end.
func (p *Plan) windowsBounded(n *expr.Node, bound string) []int {
	n = p.origin(n)
	if name, isField := n.FieldName(); !isField || name != bound {
		return nil
	}
	return slices.DeleteFunc(p.copied(n.Args[0]), func(id int) bool { return p.windowAt(id) == nil })
}

// A value identifies a column strictly if the column can be told from it. It does so loosely if it is how
// people make one key of several: by joining, formatting or hashing them.
const (
	strictly = false
	loosely  = true
)

var keyMakers = []string{
	"concat", "concat_ws", "||", "format_string", "to_json", "md5", "sha", "sha1", "sha2", "xxhash64", "hex", "base64",
	"cast", "unix_seconds", "unix_millis", "unix_micros",
}

// identifies reports whether rows that differ in the columns ids differ in the given columns of the output.
func (p *planner) identifies(key, ids []int, isLoose bool) bool {
	told := idSet{}
	for _, column := range key {
		p.addTold(told, p.outputs[column].node, isLoose)
	}
	return len(told.among(ids)) == len(ids)
}

// addTold notes the columns that n identifies.
func (p *planner) addTold(told idSet, n *expr.Node, isLoose bool) {
	if id, isColumn := n.ColumnID(); isColumn && told[id] {
		return
	}
	for _, id := range slices.Concat(p.copied(n), p.windowsBounded(n, "start"), p.windowsBounded(n, "end")) {
		told[id] = true
	}
	n = p.origin(n)
	keepsAll := n.Op == "struct" || n.Op == "named_struct" || n.Op == "array" || n.Op == "cast" && isLossless(n)
	isMaker := isLoose && slices.Contains(keyMakers, n.Op) && (n.Op != "cast" || n.Type.Kind == schema.String)
	if keepsAll || isMaker {
		for _, arg := range n.Args {
			p.addTold(told, arg, isLoose)
		}
	}
}

func isLossless(cast *expr.Node) bool {
	from, to := cast.Args[0].Type, cast.Type
	if !from.Kind.IsIntegral() {
		return false
	}
	return to.Kind == schema.String || to.Kind.IsIntegral() && column.CanWiden(from, to)
}

// overKeys writes the given columns of the output as expressions over the columns ids alone. It gives nil
// if one depends on anything else.
func (p *planner) overKeys(key, ids []int) (keys []*expr.Node) {
	isKey, isPossible := setOf(ids), true
	var expand func(n *expr.Node) *expr.Node
	expand = func(n *expr.Node) *expr.Node {
		id, isColumn := n.ColumnID()
		switch {
		case !isColumn:
			return nil
		case isKey[id]:
			return n
		case p.origins[id] == nil || !isPossible:
			isPossible = false
			return n
		default:
			return expr.Rewrite(p.origins[id], expand)
		}
	}
	for _, column := range key {
		keys = append(keys, expr.Rewrite(p.outputs[column].node, expand))
	}
	if !isPossible || slices.ContainsFunc(keys, isVolatile) {
		return nil
	}
	return keys
}
