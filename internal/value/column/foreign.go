package column

import (
	"errors"
	"fmt"

	"lakehouse.example/ingest/internal/value/schema"
)

// CheckValues fails unless a vector that a user's code filled holds only what its type allows. Arrow does not see to
// it.
func (v *Vector) CheckValues() error {
	if !v.IsValidText(0, v.Len) {
		return errors.New("a STRING is not UTF-8; declare it BINARY")
	}
	return v.checkNumbers()
}

func (v *Vector) checkNumbers() error {
	for row, value := range v.Decimals {
		if !v.IsNull(row) && !value.FitsInPrecision(int32(v.Type.Precision)) {
			return fmt.Errorf("%s does not fit %s", value.ToString(int32(v.Type.Scale)), v.Type)
		}
	}
	if v.Type.Kind == schema.Map && v.Children[0].MayHaveNulls() {
		return errors.New("a map has a null key")
	}
	for _, child := range v.Children {
		if err := child.checkNumbers(); err != nil {
			return err
		}
	}
	return nil
}
