package randomjob

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// groupID is the SQL for a group's id, given that for its start.
func groupID(start string) string {
	return "concat('g(', min(id), ',', unix_seconds(" + start + "), ',', count(*), ')') AS id"
}

// summary is the model of a group's row, but for its time.
func summary(group []row, start number) row {
	r := slices.MinFunc(group, func(a, b row) int { return strings.Compare(a.id, b.id) })
	r.id = fmt.Sprintf("g(%s,%d,%d)", r.id, start/second, len(group))
	r.v = sum(group)
	r.record = ""
	return r
}

func (d *drawing) windows() windows {
	length := pick[int64](d, 2, 5, 6, 10, 20)
	return windows{length, pick(d, length, length, length, length/2)}
}

func (d *drawing) aggregate(in relation, w windows) relation {
	out := relation{time: eventTime, window: &w, traits: in.heldIn(w)}
	out.groupings++
	time, key, keys := "ts", "bigint(1)", ""
	byKey := !d.oneIn(4)
	isOverWindows := in.window != nil && d.oneIn(2)
	if byKey {
		key, keys = "k", ", k"
	}
	if isOverWindows {
		time = "w"
	}
	stamp := pick(d, "window_time(window)", "window_time(window)", "window.end", "window.start")
	out.departs = out.departs || stamp != "window_time(window)"
	out.rows = func(e *evaluation) (rows []row) {
		input := in.rows(e)
		for i := 0; isOverWindows && i < len(input); i++ {
			input[i].ts = input[i].end - 1
		}
		for _, group := range groups(e.spread(input, w, in.isHeld), true, byKey) {
			r := summary(group, group[0].start)
			stamps := map[string]number{"window_time(window)": r.end - 1, "window.end": r.end, "window.start": r.start}
			r.ts = stamps[stamp]
			if !byKey {
				r.k = 1
			}
			rows = append(rows, r)
		}
		return rows
	}
	id := groupID("window.start")
	rest := fmt.Sprintf("%s AS k, sum(v) AS v, window AS w FROM %s GROUP BY %s%s", key, in.from, w.call(time), keys)
	// Spark takes window_time only in a later SELECT.
	if d.ForSpark || d.oneIn(2) {
		stamp := strings.NewReplacer("(window)", "(w)", "window.", "w.").Replace(stamp)
		return d.define(out, "SELECT id, "+stamp+" AS ts, k, v, w FROM (SELECT "+id+", "+rest+")")
	}
	return d.define(out, "SELECT "+id+", "+stamp+" AS ts, "+rest)
}

var wholeMinutes = windows{minute / second, minute / second}

// minutes groups by a unit of the calendar.
func (d *drawing) minutes(in relation) relation {
	out := relation{time: eventTime, traits: in.heldIn(wholeMinutes)}
	out.departs, out.groupings = true, out.groupings+1
	out.rows = func(e *evaluation) (rows []row) {
		for _, group := range groups(e.spread(in.rows(e), wholeMinutes, in.isHeld), true, true) {
			r := summary(group, group[0].start)
			r.ts = r.start
			rows = append(rows, r)
		}
		return rows
	}
	const unit = "date_trunc('minute', ts)"
	return d.define(out, fmt.Sprintf("SELECT %s, %s AS ts, k, sum(v) AS v FROM %s GROUP BY %[2]s, k",
		groupID(unit), unit, in.from))
}

func (d *drawing) sessions(in relation) relation {
	gap := pick[int64](d, 2, 5, 10)
	out := relation{time: eventTime, traits: in.held(gap)}
	// A record behind the watermark may still start a session, though the one that it belongs to has been written.
	out.departs, out.isObscure = true, out.isObscure || len(in.direct) > 0
	out.rows = func(e *evaluation) (rows []row) {
		for _, rest := range groups(in.rows(e), false, true) {
			slices.SortFunc(rest, func(a, b row) int { return cmp.Compare(a.ts, b.ts) })
			for len(rest) > 0 {
				count := 1
				for count < len(rest) && rest[count].ts <= rest[count-1].ts+number(gap*second) {
					count++
				}
				r := summary(rest[:count], rest[0].ts)
				r.ts = rest[count-1].ts + number(gap*second)
				rows, rest = append(rows, r), rest[count:]
			}
		}
		return rows
	}
	return d.define(out, fmt.Sprintf("SELECT %s, session_window.end AS ts, k, sum(v) AS v FROM %s "+
		"GROUP BY session_window(ts, '%d seconds'), k", groupID("session_window.start"), in.from, gap))
}
