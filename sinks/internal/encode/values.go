package encode

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"time"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

var errNull = errors.New("the schema takes no null here")

// misfit is the error for a value that the schema's type would change.
func misfit(v *column.Vector, row int, target string) error {
	return fmt.Errorf("the schema's %s cannot hold %.60q", target, render.AppendText(nil, v, row, time.UTC))
}

func mismatch(t schema.Type, target string) error {
	return fmt.Errorf("it is %s, and the schema has %s", t, target)
}

func fitsInt32(value int64) bool { return value == int64(int32(value)) }

func fitsFloat32(value float64) bool { return value == float64(float32(value)) || math.IsNaN(value) }

// checkCovered fails at a column that no field takes, which would be dropped.
func checkCovered(columns []schema.Field, taken []bool) error {
	for i, c := range columns {
		if !taken[i] {
			return inColumn(c.Name, errors.New("the schema has no such field"))
		}
	}
	return nil
}

var fieldName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func checkName(name string) error {
	if !fieldName.MatchString(name) {
		return errors.New("a field's name has only letters, digits and underscores; give it one with AS")
	}
	return nil
}
