package datafile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// The tags of a clustered file: the stored names of the columns, and an id that it shares with those made with it.
const clusteredByTag, cubeTag = "ingest.clusteredBy", "ingest.cube"

// Order is the columns, or fields of structs, by which files are clustered.
type Order struct {
	// paths holds, for each, its place at each depth.
	paths [][]int
	tag   string
}

// NewOrder finds columns by name, or by a path such as window.start.
func NewOrder(layout *deltaschema.Layout, names []string) (*Order, error) {
	order := new(Order)
	var stored [][]string
	for _, name := range names {
		path, err := findPath(layout.Fields, name)
		if err != nil {
			return nil, err
		}
		if layout.IsPartition(path[0]) {
			return nil, fmt.Errorf("%s is a partition column, by which files are apart already; leave it out", name)
		}
		if slices.ContainsFunc(order.paths, func(other []int) bool { return slices.Equal(path, other) }) {
			return nil, fmt.Errorf("%s is named twice", name)
		}
		var physical []string
		fields := layout.Physical
		for _, place := range path {
			physical = append(physical, fields[place].Name)
			fields = fields[place].Type.Fields
		}
		order.paths = append(order.paths, path)
		stored = append(stored, physical)
	}
	tag, err := json.Marshal(stored)
	order.tag = string(tag)
	return order, err
}

func findPath(fields []schema.Field, name string) (path []int, err error) {
	parts := []string{name}
	if schema.Index(fields, name) < 0 {
		parts = strings.Split(name, ".")
	}
	t := schema.StructOf(fields...)
	for _, part := range parts {
		place := schema.Index(t.Fields, part)
		if place < 0 || t.Kind != schema.Struct {
			return nil, fmt.Errorf("there is no column %s%s", name, suggest.Hint(part, schema.Names(t.Fields)))
		}
		path, t = append(path, place), t.Fields[place].Type
	}
	if !deltaschema.HasBounds(t) {
		return nil, fmt.Errorf("%s is %s, of which the log keeps no bounds, so no reader could skip a file by it; "+
			"choose a number, a string or a time", name, t)
	}
	return path, nil
}

// CubeOf returns the id of the files that were put in this order together with one, or "" if it is not in this order.
func (o *Order) CubeOf(file *txlog.Add) string {
	if file.Tags[clusteredByTag] != o.tag {
		return ""
	}
	return file.Tags[cubeTag]
}

// IsClustered reports whether any engine has put a file in an order, which merging it with others would undo.
func IsClustered(file *txlog.Add) bool {
	return file.ClusteringProvider != "" || file.Tags[cubeTag] != ""
}

// of returns the order's values among columns that are at their places in the table.
func (o *Order) of(columns []*column.Vector) []*column.Vector {
	values := make([]*column.Vector, len(o.paths))
	for i, path := range o.paths {
		values[i] = columns[path[0]]
		for _, place := range path[1:] {
			values[i] = values[i].Children[place]
		}
	}
	return values
}

// compareFrom orders two rows by each of values in turn, from the first one given, and round to those before it.
func compareFrom(first int, a []*column.Vector, i int, b []*column.Vector, j int) int {
	for step := range a {
		at := (first + step) % len(a)
		if order := column.Compare(a[at], i, b[at], j); order != 0 {
			return order
		}
	}
	return 0
}
