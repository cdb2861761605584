package signed

import (
	"encoding/binary"
	"iter"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
)

// CountOf returns the count at the start of an entry's value, or 0 for nil.
func CountOf(value []byte) int64 {
	count, _ := binary.Varint(value)
	return count
}

// AddCount adds to an entry whose value is a count, deletes it at zero, and returns the new count.
func AddCount(m *state.Map, key, subkey []byte, change int64) int64 {
	value, _ := m.Get(key, subkey)
	count := CountOf(value) + change
	if count == 0 {
		m.Delete(key, subkey)
		return 0
	}
	var encoded [binary.MaxVarintLen64]byte
	m.Put(key, subkey, binary.AppendVarint(encoded[:0], count))
	return count
}

// EndSorted completes a subkey whose row follows so many bytes by which it sorts.
func EndSorted(subkey []byte, orderLength int) []byte {
	return binary.BigEndian.AppendUint32(subkey, uint32(orderLength))
}

// Split takes apart a subkey that EndSorted completed.
func Split(subkey []byte) (order, row []byte) {
	end := len(subkey) - 4
	length := binary.BigEndian.Uint32(subkey[end:])
	return subkey[:length], subkey[length:end]
}

// Entry is a copy of one of a Map's.
type Entry struct{ Subkey, Value []byte }

// pages is Entries some at a time.
func pages(m *state.Map, key, from []byte) iter.Seq[[]Entry] {
	return func(yield func([]Entry) bool) {
		// Most keys have few entries, and most loops end early.
		for length := 8; ; length = min(4*length, runLength) {
			page, size := make([]Entry, 0, length), 0
			isLast := true
			for subkey, value := range m.Ascend(key, from) {
				isLast = len(page) < length && size < runBytes
				if !isLast {
					break
				}
				both := slices.Concat(subkey, value)
				page = append(page, Entry{both[:len(subkey):len(subkey)], both[len(subkey):]})
				size += len(both)
			}
			if len(page) == 0 || !yield(page) || isLast {
				return
			}
			from = append(slices.Clip(page[len(page)-1].Subkey), 0)
		}
	}
}

// Entries yields copies of a key's entries from the subkey from on. The loop may call the Map, and change
// the entries that it has been given.
func Entries(m *state.Map, key, from []byte) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for page := range pages(m, key, from) {
			for _, one := range page {
				if !yield(one) {
					return
				}
			}
		}
	}
}

// DeleteWhile deletes a key's entries from the subkey from on, up to the first of which isDoomed, unless nil, is false.
func DeleteWhile(m *state.Map, key, from []byte, isDoomed func(subkey []byte) bool) error {
	for page := range pages(m, key, from) {
		for _, one := range page {
			if isDoomed != nil && !isDoomed(one.Subkey) {
				return nil
			}
			m.Delete(key, one.Subkey)
		}
		if len(page) < runLength {
			continue
		}
		if err := m.Settle(); err != nil {
			return err
		}
	}
	return nil
}

// Enqueue adds a value after a key's others, under a serial number.
func Enqueue(m *state.Map, key, value []byte) {
	serial := uint64(0)
	for last := range m.Descend(key, nil) {
		serial = binary.BigEndian.Uint64(last) + 1
		break
	}
	m.Put(key, binary.BigEndian.AppendUint64(nil, serial), value)
}
