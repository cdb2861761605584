package state

import (
	"errors"
	"slices"
	"sync/atomic"
)

// Part is one step's tables, which spill together, and its share of a Budget.
type Part struct {
	// ID is the step's. It is set before the tables are added.
	ID     string
	budget *Budget
	tables []*Table
	bytes  atomic.Int64
	// isFull says that a store is too large for its numbers or offsets.
	isFull atomic.Bool
	pins   int
	// failedLoads counts the times that the tables were loaded and did not fit.
	failedLoads int
}

// NewPart adds a part, before any is used.
func (b *Budget) NewPart() *Part {
	part := &Part{budget: b}
	b.parts = append(b.parts, part)
	return part
}

// Tables returns the part's, in the order that they were added.
func (p *Part) Tables() []*Table { return p.tables }

// Pin keeps the Budget from spilling the part until Unpin. Neither may be called while workers take rows.
func (p *Part) Pin() { p.pins++ }

// Unpin undoes one Pin.
func (p *Part) Unpin() { p.pins-- }

// IsSpilled reports whether any of the tables is.
func (p *Part) IsSpilled() bool { return slices.ContainsFunc(p.tables, (*Table).IsSpilled) }

// MaySpillItself reports whether it has a Map, which does so while it is used.
func (p *Part) MaySpillItself() bool {
	return slices.ContainsFunc(p.tables, func(t *Table) bool { return t.asMap != nil })
}

// Spill moves all of the part's entries to its files.
func (p *Part) Spill() error {
	p.isFull.Store(false)
	return spill(p.tables...)
}

// SpillIfSpent is for a pinned step whose tables grow while it gives out rows.
func (p *Part) SpillIfSpent() error {
	if p.isFull.Load() || p.budget.isWorthSpilling(p.bytes.Load()) && p.budget.room() < 0 {
		return p.Spill()
	}
	return nil
}

// Flush empties the stores of the tables that are spilled, so that their files have all that the batch did.
func (p *Part) Flush() error {
	return spill(slices.DeleteFunc(slices.Clone(p.tables), func(t *Table) bool { return !t.isSpilled })...)
}

// Resume is for once the tables have been given their files, if they have any.
func (p *Part) Resume(watermark int64) error {
	if slices.ContainsFunc(p.tables, func(t *Table) bool { return t.isFormat1 }) {
		return p.saveAnew(watermark)
	}
	if p.IsSpilled() {
		for _, t := range p.tables {
			t.isSpilled = true
			t.shareIndexes()
		}
	}
	return p.loadIfWorthIt()
}

func (p *Part) saveAnew(watermark int64) error {
	for _, t := range p.tables {
		t.isFormat1, t.watermark = false, watermark
		t.finishLoading()
		if err := t.save(true, watermark, Beginning); err != nil {
			return err
		}
		t.tree.Free(watermark)
	}
	return nil
}

// Begin is for before each batch.
func (p *Part) Begin() error {
	for _, t := range p.tables {
		if !t.isSpilled {
			continue
		}
		if err := t.tree.SortLogs(); err != nil {
			return err
		}
		t.shareIndexes()
	}
	return p.loadIfWorthIt()
}

// loadIfWorthIt makes the tables whole if they fit, and are small or have had about as much work from being
// spilled as loading them is.
func (p *Part) loadIfWorthIt() error {
	const small, entriesForALookup = 2 * megabyte, 8
	var held, used, bytes int64
	for _, t := range p.tables {
		if t.isSpilled {
			held += t.held
			used += t.used.Load()
			bytes += t.wholeBytes()
		}
	}
	if bytes > small && used*entriesForALookup < held {
		return nil
	}
	return p.LoadIfItFits()
}

// LoadIfItFits makes the tables whole if they leave some room to grow. It is for between batches.
func (p *Part) LoadIfItFits() error {
	spilled := slices.DeleteFunc(slices.Clone(p.tables), func(t *Table) bool { return !t.isSpilled })
	bytes, room := int64(megabyte/64), p.budget.room()
	for _, t := range spilled {
		bytes, room = bytes+t.wholeBytes(), room+t.tree.IndexBytes()
	}
	if len(spilled) == 0 || bytes > room/4*3>>p.failedLoads {
		return nil
	}
	err := loadAll(spilled)
	if errors.Is(err, errNoRoom) {
		p.failedLoads++
		p.isFull.Store(false)
		for _, t := range spilled {
			t.store.Reset()
			t.isSpilled = true
			t.shareIndexes()
		}
		return nil
	}
	return err
}

var errNoRoom = errors.New("the entries do not fit in memory")

func loadAll(tables []*Table) error {
	for _, t := range tables {
		t.isSpilled = false
		t.shareIndexes()
	}
	for _, t := range tables {
		if err := t.load(); err != nil {
			return err
		}
	}
	for _, t := range tables {
		t.finishLoading()
	}
	return nil
}
