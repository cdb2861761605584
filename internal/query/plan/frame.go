package plan

import (
	"cmp"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

// bindFrame gives a call the frame that spec writes, or else SQL's default.
func (s scope) bindFrame(call *OverCall, spec *sql.WindowSpec, order []SortKey) error {
	if call.Aggregate == nil && len(order) == 0 {
		return sql.Errorf(spec.Pos, "%s needs an order; add ORDER BY to its OVER", call.Name)
	}
	if !call.HasFrame() {
		return nil
	}
	written := spec.Frame
	if written == nil {
		written = &sql.Frame{Start: sql.FrameBound{Direction: sql.Preceding}}
		if len(order) == 0 {
			written.End.Direction = sql.Following
		}
	}
	start, end := written.Start, written.End
	startsAtEnd := start.Offset == nil && start.Direction == sql.Following
	endsAtStart := end.Offset == nil && end.Direction == sql.Preceding
	if startsAtEnd || endsAtStart || start.Direction > end.Direction {
		return sql.Errorf(written.Pos, "the frame ends before it starts; write the earlier bound first")
	}
	frame := &call.Frame
	frame.ByRows = written.ByRows
	var startErr, endErr error
	frame.Start, startErr = s.bindBound(written, start, order)
	frame.End, endErr = s.bindBound(written, end, order)
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	return s.unifyLimits(frame, order)
}

var directionWords = map[sql.Direction]string{sql.Preceding: " PRECEDING", sql.Following: " FOLLOWING"}

func (s scope) bindBound(frame *sql.Frame, written sql.FrameBound, order []SortKey) (Bound, error) {
	switch {
	case written.Direction == sql.CurrentRow:
		return Bound{text: "CURRENT ROW"}, nil
	case written.Offset == nil:
		return Bound{IsUnbounded: true, text: "UNBOUNDED" + directionWords[written.Direction]}, nil
	}
	offset, err := s.bind(written.Offset)
	if err != nil {
		return Bound{}, err
	}
	bound := Bound{text: offset.String() + directionWords[written.Direction]}
	if frame.ByRows {
		rows, err := wholeNumber(offset, 0)
		bound.Rows = rows * int(written.Direction)
		return bound, err
	}
	if _, isConstant := offset.Constant(); !isConstant || offset.IsNull() || len(order) != 1 {
		return bound, sql.Errorf(frame.Pos, "RANGE with an offset takes a constant, and an ORDER BY of one key; "+
			"or use ROWS")
	}
	key, op := order[0], "-"
	if (written.Direction == sql.Following) != key.Descending {
		op = "+"
	}
	bound.Limit, err = s.operators.Apply(offset.Pos, op, key.Expr, offset)
	return bound, err
}

// unifyLimits gives the key and its limits one type, so that they can be compared.
func (s scope) unifyLimits(frame *Frame, order []SortKey) error {
	limits := present(&frame.Start.Limit, &frame.End.Limit)
	if len(limits) == 0 {
		return nil
	}
	nodes := []*expr.Node{order[0].Expr}
	for _, limit := range limits {
		nodes = append(nodes, *limit)
	}
	unified, err := s.operators.Unify(nodes...)
	if err != nil {
		return err
	}
	frame.Key = unified[0]
	for i, limit := range limits {
		*limit = unified[1+i]
	}
	return nil
}
