package database

import (
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/schema"
)

// Layout says where a job's output goes in a table.
type Layout struct {
	// Columns holds the table's column for each field of the output.
	Columns []Column
	// Key holds places in Columns.
	Key []int
	// SharedKeys means that rows may share a key, as the versions in a history do.
	SharedKeys bool
	// Missing are those of Columns that the table does not have yet.
	Missing []Column

	limits Limits
	// needsTrial means that only an insert shows whether the table takes a row.
	needsTrial bool
}

// KeyColumns returns the columns of the key.
func (l *Layout) KeyColumns() []Column {
	key := make([]Column, len(l.Key))
	for i, place := range l.Key {
		key[i] = l.Columns[place]
	}
	return key
}

// manyColumns is where a row may begin to outgrow a database's page, or a table its count of columns.
const manyColumns = 100

// fit lays fields out in table, or says what keeps them out.
func (d *database) fit(table *Table, fields []schema.Field, key []string, sharedKeys bool) (*Layout, error) {
	layout := &Layout{SharedKeys: sharedKeys, limits: table.Limits, needsTrial: table.HasRules}
	for _, field := range fields {
		c, found := findColumn(table.Columns, field.Name)
		var err error
		if found {
			err = d.checkType(c, field)
		} else {
			c, err = d.newColumn(table, field)
			layout.Missing = append(layout.Missing, c)
		}
		if err != nil {
			return nil, err
		}
		layout.Columns = append(layout.Columns, c)
		layout.needsTrial = layout.needsTrial || c.Parses(field.Type)
	}
	layout.needsTrial = layout.needsTrial || len(table.Columns)+len(layout.Missing) > manyColumns
	for _, name := range key {
		layout.Key = append(layout.Key, schema.Index(fields, name))
	}
	if !table.Exists {
		return layout, nil
	}
	for _, c := range table.Columns {
		if c.NotNull && !c.HasDefault && !c.Generated && !layout.writes(c.Name) {
			return nil, failure.Settingf("table", "column %s of %s is NOT NULL without a default, "+
				"and the query does not select it; select it, or give the column a default",
				schema.QuoteName(c.Name), d.Settings.Table)
		}
	}
	if sharedKeys {
		return layout, d.checkHistory(table, layout)
	}
	return layout, d.checkKey(table, layout)
}

func (l *Layout) writes(name string) bool {
	return slices.ContainsFunc(l.Columns, func(c Column) bool { return c.Name == name })
}

// findColumn ignores letter case, as Spark does, unless a column has the very name.
func findColumn(columns []Column, name string) (Column, bool) {
	at := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
	if at < 0 {
		at = slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if at < 0 {
		return Column{}, false
	}
	return columns[at], true
}

func (d *database) newColumn(table *Table, field schema.Field) (Column, error) {
	if table.Exists && !d.Settings.MergeSchema {
		hint := suggest.Hint(field.Name, Names(table.Columns, func(name string) string { return name }))
		return Column{}, failure.Settingf("table", "%s has no column %s%s\n"+
			`Set "merge_schema: true" to add it, or leave it out of the query`,
			d.Settings.Table, schema.QuoteName(field.Name), hint)
	}
	c, err := d.server.NewColumn(field)
	if err != nil {
		return c, failure.Permanentf("the output's column %s: %w", schema.QuoteName(field.Name), err)
	}
	return c, nil
}

func (d *database) checkType(c Column, field schema.Field) error {
	name := schema.QuoteName(c.Name)
	if c.Generated {
		return failure.Settingf("table", "the database generates column %s of %s; leave it out of the query",
			name, d.Settings.Table)
	}
	if c.takes(field.Type) {
		return nil
	}
	remedy := "cast it in the query"
	if statement := d.widenStatement(c, field.Type); statement != "" {
		remedy = "widen the column, and the job goes on where it was:\n  " + statement
	} else if better, err := d.server.NewColumn(field); err == nil {
		remedy += ", or change the column to " + better.Type
	}
	return failure.Settingf("table", "column %s of %s is %s, which cannot hold the query's %s exactly; %s",
		name, d.Settings.Table, c.Type, field.Type, remedy)
}

// widenStatement returns SQL after which a column of numbers keeps its values and takes those of t, or "".
func (d *database) widenStatement(c Column, t schema.Type) string {
	wide, ok := c.widenedFor(t)
	if !ok {
		return ""
	}
	better, err := d.server.NewColumn(schema.Field{Name: c.Name, Type: wide})
	if err != nil {
		return ""
	}
	return d.server.WidenStatement(c, better.Type)
}

// checkKey looks for the index by which rows replace others. Any other that the rows touch may refuse them.
func (d *database) checkKey(table *Table, layout *Layout) error {
	key := layout.KeyColumns()
	names := strings.Join(Names(key, schema.QuoteName), ", ")
	nullable := slices.IndexFunc(key, func(c Column) bool { return !c.NotNull })
	var matched, usable bool
	for _, unique := range table.Uniques {
		isOutside := func(c Column) bool { return !slices.Contains(unique.Columns, c.Name) }
		holdsKey := len(key) > 0 && !slices.ContainsFunc(key, isOutside)
		switch {
		case !holdsKey:
			isTouched := len(unique.Columns) == 0 || slices.ContainsFunc(unique.Columns, layout.writes)
			layout.needsTrial = layout.needsTrial || isTouched
		case len(unique.Columns) > len(key):
		case unique.Flaw != "":
			return failure.Settingf("table", "the unique index of %s on (%s) %s. Remove any such rows, and run:\n  %s",
				d.Settings.Table, names, unique.Flaw, d.server.KeyStatement(table, key))
		default:
			matched, usable = true, usable || unique.NullsEqual || nullable < 0
			for _, place := range layout.Key {
				layout.Columns[place].Loose = layout.Columns[place].Loose || unique.Loose
			}
			layout.needsTrial = layout.needsTrial || unique.Loose
		}
	}
	switch {
	case usable || len(key) == 0:
		return nil
	case matched:
		return failure.Settingf("table", "the unique index of %s on (%s) lets rows with a null in %s repeat. "+
			"Make the key's columns NOT NULL, or run:\n  %s",
			d.Settings.Table, names, schema.QuoteName(key[nullable].Name), d.server.KeyStatement(table, key))
	default:
		return failure.Settingf("key", "%s has no unique index on exactly the key (%s). "+
			"Set sink.key to the columns of one that it has, or to [] to only insert, or run:\n  %s",
			d.Settings.Table, names, d.server.KeyStatement(table, key))
	}
}

// checkHistory refuses a unique index on the output's columns alone, in all of which two versions may be alike.
func (d *database) checkHistory(table *Table, layout *Layout) error {
	for _, unique := range table.Uniques {
		isOthers := func(name string) bool { return !layout.writes(name) }
		if len(unique.Columns) > 0 && !slices.ContainsFunc(unique.Columns, isOthers) {
			return failure.Settingf("table", "%s has a unique index on (%s), but two versions in a history may be "+
				"alike there. Drop that index or primary key, and run:\n  %s", d.Settings.Table,
				strings.Join(unique.Columns, ", "), d.server.IndexStatement(table, layout.KeyColumns()))
		}
		isTouched := len(unique.Columns) == 0 || slices.ContainsFunc(unique.Columns, layout.writes)
		layout.needsTrial = layout.needsTrial || isTouched
	}
	return nil
}

func (d *database) warnOfScans(table *Table, layout *Layout) {
	key := layout.KeyColumns()
	if table.Exists && layout.SharedKeys && !slices.ContainsFunc(key, func(c Column) bool { return c.LeadsIndex }) {
		d.Log.Warn("no index begins with a column of the key, so every batch reads the whole table",
			"table", d.Settings.Table, "run", d.server.IndexStatement(table, key))
	}
}

// Names returns the columns' names, each put through quote.
func Names(columns []Column, quote func(string) string) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = quote(c.Name)
	}
	return names
}
