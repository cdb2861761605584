package state

import (
	"sync/atomic"

	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
)

// Budget keeps the memory of a job's state within one limit.
type Budget struct {
	Limit int64
	// Storage takes the files of all tables.
	Storage lsm.Storage
	// total adds up the accounts.
	total atomic.Int64
	// spilledRows adds up the entries in the files of spilled tables, which share the room for indexes.
	spilledRows atomic.Int64
	parts       []*Part
}

const megabyte = 1 << 20

// sortBytes is how much a table sorts at a time on its way to a file. That memory is beside the limit.
func (b *Budget) sortBytes() int {
	return int(min(max(b.Limit/16, min(b.Limit/4, 32*megabyte), megabyte/16), 512*megabyte))
}

func (b *Budget) fileBytes() int64 { return min(max(b.Limit/8, megabyte/4), 64*megabyte) }

// indexBytes is the part of the limit that the indexes of files may take.
func (b *Budget) indexBytes() int64 { return b.Limit / 4 * 3 }

// room returns how far the memory is below the limit.
func (b *Budget) room() int64 {
	room := b.Limit - b.total.Load()
	for _, part := range b.parts {
		for _, t := range part.tables {
			room -= t.tree.IndexBytes()
		}
	}
	return room
}

// isWorthSpilling is false for so little memory that the files would only be many.
func (b *Budget) isWorthSpilling(bytes int64) bool {
	return bytes > b.Limit/int64(max(16, 4*len(b.parts)))
}

// nextToSpill returns the part that has to, or nil.
func (b *Budget) nextToSpill() (largest *Part) {
	for _, part := range b.parts {
		switch {
		case part.pins > 0 || len(part.tables) == 0:
		case part.isFull.Load():
			return part
		case largest == nil || part.bytes.Load() > largest.bytes.Load():
			largest = part
		}
	}
	if largest == nil || !b.isWorthSpilling(largest.bytes.Load()) || b.room() >= 0 {
		return nil
	}
	return largest
}

// IsSpent reports whether Relieve has work to do. It may be called while steps take rows.
func (b *Budget) IsSpent() bool { return b.nextToSpill() != nil }

// Relieve spills the largest parts until the rest fit. No step may be at work, but for those that are pinned.
func (b *Budget) Relieve() error {
	for part := b.nextToSpill(); part != nil; part = b.nextToSpill() {
		if err := part.Spill(); err != nil {
			return err
		}
	}
	return nil
}

// Account is what a store, or a piece of one, has told its Part about its size.
type Account struct {
	Part *Part
	// Most is the size at which the part must spill whatever the limit. If it is 0, that is mostBytes.
	Most  int64
	bytes int64
}

// mostBytes keeps the numbers of entries within 32 bits, since none takes as few as 16 bytes.
const mostBytes = 16 << 30

// Bytes returns the size that was last reported.
func (a *Account) Bytes() int64 { return a.bytes }

// Report gives the new size.
func (a *Account) Report(bytes int) {
	change := int64(bytes) - a.bytes
	if change == 0 {
		return
	}
	a.bytes += change
	a.Part.bytes.Add(change)
	a.Part.budget.total.Add(change)
	if a.isFull() {
		a.Part.isFull.Store(true)
	}
}

func (a *Account) isFull() bool { return a.bytes > mostBytes || a.Most > 0 && a.bytes > a.Most }

// CheckSizes fails if one of the vectors that hold state has outgrown its offsets. It passes over nil.
func CheckSizes(vectors []*column.Vector) error {
	for _, v := range vectors {
		if v == nil {
			continue
		}
		if err := v.CheckSize(); err != nil {
			return failure.Permanentf("a step holds too much in one column: %w. "+
				"Keep fewer or shorter values in state, or read less in a batch. Nothing is lost", err)
		}
	}
	return nil
}
