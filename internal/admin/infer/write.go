package infer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/internal/value/schema"
)

// page is a job file being written. Values from the data stay values in it, whatever they hold.
type page struct{ strings.Builder }

func (p *page) linef(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

var (
	plainValue = regexp.MustCompile(`^[\pL/_][\pL\pN/_.*()-]*(?:[ :][\pL\pN/_.*()-]+)*$`)
	variables  = strings.NewReplacer("${", "$${")
)

func scalar(value string) string {
	if plainValue.MatchString(value) && !strings.EqualFold(value, "null") {
		return value
	}
	return strconv.Quote(variables.Replace(value))
}

// key writes a line, unless the value is empty. The name carries its indentation.
func (p *page) key(name, value, comment string) {
	switch {
	case value == "":
	case comment == "":
		p.linef("%s: %s", name, scalar(value))
	default:
		p.linef("%s: %s  # %s", name, scalar(value), comment)
	}
}

// block writes SQL over several lines.
func (p *page) block(name string, lines ...string) {
	text := strings.Join(lines, " ")
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		p.key(name, text, "")
		return
	}
	p.linef("%s: |", name)
	indent := name[:len(name)-len(strings.TrimLeft(name, " "))]
	for _, line := range lines {
		p.linef("%s  %s", indent, variables.Replace(line))
	}
}

var listItem = regexp.MustCompile("(?:`[^`]*`|[^`,]|,[^ `])+,?")

// wrap breaks a list after its commas, but not inside a name.
func wrap(list string) (lines []string) {
	const width = 100
	for _, item := range listItem.FindAllString(list, -1) {
		last := len(lines) - 1
		if last >= 0 && len(lines[last])+len(item) <= width {
			lines[last] += item
		} else {
			lines = append(lines, strings.TrimPrefix(item, " "))
		}
	}
	return lines
}

func (d *draft) write() string {
	var p page
	table := "out/" + d.name
	if d.besideInput {
		table = "_" + table // The source skips it.
	}
	p.linef("# Drafted from %s. Save it as job.yaml and try it:", words.Count(int64(d.records), "record"))
	flags := "--available-now --finalize"
	if d.Source.Changes != nil {
		flags = "--available-now"
	}
	p.linef("#   ingest run job.yaml %s\n#   ingest table cat %s", flags, table)
	if d.malformed > 0 {
		p.linef("# Of those, %s could not be read; `ingest check job.yaml` says why.", words.Number(int64(d.malformed)))
	}
	p.key("name", d.name, "")
	d.writeSource(&p)
	switch {
	case d.Source.Changes != nil:
		p.block("query", wrap("SELECT "+storableColumns(d.columns)+" FROM source")...)
		p.linef("output_mode: update  # The sink holds the table's current rows.")
	case d.time != nil:
		d.writeCount(&p)
	default:
		p.linef("# No column looks like an event time, so the rows are copied. " +
			"To count by window, draft again with --time COLUMN.")
		p.block("query", wrap("SELECT "+storableColumns(d.columns)+" FROM source")...)
	}
	p.linef("sink:\n  type: delta")
	p.key("  path", table, "Beside this file. s3://bucket/folder works too.")
	if d.Source.Changes != nil {
		p.linef("  key: %s", list(d.mirrorKey()))
	}
	p.linef("trigger: 10 seconds")
	d.writeTest(&p)
	return p.String()
}

func (d *draft) writeSource(p *page) {
	s := d.Source
	p.linef("source:\n  type: %s", s.Type)
	p.key("  path", s.Path, d.pathNote)
	p.key("  brokers", strings.Join(s.Brokers, ","), "")
	p.key("  topics", strings.Join(s.Topics, ","), "")
	if s.TLS != nil && s.TLS.CAFile+s.TLS.CertFile == "" {
		p.linef("  tls: true")
	} else if s.TLS != nil {
		p.linef("  tls:")
		p.key("    ca_file", s.TLS.CAFile, "")
		p.key("    cert_file", s.TLS.CertFile, "")
		p.key("    key_file", s.TLS.KeyFile, "")
	}
	if s.SASL != nil {
		p.linef("  sasl:\n    mechanism: %s", s.SASL.Mechanism)
		if s.SASL.Username != "" {
			p.linef("    username: ${%s}\n    password: ${%s}", KafkaUsername, KafkaPassword)
		}
	}
	p.key("  format", s.Format, "")
	if registry := s.SchemaRegistry; registry != nil {
		p.linef("  schema_registry:")
		p.key("    url", string(registry.URL), "")
		if registry.Username != "" {
			p.linef("    username: ${%s}\n    password: ${%s}", RegistryUsername, RegistryPassword)
		}
	}
	for _, key := range [][2]string{
		{"schema_file", s.SchemaFile}, {"message", s.Message}, {"encoding", s.Encoding}, {"delimiter", s.Delimiter},
		{"escape", s.Escape}, {"comment", s.Comment}, {"null_value", s.NullValue},
		{"decimal_separator", s.DecimalSeparator}, {"timestamp_format", s.TimestampFormat},
		{"date_format", s.DateFormat},
	} {
		p.key("  "+key[0], key[1], "")
	}
	if s.Quote != nil {
		p.linef("  quote: %q", *s.Quote)
	}
	if s.Header != nil {
		p.linef("  header: %t", *s.Header)
	}
	for _, note := range d.schemaNotes {
		p.linef("  # %s", note)
	}
	if s.Schema != "" {
		p.block("  schema", wrap(s.Schema)...)
	}
	if s.Changes != nil {
		d.writeChanges(p)
	}
}

func (d *draft) writeCount(p *page) {
	seen := measure(d.time.byUnit[d.time.unit], d.Source.Type == "files")
	name, expression := d.time.names[0], d.time.expression()
	if expression != "" {
		for name = "event_time"; schema.Index(d.columns, name) >= 0; {
			name += "_"
		}
	}
	p.linef("watermark:")
	p.key("  column", name, "When each record happened.")
	p.key("  expression", expression, "")
	evidence := "The sample is in order."
	switch {
	case seen.newestFirst:
		evidence = "The sample is newest first, which hides its disorder."
	case seen.worst > 0:
		evidence = fmt.Sprintf("The sample is up to %s out of order.", seen.worst.Round(time.Millisecond))
	}
	p.linef("  delay: %s  # How long a window waits for stragglers. %s", words.Duration(seen.delay()), evidence)
	window := seen.window(d.time.kind == schema.Date)
	from := "source"
	if schema.Index(d.columns, "window") >= 0 { // It would hide the query's own.
		from = fmt.Sprintf("(SELECT %s FROM source)", schema.QuoteName(name))
	}
	p.block("query",
		"SELECT window.start AS window_start, window.end AS window_end, count(*) AS events",
		"FROM "+from,
		fmt.Sprintf("GROUP BY window(%s, '%s')", schema.QuoteName(name), words.Duration(window)))
}

// notInDelta matches what a Delta table's column names may not hold.
var notInDelta = regexp.MustCompile(`[\s,;{}()=]+`)

func hasUnstorableName(fields []schema.Field) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		return notInDelta.MatchString(f.Name) || hasUnstorableName(f.Type.Fields)
	})
}

// storableColumns is a select list of all the columns, renamed or turned into JSON where Delta requires it.
func storableColumns(columns []schema.Field) string {
	if !hasUnstorableName(columns) {
		return "*"
	}
	items := make([]string, len(columns))
	taken := slices.Clone(columns)
	for i, field := range columns {
		value := schema.QuoteName(field.Name)
		name := notInDelta.ReplaceAllString(field.Name, "_")
		for name != field.Name && schema.Index(taken, name) >= 0 {
			name += "_"
		}
		taken = append(taken, schema.Field{Name: name})
		if hasUnstorableName(field.Type.Fields) {
			value = "to_json(" + value + ")"
		}
		items[i] = value
		if value != schema.QuoteName(name) {
			items[i] += " AS " + schema.QuoteName(name)
		}
	}
	return strings.Join(items, ", ")
}
