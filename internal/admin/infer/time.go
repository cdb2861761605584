package infer

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

const kafkaTime = "_kafka_timestamp"

// eventTime is a column, or a field of a struct, that may say when a record happened.
type eventTime struct {
	// names and places lead to it among the wanted columns.
	names  []string
	places []int
	kind   schema.Kind
	// clock is set for a date that is read together with this column's time of day.
	clock *eventTime
	// isLine is set for a line of text, and isFolder for the column of a partition folder.
	isLine, isFolder bool
	// byUnit holds the plausible values in microseconds, by how they were written and then by partition.
	byUnit map[*unit]map[string][]int64
	counts map[*unit]int
	// unit is the commonest, and misfits counts the values that were no times.
	unit    *unit
	misfits int
}

// unit is a way to write a time. Its conversion is the SQL that makes a TIMESTAMP of it.
type unit struct {
	conversion string
	perSecond  float64
}

var (
	asIs   = &unit{conversion: "%s"}
	byCast = &unit{conversion: "CAST(%s AS TIMESTAMP)"}
	epochs = []*unit{
		{"timestamp_seconds(%s)", 1}, {"timestamp_millis(%s)", 1e3},
		{"timestamp_micros(%s)", 1e6}, {"timestamp_micros(%s DIV 1000)", 1e9},
	}
)

// candidatesAmong returns the places that could hold a time, and the columns to read for them.
func (d *draft) candidatesAmong(data, metadata []schema.Field) (all []*eventTime, wanted []schema.Field) {
	wanted = slices.Clone(data)
	if place := schema.Index(metadata, kafkaTime); place >= 0 {
		wanted = append(wanted, metadata[place])
	}
	var visit func(fields []schema.Field, names []string, places []int)
	visit = func(fields []schema.Field, names []string, places []int) {
		for place, field := range fields {
			names := append(slices.Clip(names), field.Name)
			places := append(slices.Clip(places), place)
			switch kind := field.Type.Kind; kind {
			case schema.Struct:
				visit(field.Type.Fields, names, places)
			case schema.Timestamp, schema.TimestampNTZ, schema.Date,
				schema.Int, schema.Long, schema.Double, schema.Decimal, schema.String:
				all = append(all, newEventTime(names, places, kind))
			default:
			}
		}
	}
	visit(wanted, nil, nil)
	folders := decode.WithFolders(nil, d.folders)
	for _, e := range all {
		e.isFolder = schema.Index(folders, e.String()) >= 0
		e.isLine = d.Source.Format == decode.Text && !e.isFolder
	}
	return append(datesWithClocks(all), all...), wanted
}

func newEventTime(names []string, places []int, kind schema.Kind) *eventTime {
	return &eventTime{
		names: names, places: places, kind: kind, byUnit: map[*unit]map[string][]int64{}, counts: map[*unit]int{},
	}
}

// datesWithClocks pairs each date with the text whose name differs from its own only in having time for date.
func datesWithClocks(candidates []*eventTime) (pairs []*eventTime) {
	for _, date := range candidates {
		name := strings.ReplaceAll(strings.ToLower(date.String()), "date", "time")
		at := slices.IndexFunc(candidates, func(e *eventTime) bool { return strings.ToLower(e.String()) == name })
		if date.kind == schema.Date && at >= 0 && candidates[at].kind == schema.String {
			pair := newEventTime(date.names, date.places, schema.Timestamp)
			pair.clock = candidates[at]
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

func (e *eventTime) vectorIn(block *source.Block) *column.Vector {
	v := block.Columns[e.places[0]]
	for _, place := range e.places[1:] {
		v = v.Children[place]
	}
	return v
}

func (e *eventTime) String() string { return strings.Join(e.names, ".") }

func (e *eventTime) observe(block *source.Block) {
	const hopeless = 1000
	v := e.vectorIn(block)
	// The job would reject anything later.
	latest := time.Now().Add(24 * time.Hour).UnixMicro()
	for row := 0; row < v.Len && (e.unit != nil || e.misfits < hopeless); row++ {
		if v.IsNull(row) {
			continue
		}
		micros, written := e.timeAt(block, v, row)
		if written == nil || micros > latest {
			e.misfits++
			continue
		}
		if e.byUnit[written] == nil {
			e.byUnit[written] = map[string][]int64{}
		}
		e.byUnit[written][block.Partition] = append(e.byUnit[written][block.Partition], micros)
		e.counts[written]++
		if e.counts[written] > e.counts[e.unit] {
			e.unit = written
		}
	}
}

// timeAt gives no unit for a value that is no time.
func (e *eventTime) timeAt(block *source.Block, v *column.Vector, row int) (micros int64, written *unit) {
	if e.clock != nil {
		text := append(datetime.AppendDate(nil, v.Ints[row]), ' ')
		clock := e.clock.vectorIn(block).BytesAt(row)
		micros, ok := datetime.ParseTimestamp(append(text, clock...), time.UTC)
		if !ok || !bytes.Contains(clock, []byte(":")) {
			return 0, nil
		}
		return micros, byCast
	}
	switch v.Type.Kind {
	case schema.Timestamp:
		return v.Ints[row], asIs
	case schema.TimestampNTZ:
		return v.Ints[row], byCast
	case schema.Date:
		return v.Ints[row] * (24 * time.Hour).Microseconds(), byCast
	case schema.Double:
		return epoch(v.Floats[row])
	case schema.Decimal:
		return epoch(v.Decimals[row].ToFloat64(int32(v.Type.Scale)))
	case schema.String:
		text := v.BytesAt(row)
		if e.isLine {
			return timeInLine(text)
		}
		if count, err := strconv.ParseFloat(string(text), 64); err == nil {
			return epoch(count)
		}
		micros, ok := datetime.ParseTimestamp(text, time.UTC)
		if ok && dated.Match(text) {
			return micros, byCast
		}
		return 0, nil
	default:
		return epoch(float64(v.Ints[row]))
	}
}

// epoch finds the unit in which a count falls between 1973 and 2286.
func epoch(count float64) (micros int64, written *unit) {
	for _, u := range epochs {
		seconds := count / u.perSecond
		if seconds >= 1e8 && seconds < 1e10 {
			return int64(seconds * 1e6), u
		}
	}
	return 0, nil
}

func (e *eventTime) quoted() string {
	parts := make([]string, len(e.names))
	for i, name := range e.names {
		parts[i] = schema.QuoteName(name)
	}
	return strings.Join(parts, ".")
}

// expression is the SQL for the time, or empty if the column is one as it stands.
func (e *eventTime) expression() string {
	value := e.quoted()
	switch {
	case e.clock != nil:
		value = fmt.Sprintf("concat(CAST(%s AS STRING), ' ', %s)", value, e.clock.quoted())
	case e.unit == asIs && len(e.names) == 1 && value != kafkaTime:
		return ""
	case e.unit.perSecond == 0, e.kind.IsIntegral(), e.kind == schema.Double && e.unit.perSecond == 1:
	case e.unit.perSecond == 1:
		value = "CAST(" + value + " AS DOUBLE)"
	default:
		value = "CAST(" + value + " AS BIGINT)"
	}
	return fmt.Sprintf(e.unit.conversion, value)
}

var (
	eventName = regexp.MustCompile(`^\W*(event )?(t|ts|time|timestamp|datetime|date time)$|` +
		`\b(event|occurred|created)\b`)
	timeName = regexp.MustCompile(`\b(t|ts|at|on|when|epoch|millis|ms|created|updated|start|started)\b|` +
		`time|date|stamp`)
	otherName = regexp.MustCompile(`\b(update|modif|birth|dob|expir|due|end|finish|` +
		`ingest|receiv|process|load|last|sign|regist)`)
)

// merit is zero for a place that only the user may choose.
func (e *eventTime) merit(rows int) (merit int) {
	name := spaced(e.names[len(e.names)-1])
	switch {
	case e.unit == nil || 10*e.counts[e.unit] < 9*rows, e.unit.perSecond > 0 && !timeName.MatchString(name):
		return 0
	case e.names[0] == kafkaTime || e.isFolder:
		return 1
	case otherName.MatchString(name):
		merit = 10
	case eventName.MatchString(name):
		merit = 30
	default:
		merit = 20
	}
	if e.kind == schema.Date {
		merit -= 5
	}
	return merit - min(len(e.names), 4)
}

// chooseTime returns the candidate that the user named, or else the likeliest, or nil.
func chooseTime(candidates []*eventTime, named string, rows int) (*eventTime, error) {
	var names []string
	for _, candidate := range candidates {
		// A table or topic that is still empty has only its types to go by.
		if rows == 0 && candidate.kind == schema.Timestamp {
			candidate.unit = asIs
		}
		if candidate.unit != nil {
			names = append(names, candidate.String())
		}
	}
	if named != "" {
		return findNamed(candidates, named, names)
	}
	if len(names) == 0 {
		return nil, nil
	}
	best := slices.MaxFunc(candidates, func(a, b *eventTime) int { return cmp.Compare(a.merit(rows), b.merit(rows)) })
	if best.merit(rows) == 0 {
		return nil, nil
	}
	return best, nil
}

// findNamed takes the names of the candidates that hold times, for its hint.
func findNamed(candidates []*eventTime, named string, names []string) (*eventTime, error) {
	exists := false
	for _, e := range candidates {
		isNamed := strings.EqualFold(e.String(), named) || e.clock != nil && strings.EqualFold(e.clock.String(), named)
		if isNamed && e.unit != nil {
			return e, nil
		}
		exists = exists || isNamed
	}
	if exists {
		return nil, failure.Permanentf("--time %s holds no times up to tomorrow; "+
			"if it has a spelling of its own, add --timestamp-format PATTERN", named)
	}
	return nil, failure.Permanentf("--time %s is not a column that holds times%s", named, suggest.Hint(named, names))
}
