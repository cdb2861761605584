package sql

func (p *parser) namedWindow() NamedWindow {
	named := NamedWindow{Name: p.name()}
	p.expect("AS")
	named.Spec = p.windowSpec()
	return named
}

// windowSpec parses what follows OVER, or the AS of a named window.
func (p *parser) windowSpec() *WindowSpec {
	spec := &WindowSpec{Pos: p.pos()}
	if !p.accept("(") {
		spec.Name = p.name()
		return spec
	}
	defer p.nest()()
	if isName(p.peek(0)) && p.peek(1).key == ")" {
		spec.Name = p.name()
	}
	if p.accept("PARTITION", "BY") {
		spec.PartitionBy = list(p, p.expr)
	}
	if p.accept("ORDER", "BY") {
		spec.OrderBy = list(p, p.sortKey)
	}
	if p.at("ROWS") || p.at("RANGE") {
		spec.Frame = p.frame()
	}
	p.expect(")")
	return spec
}

func (p *parser) frame() *Frame {
	frame := &Frame{Pos: p.pos(), ByRows: p.take().key == "ROWS"}
	if !p.accept("BETWEEN") {
		frame.Start = p.frameBound()
		return frame
	}
	frame.Start = p.frameBound()
	p.expect("AND")
	frame.End = p.frameBound()
	return frame
}

func (p *parser) frameBound() (bound FrameBound) {
	if p.accept("CURRENT", "ROW") {
		return bound
	}
	if !p.accept("UNBOUNDED") {
		bound.Offset = p.value()
	}
	switch {
	case p.accept("PRECEDING"):
		bound.Direction = Preceding
	case p.accept("FOLLOWING"):
		bound.Direction = Following
	default:
		p.unexpected("PRECEDING or FOLLOWING")
	}
	return bound
}
