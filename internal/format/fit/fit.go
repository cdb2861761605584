// Package fit tells whether values fit a schema of Avro or Protobuf, and words the errors when they do not.
package fit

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

// ErrNull is the error for a null where the schema has none.
var ErrNull = errors.New("the schema takes no null here")

// ValueError is the error for a value that the schema's type would change.
func ValueError(v *column.Vector, row int, target string) error {
	return fmt.Errorf("the schema's %s cannot hold %.60q", target, render.AppendText(nil, v, row, time.UTC))
}

// TypeError is the error for a type of which the schema's holds no value.
func TypeError(t schema.Type, target string) error {
	return fmt.Errorf("it is %s, and the schema has %s", t, target)
}

// InColumn says where an error is.
func InColumn(name string, err error) error {
	return fmt.Errorf("column %s: %w", schema.QuoteName(name), err)
}

// Int32 reports whether 32 bits hold the value.
func Int32(value int64) bool { return value == int64(int32(value)) }

// Float32 reports whether 32 bits hold the value exactly.
func Float32(value float64) bool { return value == float64(float32(value)) || math.IsNaN(value) }

// CheckCovered fails at a column that no field takes, which would be dropped.
func CheckCovered(columns []schema.Field, taken []bool) error {
	for i, c := range columns {
		if !taken[i] {
			return InColumn(c.Name, errors.New("the schema has no such field"))
		}
	}
	return nil
}

var fieldName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// CheckName fails for a name that no field can have.
func CheckName(name string) error {
	if !fieldName.MatchString(name) {
		return errors.New("a field's name has only letters, digits and underscores; give it one with AS")
	}
	return nil
}
