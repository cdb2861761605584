package spark

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// The columns that hold a record's text, its fields, and among those the text again if it is malformed.
const (
	text    = "_ingest_text"
	record  = "_ingest_record"
	corrupt = "_ingest_corrupt"
)

// mentions reports whether the job's SQL holds a name.
// Spark must find a column that the query names, even if nothing comes of it.
func (g *generator) mentions(name string) bool {
	var sql []string
	var timings []spec.Timing
	for _, s := range g.Job.Sources {
		timings = append(timings, s.Timing)
		if c := s.Changes; c != nil {
			sql = append(append(sql, c.SequenceBy, c.DeleteWhen), c.Key...)
		}
	}
	for _, view := range g.Job.Views {
		sql = append(sql, view.Query)
		timings = append(timings, view.Timing)
	}
	for _, o := range g.Job.Outputs {
		sql = append(sql, o.Query)
	}
	for _, t := range timings {
		sql = append(sql, t.Dedupe...)
		if t.Watermark != nil {
			sql = append(sql, t.Watermark.Column, t.Watermark.Expression)
		}
	}
	return mentions(strings.Join(sql, " "), name)
}

func mentions(sql, name string) bool {
	pattern := `(?i)(^|\W)` + regexp.QuoteMeta(strings.ReplaceAll(name, "`", "``")) + `($|\W)`
	return regexp.MustCompile(pattern).MatchString(sql)
}

// usedFields returns all of a field that a query scans more than once.
func (r *reading) usedFields() (used []schema.Field) {
	table := r.Tables[r.name]
	if r.query == nil {
		return table.Data
	}
	for _, scan := range r.query.Plan.Scans {
		for i := 0; i < len(scan.Fields) && scan.Source == r.name; i++ {
			field := scan.Fields[i]
			if at := schema.Index(used, field.Name); at < 0 {
				used = append(used, field)
			} else if whole := schema.Index(table.Data, field.Name); whole >= 0 {
				used[at] = table.Data[whole]
			}
		}
	}
	return used
}

// needed leaves out the declared fields that the query does without, so that their values make no record malformed.
func (r *reading) needed(declared, used []schema.Field) (fields []schema.Field) {
	for _, field := range declared {
		if at := schema.Index(used, field.Name); at >= 0 {
			if field.Type.Kind == schema.Struct && len(used[at].Type.Fields) > 0 {
				field.Type = schema.StructOf(r.needed(field.Type.Fields, used[at].Type.Fields)...)
			}
			fields = append(fields, field)
		} else if r.mentions(field.Name) {
			fields = append(fields, field)
		}
	}
	return fields
}

func (r *reading) fields() []schema.Field { return r.needed(r.Tables[r.name].Data, r.usedFields()) }

var microsPerEpochUnit = map[string]int{"epoch_seconds": 1_000_000, "epoch_millis": 1000, "epoch_micros": 1}

// converts reports whether a type holds a time that Spark's parser cannot read.
func (r *reading) converts(t schema.Type) bool {
	holdsTime := t.Contains(schema.Timestamp) || t.Contains(schema.TimestampNTZ)
	return holdsTime && microsPerEpochUnit[r.TimestampFormat] != 0
}

// asParsed returns the type in which Spark's parser reads a field.
func (r *reading) asParsed(field schema.Field) schema.Field {
	switch {
	case !r.converts(field.Type):
	case field.Type.Kind == schema.Struct:
		inner := slices.Clone(field.Type.Fields)
		for i := range inner {
			inner[i] = r.asParsed(inner[i])
		}
		field.Type = schema.StructOf(inner...)
	case field.Type.Kind.IsNested():
		r.refuse(r.section+".timestamp_format", "Spark cannot read %s inside the array or map %s; "+
			"declare the time BIGINT, and convert it in the query", r.TimestampFormat, quoted(field.Name))
	default:
		field.Type = schema.Of(schema.String)
	}
	return field
}

// recordSchema is what Spark's parser gets. CSV goes by position, so it keeps the other fields as text.
func (r *reading) recordSchema() string {
	var parsed []schema.Field
	fields := r.fields()
	for _, field := range r.Tables[r.name].Data {
		if at := schema.Index(fields, field.Name); at >= 0 {
			parsed = append(parsed, r.asParsed(fields[at]))
		} else if r.Format == "csv" {
			parsed = append(parsed, schema.Field{Name: field.Name, Type: schema.Of(schema.String)})
		}
	}
	return schema.DDL(append(parsed, schema.Field{Name: corrupt, Type: schema.Of(schema.String)}))
}

func (r *reading) parserOptions() (options dict) {
	options.set("columnNameOfCorruptRecord", literal(corrupt))
	if r.query == nil {
		options.set("mode", `"FAILFAST"`)
	}
	if microsPerEpochUnit[r.TimestampFormat] == 0 {
		options.set("timestampFormat", r.setting("timestamp_format"))
		options.set("timestampNTZFormat", r.setting("timestamp_format"))
	}
	options.set("dateFormat", r.setting("date_format"))
	if r.Format == "csv" {
		options.set("escape", literal(cmp.Or(r.Escape, `"`)))
		options.set("nullValue", r.setting("null_value"))
		if r.Delimiter == "tab" {
			options.set("sep", literal("\t"))
		} else {
			options.set("sep", r.setting("delimiter"))
		}
	}
	return options
}

// parse turns the text column into a record, and that into columns.
func (r *reading) parse() {
	if r.Format == "text" {
		field := r.Tables[r.name].Data[0]
		parsed := fmt.Sprintf("try_cast(%s AS %s)", text, r.asParsed(field).Type)
		const members = "struct(%s AS %s, if(%[1]s IS NULL, '', NULL) AS %[3]s)"
		r.add("record = F.expr(%s)", literal(fmt.Sprintf(members, parsed, quoted(field.Name), corrupt)))
	} else {
		r.add("schema = %s", literal(r.recordSchema()))
		r.add("record = F.from_%s(%s, schema, %s)", code(r.Format), literal(text), r.parserOptions().at(1))
	}
	r.add("rows = rows.withColumn(%s, record)", literal(record))
	r.unpack()
}

// unpack counts and drops the malformed records, and makes columns of the fields of the others.
func (r *reading) unpack() {
	faults := []string{record + " IS NULL", dotted(record, corrupt) + " IS NOT NULL"}
	var columns []string
	for _, field := range r.fields() {
		columns = append(columns, r.value(dotted(record, field.Name), field.Type, &faults)+" AS "+quoted(field.Name))
	}
	r.add("malformed = F.expr(%s)", literal(strings.Join(faults, " OR ")))
	observed := literal("input " + r.name)
	if r.Changes != nil {
		r.add(`refusal = F.raise_error("a malformed change cannot be applied")`)
		var isRecord code
		if r.Type == "kafka" {
			isRecord = codef(" & F.col(%s).isNotNull()", literal(text))
		}
		r.add("rows = rows.where(F.when(malformed%s, refusal).otherwise(True))", isRecord)
	}
	switch {
	case r.Type == "kafka":
		r.add("tombstone = F.col(%s).isNull()", literal(text))
		r.add(`counts = F.count_if(malformed & ~tombstone).alias("malformed"), ` +
			`F.count_if(tombstone).alias("tombstone")`)
		r.add("rows = rows.observe(%s, *counts)", observed)
	case r.query != nil:
		r.add(`rows = rows.observe(%s, F.count_if(malformed).alias("malformed"))`, observed)
	}
	r.add("rows = rows.where(~malformed)")
	for _, column := range r.metadataColumns() {
		columns = append(columns, column[strings.LastIndexByte(column, ' ')+1:])
	}
	r.selectColumns(columns)
}

// value returns the SQL for a parsed field in its declared type, and adds to faults when it has none.
func (r *reading) value(path string, t schema.Type, faults *[]string) string {
	if !r.converts(t) {
		return path
	}
	if t.Kind == schema.Struct {
		var members []string
		for _, field := range t.Fields {
			name := quoted(field.Name)
			members = append(members, r.value(path+"."+name, field.Type, faults)+" AS "+name)
		}
		return fmt.Sprintf("if(%s IS NULL, NULL, struct(%s))", path, strings.Join(members, ", "))
	}
	factor := microsPerEpochUnit[r.TimestampFormat]
	micros := fmt.Sprintf("try_cast(try_cast(%s AS DECIMAL(28,6)) * %d AS BIGINT)", path, factor)
	time := fmt.Sprintf("coalesce(CAST(timestamp_micros(%s) AS %s), try_cast(%s AS %[2]s))", micros, t, path)
	*faults = append(*faults, fmt.Sprintf("%s IS NOT NULL AND %s IS NULL", path, time))
	return time
}
