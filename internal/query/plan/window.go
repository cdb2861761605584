package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	mostWindowsPerRow = 10_000
	microsPerDay      = 24 * 60 * 60 * 1_000_000
	// longestWindow, at about 1,000 years, keeps window arithmetic far from overflow.
	longestWindow = 365_000 * microsPerDay
)

// timeWindow is the one window(…) or session_window(…) of a SELECT.
type timeWindow struct {
	// name is the function's, and also its column's.
	name   string
	column *expr.Node
	time   *expr.Node
	fixed  Window
	gap    *expr.Node
}

// unknownWindow is that of a SELECT whose window has a mistake.
var unknownWindow = &timeWindow{}

// String is the same for any two spellings of one window.
func (w *timeWindow) String() string {
	length := func(micros int64) string { return "'" + formatMicros(micros) + "'" }
	args := []string{w.time.String()}
	switch fixed := w.fixed; {
	case w.gap != nil:
		gap := w.gap.String()
		if micros, err := duration(w.gap); err == nil {
			gap = length(micros)
		}
		args = append(args, gap)
	case fixed.Offset != 0:
		args = append(args, length(fixed.Length), length(fixed.Slide), length(fixed.Offset))
	case fixed.Slide != fixed.Length:
		args = append(args, length(fixed.Length), length(fixed.Slide))
	default:
		args = append(args, length(fixed.Length))
	}
	return w.name + "(" + strings.Join(args, ", ") + ")"
}

// formatMicros uses the largest unit that divides the length.
func formatMicros(micros int64) string {
	amount, name := micros, "microsecond"
	for _, unit := range []struct {
		name   string
		factor int64
	}{{"millisecond", 1000}, {"second", 1000}, {"minute", 60}, {"hour", 60}, {"day", 24}} {
		if amount%unit.factor != 0 {
			break
		}
		amount, name = amount/unit.factor, unit.name
	}
	if amount != 1 {
		name += "s"
	}
	return fmt.Sprint(amount, " ", name)
}

// WindowType returns the struct that holds a window over times of type t.
func WindowType(t schema.Type) schema.Type {
	return schema.StructOf(schema.Field{Name: "start", Type: t}, schema.Field{Name: "end", Type: t})
}

func isWindowType(t schema.Type) bool {
	return t.Equal(WindowType(schema.Of(schema.Timestamp))) || t.Equal(WindowType(schema.Of(schema.TimestampNTZ)))
}

func isWindowCall(name string) bool { return name == "window" || name == "session_window" }

// findWindow binds a SELECT's window before anything else, so that any clause can name its column.
func (p *planner) findWindow(query *sql.Query, input *relation) *timeWindow {
	written := slices.Concat(query.GroupBy, resultClauses(query))
	call := findCall(written, func(call *sql.Call) bool { return isWindowCall(call.Name) })
	if call == nil && slices.ContainsFunc(query.GroupBy, p.catalog.mayMeanWindow) {
		return unknownWindow
	} else if call == nil {
		return nil
	}
	w, err := p.bindWindow(call, input)
	if !p.sound(err) {
		return unknownWindow
	}
	w.column = p.newColumn(w.String(), WindowType(w.time.Type), call.Pos)
	p.windows[idOf(w.column)] = w
	return w
}

// mayMeanWindow reports whether a key calls a function that does not exist, as a misspelt window does.
func (c *Catalog) mayMeanWindow(key sql.Expr) bool {
	call, ok := key.(*sql.Call)
	return ok && !functions.Catalog().Has(call.Name) && !c.isAggregate(call.Name) && c.Functions[call.Name] == nil
}

// findCall returns the first call that matches, or nil.
func findCall(written []sql.Expr, matches func(*sql.Call) bool) (found *sql.Call) {
	for _, e := range written {
		sql.Walk(e, func(part sql.Expr) bool {
			if call, ok := part.(*sql.Call); ok && found == nil && matches(call) {
				found = call
			}
			return found == nil
		})
	}
	return found
}

func (s scope) windowCall(call *sql.Call) (*expr.Node, error) {
	if s.window == nil && s.clause == "ON" {
		return nil, sql.Errorf(call.Pos, "%s cannot be used in ON; select it as a column of each side, "+
			"as in (SELECT *, window(ts, '1 hour') AS w FROM …), and compare those", call.Name)
	}
	if s.window == nil {
		return nil, sql.Errorf(call.Pos, "%s cannot be used in %s; group by it", call.Name, s.clause)
	}
	w, err := s.bindWindow(call, s.input)
	if err != nil {
		return nil, err
	}
	if s.window == unknownWindow {
		return nil, errFollows
	}
	isSame := w.name == s.window.name && w.fixed == s.window.fixed && expr.Equal(w.time, s.window.time) &&
		(w.gap == nil || expr.Equal(w.gap, s.window.gap))
	if !isSame {
		return nil, sql.Errorf(call.Pos, "a SELECT can have one time window, and this differs from its first; "+
			"make them the same, or give each an output")
	}
	return at(s.window.column, call.Pos), nil
}

func (p *planner) bindWindow(call *sql.Call, input *relation) (*timeWindow, error) {
	usage, most := "window(time, length[, slide[, start]])", 4
	if call.Name == "session_window" {
		usage, most = "session_window(time, gap)", 2
	}
	if len(call.Args) < 2 || len(call.Args) > most {
		return nil, sql.Errorf(call.Pos, "%s is called with %d arguments; write %s", call.Name, len(call.Args), usage)
	}
	in := p.newScope(input, "a window's arguments")
	time, timeErr := in.bindTime(call)
	w := &timeWindow{name: call.Name, time: time}
	lengths, err := in.bindAll(call.Args[1:])
	switch {
	case err != nil:
	case len(lengths) != len(call.Args)-1:
		err = sql.Errorf(call.Pos, "* cannot stand for a length of time; write %s", usage)
	case call.Name == "session_window":
		w.gap, err = lengths[0], checkGap(lengths[0])
	default:
		w.fixed, err = fixedWindow(lengths)
	}
	return w, errors.Join(timeErr, err)
}

// bindTime binds the first argument of a window.
func (s scope) bindTime(call *sql.Call) (*expr.Node, error) {
	given, err := s.bind(call.Args[0])
	if err != nil || given.Type.Kind == schema.TimestampNTZ {
		return given, err
	}
	if isWindowType(given.Type) {
		return s.operators.Apply(given.Pos, "window_time", given)
	}
	time, err := s.operators.Coerce(given, schema.Of(schema.Timestamp))
	if err != nil {
		return nil, sql.Errorf(call.Args[0].Position(), "%s takes a TIMESTAMP, but %s is %s; "+
			"convert it, as with timestamp_millis", call.Name, given, given.Type)
	}
	return time, nil
}

func checkGap(gap *expr.Node) error {
	if _, constant := gap.Constant(); constant {
		micros, err := duration(gap)
		if err == nil && micros <= 0 {
			return sql.Errorf(gap.Pos, "a session's gap must be more than zero")
		}
		return err
	}
	if kind := gap.Type.Kind; kind != schema.String && kind != schema.DayTimeInterval {
		return sql.Errorf(gap.Pos, "a session's gap is an interval or text such as '30 seconds', but this is %s",
			gap.Type)
	}
	return nil
}

func fixedWindow(args []*expr.Node) (Window, error) {
	var micros [3]int64
	for i, arg := range args {
		var err error
		if micros[i], err = duration(arg); err != nil {
			return Window{}, err
		}
		if i < 2 && micros[i] <= 0 {
			return Window{}, sql.Errorf(arg.Pos, "a window's length and slide must be more than zero")
		}
	}
	w := Window{Length: micros[0], Slide: micros[1], Offset: micros[2]}
	last := args[len(args)-1].Pos
	if len(args) == 1 {
		w.Slide = w.Length
	}
	switch {
	case w.Slide > w.Length:
		return w, sql.Errorf(args[1].Pos, "the slide is longer than the window, which would leave rows in no window; "+
			"write window(time, length, slide)")
	case max(w.Offset, -w.Offset) >= w.Slide:
		return w, sql.Errorf(last, "a window's start offset must be shorter than its slide")
	case (w.Length+w.Slide-1)/w.Slide > mostWindowsPerRow:
		return w, sql.Errorf(args[1].Pos, "each row would fall in %d windows, past the limit of 10,000; "+
			"lengthen the slide", (w.Length+w.Slide-1)/w.Slide)
	}
	w.Offset = datetime.FloorMod(w.Offset, w.Slide)
	return w, nil
}

// duration reads a constant length of time, in microseconds. A day is 24 hours.
func duration(n *expr.Node) (int64, error) {
	value, constant := n.Constant()
	kind := n.Type.Kind
	if !constant || value.IsNull(0) || kind != schema.String && kind != schema.DayTimeInterval && !kind.IsIntegral() {
		return 0, sql.Errorf(n.Pos, "a length of time must be a constant such as '5 minutes'")
	}
	var interval sql.Interval
	if kind != schema.String {
		interval.Micros = value.Ints[0]
	} else if parsed, err := sql.ParseInterval(string(value.BytesAt(0))); err == nil {
		interval = parsed
	} else {
		return 0, sql.Errorf(n.Pos, "%v", err)
	}
	if interval.Months != 0 {
		return 0, sql.Errorf(n.Pos, "months and years have no fixed length; group by date_trunc('month', time) instead")
	}
	if length := float64(interval.Days)*microsPerDay + float64(interval.Micros); max(length, -length) > longestWindow {
		return 0, sql.Errorf(n.Pos, "a length of time is limited to 1,000 years")
	}
	return interval.Days*microsPerDay + interval.Micros, nil
}

// expandWindow gives r a row for each window, where no Aggregate takes the window over.
func (p *planner) expandWindow(r *relation, w *timeWindow) error {
	if w.gap != nil {
		return sql.Errorf(w.column.Pos, "session_window must be a whole entry of GROUP BY, "+
			"and cannot be used in other keys or inside aggregates")
	}
	r.add(&Windows{Time: w.time, Window: w.fixed, ID: idOf(w.column)})
	return nil
}
