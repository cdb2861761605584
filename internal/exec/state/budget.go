package state

import (
	"sync/atomic"

	"github.com/docker/go-units"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
)

// Budget counts the bytes that outlive a chunk, against one limit for the whole job.
type Budget struct {
	Limit int64
	total atomic.Int64
	parts []*Part
}

// Part is one step's share of a Budget.
type Part struct {
	budget       *Budget
	name, remedy string
	bytes        atomic.Int64
}

// NewPart adds a part, before any is used. name and remedy go into the message for a budget that is spent.
func (b *Budget) NewPart(name, remedy string) *Part {
	part := &Part{budget: b, name: name, remedy: remedy}
	b.parts = append(b.parts, part)
	return part
}

// Account is what one table has told its Part about its size.
type Account struct {
	Part  *Part
	bytes int64
}

// Bytes returns the size that was last reported.
func (a *Account) Bytes() int64 { return a.bytes }

// Shrink reports a size that is no larger than the last.
func (a *Account) Shrink(bytes int) {
	change := int64(bytes) - a.bytes
	a.bytes += change
	a.Part.bytes.Add(change)
	a.Part.budget.total.Add(change)
}

// Settle reports a table's new size, and fails if the whole is past the limit.
func (a *Account) Settle(bytes int) error {
	if int64(bytes) == a.bytes {
		return nil
	}
	a.Shrink(bytes)
	b, largest := a.Part.budget, a.Part
	if b.total.Load() <= b.Limit {
		return nil
	}
	for _, part := range b.parts {
		if part.bytes.Load() > largest.bytes.Load() {
			largest = part
		}
	}
	return failure.Settingf("memory_limit", "the job's state is past the memory_limit of %s; the largest part is %s, "+
		"at %s. Raise memory_limit, or %s. Nothing is lost",
		units.BytesSize(float64(b.Limit)), largest.name, units.BytesSize(float64(largest.bytes.Load())), largest.remedy)
}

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
