package repair

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec/lineage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// Times are microseconds since 1970.
const (
	beginning int64 = math.MinInt64
	never     int64 = math.MaxInt64
	// undated is the time of a record that has none which a run would accept.
	undated = beginning
)

// Span is the event times from Start up to End.
type Span struct{ Start, End int64 }

func (s Span) holds(t int64) bool { return t != undated && t >= s.Start && t < s.End }

// extent is the earliest and the latest of some times.
type extent struct{ earliest, latest int64 }

var noExtent = extent{never, beginning}

func (e extent) isEmpty() bool { return e.earliest > e.latest }

func (e extent) with(t int64) extent { return extent{min(e.earliest, t), max(e.latest, t)} }

// datedBlock is a block with the event time and the dedupe key of each record.
type datedBlock struct {
	numberedBlock
	times []int64
	// isBad marks the records that no query could take: malformed, or with no time. A tombstone is not one.
	isBad []bool
	// keys are by row, and rows gives that of each record with a time.
	keys keytable.Keys
	rows []int32
}

// dater computes event times and dedupe keys as a run does.
type dater struct {
	wanted []schema.Field
	// indexes are those of wanted among the source's fields. The event time comes after them all.
	indexes    []int
	inputs     []*column.Vector
	time, keys *expr.Program
	now, limit int64
	block      datedBlock
}

// newDater takes a binder that has no scope yet.
func newDater(fields []schema.Field, dating lineage.Dating, dedupe []string, binder expr.Binder) (*dater, error) {
	d := &dater{inputs: make([]*column.Vector, len(fields)+1), now: time.Now().UnixMicro()}
	text := dating.Expression
	if text == "" {
		text = schema.QuoteName(dating.Column)
	}
	eventTime, err := d.bind(text, fields, binder)
	if err != nil {
		return nil, err
	}
	if eventTime.Type.Kind != schema.Timestamp {
		return nil, failure.Permanentf("the event time %s is %s", text, eventTime.Type)
	}
	d.time = expr.Compile(eventTime)

	// The event time takes the name of any column that has it.
	withTime := append(slices.Clone(fields), schema.Field{Name: dating.Column, Type: eventTime.Type})
	if hidden := schema.Index(fields, dating.Column); hidden >= 0 {
		withTime[hidden].Name = ""
	}
	var keys []*expr.Node
	for _, entry := range dedupe {
		if schema.Index(withTime, entry) >= 0 {
			entry = schema.QuoteName(entry)
		}
		key, err := d.bind(entry, withTime, binder)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if len(keys) > 0 {
		d.keys = expr.Compile(keys...)
	}
	slices.Sort(d.indexes)
	d.indexes = slices.DeleteFunc(slices.Compact(d.indexes), func(index int) bool { return index == len(fields) })
	for _, index := range d.indexes {
		d.wanted = append(d.wanted, fields[index])
	}
	return d, nil
}

// bind also notes the fields that the expression reads.
func (d *dater) bind(text string, fields []schema.Field, binder expr.Binder) (*expr.Node, error) {
	parsed, err := sql.ParseExpr(text)
	if err != nil {
		return nil, failure.Permanent(err)
	}
	binder.Scope = expr.FieldScope(fields)
	node, err := binder.Bind(parsed)
	if err != nil {
		return nil, failure.Permanent(err)
	}
	expr.Walk(node, func(n *expr.Node) bool {
		if index, isColumn := n.ColumnID(); isColumn {
			d.indexes = append(d.indexes, index)
		}
		return true
	})
	return node, nil
}

// date returns a block that is lent until the next call.
func (d *dater) date(block numberedBlock) *datedBlock {
	b := &d.block
	b.numberedBlock = block
	b.times, b.isBad, b.rows = b.times[:0], b.isBad[:0], b.rows[:0]
	for range block.Read {
		b.times = append(b.times, undated)
		b.isBad = append(b.isBad, false)
		b.rows = append(b.rows, 0)
	}
	for _, malformed := range block.Malformed {
		b.isBad[malformed.Record] = true
	}
	if len(block.Records) == 0 {
		return b
	}
	for i, index := range d.indexes {
		d.inputs[index] = block.Columns[i]
	}
	input := expr.Input{Columns: d.inputs, Rows: len(block.Records), Now: d.now}
	results, failed := d.time.Eval(input)
	times := results[0]
	for _, f := range failed {
		b.isBad[block.Records[f.Row]] = true
	}
	if d.keys != nil {
		d.inputs[len(d.inputs)-1] = times
		results, failed = d.keys.Eval(input)
		b.keys.Encode(results, input.Rows)
		for _, f := range failed {
			b.isBad[block.Records[f.Row]] = true
		}
	}
	for row, record := range block.Records {
		if times.IsNull(row) || times.Ints[row] > d.limit {
			b.isBad[record] = true
		}
		if !b.isBad[record] {
			b.times[record], b.rows[record] = times.Ints[row], int32(row)
		}
	}
	return b
}

// interruption returns the error, if any, that kept one of the job's functions from answering.
func (d *dater) interruption() error {
	if d.keys == nil {
		return d.time.Interruption()
	}
	return cmp.Or(d.time.Interruption(), d.keys.Interruption())
}

// plainDating is Dating with nothing disguised.
func (s *Source) plainDating() lineage.Dating {
	return lineage.DatingOf(s.Settings, s.Watermark, s.Zone, func(text string) string { return text })
}

// pass is one reading of the whole source.
type pass struct {
	*source.Range
	source *Source
	// dater is nil for a pass that only counts.
	dater *dater
}

// begin plans a pass. With a zero dating, its blocks have no times.
func (s *Source) begin(ctx context.Context, dating lineage.Dating, dedupe []string) (_ *pass, err error) {
	settings, zone := s.Settings, s.Zone
	settings.OrderedNames = false // The range then lists its files.
	if dating != (lineage.Dating{}) {
		settings.TimestampFormat, settings.DateFormat = dating.TimestampFormat, dating.DateFormat
	}
	if dating.Zone != "" && dating.Zone != zone.String() {
		if zone, err = datetime.LoadZone(dating.Zone); err != nil {
			return nil, failure.Permanent(err)
		}
	}
	input, err := s.open(ctx, settings, zone)
	if err != nil {
		return nil, err
	}
	p := &pass{source: s}
	var wanted []schema.Field
	if dating != (lineage.Dating{}) {
		binder := expr.Binder{Functions: functions.Catalog(), Own: s.Functions, Zone: zone}
		if p.dater, err = newDater(input.fields, dating, dedupe, binder); err != nil {
			input.Close()
			return nil, err
		}
		p.dater.limit = p.dater.now + s.Watermark.MaxFuture.Microseconds()
		wanted = p.dater.wanted
	}
	p.Range, err = s.plan(ctx, input, wanted)
	return p, err
}

// each shows visit every block in source order, and ends the pass.
func (p *pass) each(ctx context.Context, visit func(*datedBlock)) error {
	defer p.Release()
	err := p.source.drain(ctx, p.Range, func(block numberedBlock) {
		if p.dater == nil {
			visit(&datedBlock{numberedBlock: block})
		} else {
			visit(p.dater.date(block))
		}
	})
	if err != nil || p.dater == nil {
		return err
	}
	return p.dater.interruption()
}
