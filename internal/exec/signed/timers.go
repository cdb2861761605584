package signed

import (
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/value/rowcode"
)

// Timers says what to free when the watermark reaches a time. It has a Map to itself.
type Timers struct {
	Map     *state.Map
	scratch []byte
}

func (t *Timers) subkey(at int64, name []byte) []byte {
	t.scratch = append(rowcode.AppendTime(t.scratch[:0], at), name...)
	return t.scratch
}

// Set starts a timer, unless at is state.Never. Setting one twice does nothing.
func (t *Timers) Set(at int64, name []byte) {
	if at != state.Never {
		t.Map.Put(nil, t.subkey(at, name), nil)
	}
}

// Cancel stops a timer.
func (t *Timers) Cancel(at int64, name []byte) {
	if at != state.Never {
		t.Map.Delete(nil, t.subkey(at, name))
	}
}

// Fire visits and removes the timers that the watermark has reached, in order of time.
func (t *Timers) Fire(watermark int64, visit func(name []byte) error) error {
	fired := 0
	for timer := range Entries(t.Map, nil, nil) {
		if rowcode.ReadTime(timer.Subkey) > watermark {
			break
		}
		t.Map.Delete(nil, timer.Subkey)
		if err := visit(timer.Subkey[rowcode.TimeSize:]); err != nil {
			return err
		}
		fired++
		if fired%runLength != 0 {
			continue
		}
		if err := t.Map.Settle(); err != nil {
			return err
		}
	}
	return nil
}

// First returns the earliest timer, with a copy of its name. Its time is state.Never if there is none.
func (t *Timers) First() (at int64, name []byte) {
	for subkey := range t.Map.Ascend(nil, nil) {
		return rowcode.ReadTime(subkey), slices.Clone(subkey[rowcode.TimeSize:])
	}
	return state.Never, nil
}

// Last returns the time of the latest timer, or state.Beginning.
func (t *Timers) Last() int64 {
	for subkey := range t.Map.Descend(nil, nil) {
		return rowcode.ReadTime(subkey)
	}
	return state.Beginning
}
