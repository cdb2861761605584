package variant

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// deepest is how far values may be nested. It is the limit of Spark's JSON parser.
const deepest = 1000

var noNames = []byte{1, 0, 0}

// Check views a value that comes from outside, if it is sound.
func Check(metadata, value []byte) (v Value, err error) {
	defer func() {
		if recover() != nil { // Every read is within the bounds of the two slices, or panics.
			err = errors.New("a variant is cut short, or points outside itself")
		}
	}()
	// Some writers leave the only offset out of an empty dictionary.
	if len(metadata) == 2 && metadata[1] == 0 {
		metadata = append(slices.Clip(metadata), 0)
	}
	if version := metadata[0] & 0x0f; version != 1 {
		return v, fmt.Errorf("a variant is of version %d, and only 1 is known", version)
	}
	v = Value{dictionaryOf(slices.Clip(metadata)), slices.Clip(value)}
	v.names.data = v.names.data[:v.names.size()]
	for id := range v.names.count {
		if !utf8.Valid(v.names.name(id)) {
			return v, errors.New("a name in a variant is not UTF-8")
		}
	}
	// Parts that share their bytes could make a small value endless to read.
	budget := len(value)
	return v, v.check(0, &budget)
}

func (v Value) check(depth int, budget *int) error {
	*budget--
	switch kind := v.Kind(); {
	case *budget < 0 || depth > deepest:
		return errors.New("a variant is nested too deep, or its parts overlap")
	case kind == Object || kind == Array:
		return v.checkParts(depth, budget)
	case kind == String && !utf8.Valid(v.Bytes()):
		return errors.New("a string in a variant is not UTF-8")
	case kind == Decimal:
		unscaled, scale := v.storedDecimal()
		if scale > schema.MaxPrecision || !decimal.Fits(unscaled, schema.MaxPrecision) {
			return fmt.Errorf("a decimal in a variant has over %d digits", schema.MaxPrecision)
		}
	}
	*budget -= len(v.Bytes())
	return nil
}

func (v Value) checkParts(depth int, budget *int) error {
	c := v.container()
	var names []string
	for i := range c.count {
		if c.idWidth > 0 && v.id(c, i) >= v.names.count {
			return errors.New("a member of a variant has no name")
		}
		if c.idWidth > 0 {
			names = append(names, text(v.names.name(v.id(c, i))))
		}
		if err := v.part(c, i).check(depth+1, budget); err != nil {
			return err
		}
	}
	slices.Sort(names)
	if len(slices.Compact(names)) < len(names) {
		return errors.New("an object in a variant has one name twice")
	}
	return nil
}

// Join appends a value that comes from outside to dst, as a vector holds it, if it is sound.
func Join(dst, metadata, value []byte) ([]byte, error) {
	v, err := Check(metadata, value)
	if err != nil {
		return dst, err
	}
	return append(append(dst, v.names.data...), value...), nil
}

// AppendNull appends the variant that is JSON's null, as a vector holds it.
func AppendNull(dst []byte) []byte { return append(append(dst, noNames...), 0) }
