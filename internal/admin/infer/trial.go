package infer

import (
	"fmt"
	"slices"
	"strconv"

	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

// writeTest adds a first test. Its values are made up, so that the job file holds none of the data.
func (d *draft) writeTest(p *page) {
	name := "a record is copied"
	given := d.madeUpRow()
	expected := d.madeUpRow()
	if d.Source.Changes == nil && d.time != nil {
		name = "two records of one time are counted together"
		given = d.madeUpTime()
		expected = "{events: 2}"
		if given != "" {
			given += ", " + given
		}
	}
	if given == "" {
		p.linef("# For `ingest test job.yaml`, add tests as in:\n# tests:\n#   - name: what it shows")
		p.linef("#     given: {source: sample-file}\n#     expect: {output: [{column: value}]}")
		return
	}
	p.linef("tests:  # ingest test job.yaml runs them, with no server.\n  - name: %s", name)
	if s := d.Source; s.Schema == "" && (s.Path == "" || storage.IsCloud(s.Path)) && s.Format != decode.Binary {
		p.linef("    schemas:")
		p.block("      source", wrap(schema.DDL(d.columns))...)
	}
	p.linef("    given: {source: [%s]}\n    expect: {output: [%s]}", given, expected)
}

// madeUpRow returns one with a value for the key, or else for one column. It is empty if their types are not plain.
func (d *draft) madeUpRow() (row string) {
	values := map[schema.Kind]string{schema.String: "a", schema.Int: "1", schema.Long: "1", schema.Short: "1"}
	isPlain := func(f schema.Field) bool { return values[f.Type.Kind] != "" && !notInDelta.MatchString(f.Name) }
	first := slices.IndexFunc(d.columns, isPlain)
	if first < 0 || d.Source.Format == decode.Text {
		return ""
	}
	names := []string{d.columns[first].Name}
	if d.Source.Changes != nil {
		names = d.mirrorKey()
	}
	for _, name := range names {
		at := schema.Index(d.columns, name)
		if at < 0 || !isPlain(d.columns[at]) {
			return ""
		}
		row += fmt.Sprintf(", %s: %s", scalar(name), values[d.columns[at].Type.Kind])
	}
	if row == "" {
		return ""
	}
	return "{" + row[len(", "):] + "}"
}

// madeUpTime returns a row that has only an event time. It is empty unless that is written in a plain way.
func (d *draft) madeUpTime() (row string) {
	const epochSeconds = 1735725600
	e, s := d.time, d.Source
	switch hasPattern := s.Format == decode.JSON && s.TimestampFormat+s.DateFormat != ""; {
	case e.isLine || e.isFolder || e.clock != nil || hasPattern:
		return ""
	case slices.Contains(epochs, e.unit):
		row = strconv.FormatFloat(epochSeconds*e.unit.perSecond, 'f', 0, 64)
	case e.kind == schema.Date:
		row = `"2025-01-01"`
	case e.unit == asIs || e.unit == byCast:
		row = `"2025-01-01 10:00:00"`
	default:
		return ""
	}
	for _, name := range slices.Backward(e.names) {
		row = fmt.Sprintf("{%s: %s}", scalar(name), row)
	}
	return row
}
