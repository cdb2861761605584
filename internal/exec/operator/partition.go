package operator

// partition groups row numbers into parts, keeping their order within each.
type partition struct{ starts, rows []int32 }

// sort puts rows[i] into the part numbered parts[i], of n parts.
func (p *partition) sort(rows, parts []int32, n int) {
	// Counts sit two places up, so that the second pass leaves each part's start in its own.
	p.starts = resized(p.starts, n+2)
	p.rows = resized(p.rows, len(rows))
	starts := p.starts
	clear(starts)
	for _, part := range parts {
		starts[part+2]++
	}
	for i := 2; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	for i, part := range parts {
		p.rows[starts[part+1]] = rows[i]
		starts[part+1]++
	}
}

func (p *partition) part(i int) []int32 { return p.rows[p.starts[i]:p.starts[i+1]] }
