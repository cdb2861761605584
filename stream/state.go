package stream

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// A program's states are stored as CBOR, which unlike JSON has room for any float, bytes and keys of maps.
var (
	stateEncoder, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano, Sort: cbor.SortCanonical}.EncMode()
	stateDecoder, _ = cbor.DecOptions{
		MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, MaxNestedLevels: 1000,
		UTF8: cbor.UTF8DecodeInvalid,
	}.DecMode()
)

func encodeState[S any](state S) []byte {
	encoded, err := stateEncoder.Marshal(state)
	if err != nil {
		// checkState has ruled out all but a failure of the type's own method. Nothing of the batch is committed.
		panic(fmt.Errorf("a state of type %T cannot be stored: %w", state, err))
	}
	return encoded
}

func decodeState[S any](encoded []byte) (state S, err error) {
	if err := stateDecoder.Unmarshal(encoded, &state); err != nil {
		return state, fmt.Errorf("a stored state is no %T: %w. Change the type back, or reset the output", state, err)
	}
	return state, nil
}

// checkState fails if a value of S would not come back whole from a checkpoint.
func checkState[S any]() error { return checkStored(reflect.TypeFor[S](), map[reflect.Type]bool{}) }

func checkStored(t reflect.Type, seen map[reflect.Type]bool) error {
	pointer := reflect.PointerTo(t)
	storesItself := t == reflect.TypeFor[time.Time]() || pointer.Implements(reflect.TypeFor[cbor.Unmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]())
	if seen[t] || storesItself {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer, reflect.Uintptr,
		reflect.Complex64, reflect.Complex128:
		return fmt.Errorf("its state holds a %s, which cannot be stored", t)
	case reflect.Map:
		return errors.Join(checkStored(t.Key(), seen), checkStored(t.Elem(), seen))
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return checkStored(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if !field.IsExported() {
				return fmt.Errorf("its state would lose the field %s of %s at a restart; export it", field.Name, t)
			}
			if err := checkStored(field.Type, seen); err != nil {
				return err
			}
		}
	default:
	}
	return nil
}
