package expr

import "lakehouse.example/ingest/internal/value/column"

// NeededBy returns the columns, and the fields of columns, that cannot be null where condition is true.
func NeededBy(condition *Node) (needed []*Node) {
	if condition.Op == "isnotnull" {
		condition = condition.Args[0]
	}
	Walk(condition, func(n *Node) bool {
		if n.isPath() {
			needed = append(needed, n)
			return false
		}
		f := n.Function
		return n.Op == opField || f != nil && !f.SeesNulls && f.Control == nil
	})
	return needed
}

func (n *Node) isPath() bool {
	return n.Op == opColumn || n.Op == opField && n.Args[0].isPath()
}

// RejectsNulls reports whether condition is false or null when all of its columns are null.
func RejectsNulls(condition *Node) bool {
	nulls := Rewrite(condition, func(n *Node) *Node {
		if n.Op != opColumn {
			return nil
		}
		return NullOf(n.Type, n.Pos)
	})
	results, failures := Compile(nulls).Eval(Input{Columns: []*column.Vector{}, Rows: 1})
	return len(failures) == 0 && !results[0].IsTrue(0)
}
