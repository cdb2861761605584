package state

// Ledger keeps the books of a table whose entries expire one by one. Its Index goes by their expiry.
type Ledger struct {
	Changes
	Index
	Account
	held int
}

// NewLedger returns a ledger without entries. expiryOf gives Gone for an entry that was removed or freed.
func NewLedger(part *Part, expiryOf func(id int32) int64) Ledger {
	return Ledger{Index: Index{TimeOf: expiryOf}, Account: Account{Part: part}}
}

// Len returns the number of the next new entry.
func (l *Ledger) Len() int { return l.entries }

// Add takes in a new entry, or one that was Gone. The numbers that it skips must be Gone.
func (l *Ledger) Add(id int32, expiry int64) {
	l.Note(id, expiry)
	l.held++
	if int(id) >= len(l.marks) {
		l.Grow(int(id) + pageSize)
	}
}

// Removed notes that the step has made an entry Gone before its time.
func (l *Ledger) Removed() { l.held-- }

// Size returns the memory that the ledger itself holds.
func (l *Ledger) Size() int { return l.Changes.Bytes() + 8*cap(l.floors) }

// Resize reports the table's size, beside the ledger's own, to the budget.
func (l *Ledger) Resize(bytes int) { l.Report(bytes + l.Size()) }

// Count implements a Store's.
func (l *Ledger) Count(watermark int64) Counts {
	counts := Counts{Bytes: l.Account.Bytes()}
	l.EachDue(watermark, func(int32) { counts.Removed++ })
	l.Each(func(id int32) {
		if l.TimeOf(id) > watermark {
			counts.Changed++
		}
	})
	counts.Held = int64(l.held) - counts.Removed
	return counts
}

// Open returns the entries that outlast the watermark: all of them, or those that changed.
func (l *Ledger) Open(all bool, watermark int64) (ids []int32) {
	add := func(id int32) {
		if l.TimeOf(id) > watermark {
			ids = append(ids, id)
		}
	}
	if !all {
		l.Each(add)
		return ids
	}
	for id := range int32(l.entries) {
		add(id)
	}
	return ids
}

// Close ends a batch. free must make an entry Gone. It reports whether most entries are, so that the step
// should copy the rest into a new table. That costs each entry a constant, once.
func (l *Ledger) Close(watermark int64, free func(id int32)) (isSparse bool) {
	l.EachDue(watermark, func(id int32) {
		free(id)
		l.held--
	})
	l.Settle(watermark)
	l.Clear()
	return l.IsSparse()
}

// IsSparse reports whether most entries are Gone.
func (l *Ledger) IsSparse() bool { return 2*l.held < l.entries }

// Replace takes over the account of the table that this one is a smaller copy of.
func (l *Ledger) Replace(old *Ledger, bytes int) {
	l.Account = old.Account
	l.Resize(bytes)
}
