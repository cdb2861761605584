package table

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// evolution fits the columns of some rows into a table's schema.
type evolution struct {
	// mayChange allows columns that the table lacks, and wider types.
	mayChange bool
	mapped    bool
	// usedID is the table's highest id of column mapping, and lastID the highest so far.
	usedID, lastID int
	added          bool
	widened        []widening
}

// merge returns the table's fields, with the incoming ones that it lacks at the end.
func (e *evolution) merge(table, incoming []schema.Field, parent string) ([]schema.Field, error) {
	merged := slices.Clone(table)
	for i, field := range incoming {
		path := deltaschema.Path(parent, field.Name)
		if schema.Index(incoming, field.Name) != i {
			return nil, failure.Permanentf("there are two columns named %s, ignoring case; rename one with AS", path)
		}
		var err error
		if index := schema.Index(table, field.Name); index >= 0 {
			var changes []widening
			merged[index].Type, changes, err = e.mergeType(table[index].Type, field.Type, path)
			if len(changes) > 0 {
				noteWidenings(&merged[index], changes)
			}
		} else if e.mayChange {
			field, err = e.newField(field, path)
			merged = append(merged, field)
		} else {
			hint := ""
			if nearest, ok := suggest.Nearest(field.Name, schema.Names(table)); ok {
				hint = fmt.Sprintf(" (it has %s)", deltaschema.Path(parent, nearest))
			}
			err = failure.Settingf("merge_schema",
				"the table has no column %s%s; leave it out, or set merge_schema: true to add it", path, hint)
		}
		if err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// mergeType also returns the widenings that are not within a struct, for its caller to note.
func (e *evolution) mergeType(table, incoming schema.Type, path string) (_ schema.Type, _ []widening, err error) {
	switch {
	case incoming.Kind == schema.Null || column.CanWiden(incoming, table):
		return table, nil, nil
	case incoming.Kind == table.Kind && table.Kind == schema.Struct:
		table.Fields, err = e.merge(table.Fields, incoming.Fields, path)
		return table, nil, err
	case incoming.Kind == table.Kind && table.Kind.IsNested():
		return e.mergeParts(table, incoming, path)
	}
	wider, canWiden := widerType(table, incoming)
	switch {
	case !canWiden:
		return table, nil, failure.Permanentf("column %s is %s, but the table has it as %s; CAST it to that, "+
			"or write the table anew with `ingest reset --truncate-output`", path, incoming, table)
	case !e.mayChange:
		return table, nil, failure.Settingf("merge_schema",
			"column %s is %s, but the table has it as %s, which would lose values. "+
				"Set merge_schema: true to widen it, and the job goes on where it was. "+
				"Readers without type widening then refuse the table. Or, if the source still holds all its records, "+
				"write the table anew with `ingest reset --truncate-output`", path, incoming, table)
	}
	change := widening{path: path, from: table, to: wider}
	e.widened = append(e.widened, change)
	return wider, []widening{change}, nil
}

// mergeParts is mergeType for an array or a map.
func (e *evolution) mergeParts(table, incoming schema.Type, path string) (_ schema.Type, all []widening, err error) {
	table.Fields = slices.Clone(table.Fields)
	for i, part := range table.Fields {
		var changes []widening
		inner := deltaschema.Path(path, part.Name)
		if table.Fields[i].Type, changes, err = e.mergeType(part.Type, incoming.Fields[i].Type, inner); err != nil {
			return table, nil, err
		}
		for _, change := range changes {
			change.within = slices.Concat([]string{part.Name}, change.within)
			all = append(all, change)
		}
	}
	return table, all, nil
}

// newField returns a nullable column for the table.
func (e *evolution) newField(field schema.Field, path string) (schema.Field, error) {
	if field.Name == "" || !e.mapped && strings.ContainsAny(field.Name, " ,;{}()=\t\n") {
		return field, failure.Permanentf("a Delta column cannot be named %s: names hold no space, tab, "+
			"line break or ,;{}()=; rename it with AS", path)
	}
	e.added = true
	added := schema.Field{Name: field.Name}
	if id, _ := strconv.Atoi(string(field.Metadata[deltaschema.MappingID])); e.mapped && id > e.usedID {
		// A staged batch's files hold the column under this id, which is still free.
		added.Metadata, e.lastID = field.Metadata, max(e.lastID, id)
	} else if e.mapped {
		e.lastID++
		// Two batches that add the column, one staged before the other is committed, must agree on its name.
		physical := "col-" + uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%d %s", e.lastID, path)).String()
		added.Metadata = map[string]json.RawMessage{
			deltaschema.MappingID:       json.RawMessage(strconv.Itoa(e.lastID)),
			deltaschema.MappingPhysical: json.RawMessage(strconv.Quote(physical)),
		}
	}
	var err error
	added.Type, err = e.newType(field.Type, path)
	return added, err
}

func (e *evolution) newType(t schema.Type, path string) (_ schema.Type, err error) {
	switch {
	case t.Kind == schema.Null:
		return t, failure.Permanentf("column %s is always NULL, so it has no type to store; CAST it to one", path)
	case t.Kind == schema.DayTimeInterval || t.Kind == schema.YearMonthInterval:
		return t, failure.Permanentf("column %s is an interval, which a Delta table cannot hold; "+
			"CAST it to BIGINT or STRING", path)
	case t.Kind == schema.Time:
		return t, failure.Permanentf("column %s is a TIME, which a Delta table cannot hold; CAST it to STRING", path)
	case t.Kind == schema.Struct && len(t.Fields) == 0:
		return t, failure.Permanentf("column %s is a struct without fields, which a Delta table cannot hold; "+
			"leave it out", path)
	case t.Kind == schema.Struct:
		t.Fields, err = e.merge(nil, t.Fields, path)
		return t, err
	}
	t.Fields = deltaschema.Plain(t.Fields)
	for i := 0; i < len(t.Fields) && err == nil; i++ {
		t.Fields[i].Type, err = e.newType(t.Fields[i].Type, deltaschema.Path(path, t.Fields[i].Name))
	}
	return t, err
}

// firstMoved returns the first field of files that a table with the other fields could not read from them, or "".
func firstMoved(files, table []schema.Field, parent string) string {
	for _, field := range files {
		path := deltaschema.Path(parent, field.Name)
		index := schema.Index(table, field.Name)
		if index < 0 || mappingOf(field) != mappingOf(table[index]) {
			return path
		}
		if inner := firstMoved(field.Type.Fields, table[index].Type.Fields, path); inner != "" {
			return inner
		}
	}
	return ""
}

func mappingOf(field schema.Field) string {
	return string(field.Metadata[deltaschema.MappingID]) + " " + deltaschema.Text(field, deltaschema.MappingPhysical)
}

// conform returns incoming rows as the table's fields, in the table's order. Those that they lack are null.
func conform(table, incoming []schema.Field, vectors []*column.Vector, rows int) []*column.Vector {
	conformed := make([]*column.Vector, len(table))
	for i, field := range table {
		index := schema.Index(incoming, field.Name)
		switch {
		case index < 0 || incoming[index].Type.Kind == schema.Null:
			conformed[i] = column.New(field.Type)
			conformed[i].AppendNulls(rows)
		case field.Type.Kind.IsNested():
			v := *vectors[index]
			v.Type, v.Children = field.Type, conform(field.Type.Fields, v.Type.Fields, v.Children, v.Children[0].Len)
			conformed[i] = &v
		default:
			conformed[i] = column.Widen(vectors[index], field.Type)
		}
	}
	return conformed
}
