package sql

import "slices"

// mostGroupingSets bounds how often a row is repeated.
const mostGroupingSets = 4096

// groupParser parses GROUP BY into a query. Sets of keys are lists of places in its GroupBy.
type groupParser struct {
	*parser
	query *Query
	// hasSets is false while the clause is a plain list.
	hasSets bool
}

func (p *parser) groupBy(q *Query) {
	if p.peek(1).key != "," && p.accept("ALL") {
		q.GroupByAll = true
		return
	}
	g := &groupParser{parser: p, query: q}
	sets := [][]int{nil}
	for _, own := range list(p, g.entry) {
		sets = g.product(sets, own)
	}
	switch {
	case g.hasSets:
	case p.accept("WITH", "ROLLUP"):
		sets = rollup(slices.Collect(slices.Chunk(sets[0], 1)))
	case p.accept("WITH", "CUBE"):
		sets = g.cube(slices.Collect(slices.Chunk(sets[0], 1)))
	case p.at("GROUPING", "SETS"):
		sets = g.entry()
	default:
		return
	}
	q.GroupingSets = sets
}

func (g *groupParser) atSets() bool {
	return g.at("ROLLUP", "(") || g.at("CUBE", "(") || g.at("GROUPING", "SETS")
}

// entry returns the sets that an entry of GROUP BY stands for.
func (g *groupParser) entry() [][]int {
	defer g.nest()()
	g.hasSets = g.hasSets || g.atSets()
	switch {
	case !g.atSets():
		return [][]int{{g.key()}}
	case g.accept("ROLLUP"):
		return rollup(parenthesized(g.parser, g.set))
	case g.accept("CUBE"):
		return g.cube(parenthesized(g.parser, g.set))
	}
	g.accept("GROUPING", "SETS")
	return slices.Concat(parenthesized(g.parser, func() [][]int {
		if g.atSets() {
			return g.entry()
		}
		return [][]int{g.set()}
	})...)
}

func (g *groupParser) key() int {
	g.query.GroupBy = append(g.query.GroupBy, g.wholeExpr())
	return len(g.query.GroupBy) - 1
}

// set parses one key, or any number in parentheses.
func (g *groupParser) set() []int {
	switch {
	case g.accept("(", ")"):
		return nil
	case g.at("(") && g.enclosesEntry():
		return parenthesized(g.parser, g.key)
	default:
		return []int{g.key()}
	}
}

// enclosesEntry tells (a, b) from (a + b) * c.
func (g *groupParser) enclosesEntry() bool {
	ahead := 1
	for depth := 1; depth > 0 && g.peek(ahead).kind != endToken; ahead++ {
		switch g.peek(ahead).key {
		case "(":
			depth++
		case ")":
			depth--
		}
	}
	return g.peek(ahead).key == "," || g.peek(ahead).key == ")"
}

func rollup(parts [][]int) (sets [][]int) {
	for end := len(parts); end >= 0; end-- {
		sets = append(sets, slices.Concat(parts[:end]...))
	}
	return sets
}

func (g *groupParser) cube(parts [][]int) [][]int {
	sets := [][]int{nil}
	for _, part := range parts {
		sets = g.product(sets, [][]int{part, nil})
	}
	return sets
}

func (g *groupParser) product(left, right [][]int) (sets [][]int) {
	if len(left)*len(right) > mostGroupingSets {
		g.failf(g.pos(), "GROUP BY makes over %d grouping sets, which is the limit", mostGroupingSets)
		return left
	}
	for _, a := range left {
		if len(right) > 1 {
			a = slices.Clip(a)
		}
		for _, b := range right {
			sets = append(sets, append(a, b...))
		}
	}
	return sets
}
