package state

import (
	"encoding/binary"
	"errors"

	"lakehouse.example/ingest/internal/exec/state/lsm"
)

// These read a spilled table that has been flushed. Entries come by period, and those of one key together.

// All returns every entry.
func (t *Table) All() Entries { return t.tree.All() }

// Periods returns the entries of the periods from first up to and including last.
func (t *Table) Periods(first, last int64) Entries { return t.tree.Periods(first, last) }

// Changed is Periods for the entries that the batch has changed.
func (t *Table) Changed(first, last int64) Entries { return t.tree.Changed(first, last) }

// Due returns the entries that a watermark frees.
func (t *Table) Due(watermark int64) Entries {
	return func(visit func(*Entry) error) error {
		var count int64
		err := t.tree.Due(watermark)(func(e *Entry) error {
			count++
			return visit(e)
		})
		if err == nil {
			t.due, t.countedAt = count, watermark
		}
		return err
	}
}

// FirstPeriod returns that of the first of some entries, if there is any.
func FirstPeriod(entries Entries) (period int64, found bool, err error) {
	err = entries(func(e *Entry) error {
		period, found = e.Period, true
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return period, found, err
}

var errEnough = errors.New("no more entries are wanted")

// Rank is an entry's place in an order: by a time, and then by bytes. No two entries may share one.
type Rank struct {
	Time  int64
	Bytes []byte
}

// Sorted returns entries in another order, and reads them all before it gives the first. It uses files if they are
// many. rank fills in an entry's place, whose Bytes come empty, or else reports false to leave it out.
func (t *Table) Sorted(entries Entries, rank func(e *Entry, into *Rank) bool) Entries {
	budget := t.part.budget
	return func(visit func(*Entry) error) error {
		sorting := lsm.Open(lsm.Options{
			Storage: budget.Storage, FileBytes: budget.fileBytes(), IsUnhashed: true,
			Owner: t.Owner() + ".sorting", IsTentative: true,
		}, nil, Beginning)
		defer sorting.Close()
		var place Rank
		wrapped := Entry{Expiry: Never}
		err := entries(func(e *Entry) error {
			place.Bytes = place.Bytes[:0]
			if !rank(e, &place) {
				return nil
			}
			wrapped.Period, wrapped.Key, wrapped.Value = place.Time, place.Bytes, wrap(wrapped.Value[:0], e, place.Time)
			sorting.Add(&wrapped)
			if sorting.PendingBytes() < budget.sortBytes() {
				return nil
			}
			return errors.Join(sorting.Flush(), sorting.MergeFresh())
		})
		if err != nil {
			return err
		}
		var e Entry
		return sorting.Drain()(func(wrapped *Entry) error {
			unwrap(wrapped.Value, &e, wrapped.Period)
			return visit(&e)
		})
	}
}

// wrap appends a whole entry but for its hash. Its times are mostly near the one that it is sorted by.
func wrap(dst []byte, e *Entry, near int64) []byte {
	for _, n := range [...]int64{e.Period - near, e.Expiry - near, int64(len(e.Key)), int64(len(e.Subkey))} {
		dst = binary.AppendVarint(dst, n)
	}
	return append(append(append(dst, e.Key...), e.Subkey...), e.Value...)
}

func unwrap(data []byte, e *Entry, near int64) {
	var numbers [4]int64
	for i := range numbers {
		n, width := binary.Varint(data)
		numbers[i], data = n, data[width:]
	}
	e.Period, e.Expiry = near+numbers[0], near+numbers[1]
	e.Key, data = data[:numbers[2]], data[numbers[2]:]
	e.Subkey, e.Value = data[:numbers[3]], data[numbers[3]:]
}
