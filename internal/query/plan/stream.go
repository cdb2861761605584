package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// addTiming plans the watermark and dedupe of the source or view that clock names.
func (p *planner) addTiming(r *relation, timing spec.Timing, clock Clock) {
	if timing.Watermark != nil {
		clock.Key, clock.Settings, clock.dedupeKey = timing.WatermarkKey, timing.Watermark, timing.DedupeKey
		added := p.addWatermark(r, clock)
		p.timeUnknown = p.timeUnknown || !added
	}
	if len(timing.Dedupe) == 0 {
		return
	}
	step := &Dedupe{key: timing.DedupeKey}
	for _, entry := range timing.Dedupe {
		key, err := p.columnOrExpression(r, entry, "dedupe")
		if err != nil {
			// An entry of a list has no place of its own to show, so the text is kept without its position.
			p.passes(step.key, withoutPosition("dedupe: ", err))
			continue
		}
		step.Keys = append(step.Keys, key)
	}
	// Reordering the keys in the job file must not change the state.
	slices.SortFunc(step.Keys, func(a, b *expr.Node) int { return cmp.Compare(a.String(), b.String()) })
	r.add(step)
}

func withoutPosition(prefix string, err error) error {
	if errors.Is(err, errFollows) {
		return errFollows
	}
	return errors.New(prefix + err.Error())
}

// columnOrExpression reads a setting that is compared from record to record.
func (p *planner) columnOrExpression(r *relation, entry, setting string) (*expr.Node, error) {
	key, err := r.named(entry)
	if err != nil {
		written, syntaxErr := sql.ParseExpr(entry)
		if syntaxErr != nil {
			return nil, fmt.Errorf("%w, and it is no expression: %w", err, syntaxErr)
		}
		if key, err = p.newScope(r, setting).bind(written); err != nil {
			return nil, err
		}
	}
	_, isConstant := key.Constant()
	switch {
	case !key.Type.IsComparable():
		return nil, fmt.Errorf("%s holds a map or a variant, which cannot be compared", entry)
	case isConstant:
		return nil, fmt.Errorf("%s is the same for every record; name a column, in backticks if need be", entry)
	}
	return key, nil
}

func (p *planner) addWatermark(r *relation, clock Clock) (added bool) {
	settings, key := clock.Settings, clock.Key+".column"
	if settings.Expression != "" {
		key = clock.Key + ".expression"
		p.passes(key, p.addEventTime(r, settings))
	}
	time, err := r.named(settings.Column)
	if err != nil {
		return p.passes(key, fmt.Errorf("watermark.column: %w (for a nested or computed time, "+
			"add watermark.expression)", err))
	}
	if time.Type.Kind != schema.Timestamp {
		example := "CAST(" + schema.QuoteName(settings.Column) + " AS TIMESTAMP)"
		if time.Type.Kind.IsIntegral() {
			example = "timestamp_millis(" + schema.QuoteName(settings.Column) + ")"
		}
		return p.passes(key, fmt.Errorf("the event time %s is %s, and must be TIMESTAMP; declare it so in the schema, "+
			"or compute it with watermark.expression, as in %s", settings.Column, time.Type, example))
	}
	if !r.streaming && !r.unplanned {
		return p.passes(key, fmt.Errorf("the view %s reads no source, so it has no watermark; remove it", clock.Name))
	}
	// All uses of one source or view move one clock.
	known := slices.IndexFunc(p.Clocks, func(c *Clock) bool { return c.Name == clock.Name })
	if known < 0 {
		clock.Sources = r.node.Sources()
		known, p.Clocks = len(p.Clocks), append(p.Clocks, &clock)
	}
	p.eventTimes[idOf(time)] = true
	r.add(&Watermark{Time: time, Clock: p.Clocks[known]})
	return true
}

// addEventTime computes the watermark's column, in place of any of that name.
func (p *planner) addEventTime(r *relation, settings *spec.Watermark) error {
	var value *expr.Node
	written, err := sql.ParseExpr(settings.Expression)
	if err == nil {
		value, err = p.newScope(r, "watermark.expression").bind(written)
	}
	computed := attribute{name: settings.Column}
	if err == nil {
		computed.node = p.project(r, value)[0]
	}
	if found := r.find("", settings.Column); len(found) > 0 {
		r.attributes[found[0]] = computed
	} else {
		r.name(computed)
	}
	return err
}
