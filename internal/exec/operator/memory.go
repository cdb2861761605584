package operator

import (
	"sync/atomic"

	"github.com/docker/go-units"

	"lakehouse.example/ingest/internal/report/failure"
)

type memoryPart int

const (
	aggregatePart memoryPart = iota
	dedupePart
	lookupPart
	memoryParts
)

var memoryAdvice = [memoryParts]struct{ name, remedy string }{
	aggregatePart: {"the aggregate's open groups", "shorten the window or watermark.delay, group by fewer keys, read less in a batch"},
	dedupePart:    {"the keys that dedupe remembers", "shorten watermark.delay, read less in a batch"},
	lookupPart:    {"the lookups", "use fewer of their columns or rows"},
}

// memory counts the bytes that outlive a chunk.
type memory struct {
	limit int64
	parts [memoryParts]atomic.Int64
}

// add records a part's growth, and fails if the whole is past the limit.
func (m *memory) add(part memoryPart, bytes int64) error {
	m.parts[part].Add(bytes)
	total, largest := int64(0), part
	for other := range memoryParts {
		size := m.parts[other].Load()
		if total += size; size > m.parts[largest].Load() {
			largest = other
		}
	}
	if total <= m.limit {
		return nil
	}
	advice := memoryAdvice[largest]
	return failure.Settingf("memory_limit", "the job's state is past the memory_limit of %s; the largest part is %s, at %s. Raise memory_limit, or %s. Nothing is lost",
		units.BytesSize(float64(m.limit)), advice.name, units.BytesSize(float64(m.parts[largest].Load())), advice.remedy)
}

// account is what one table of state has told memory about its size.
type account struct{ bytes int64 }

// settle reports a table's new size.
func (a *account) settle(m *memory, part memoryPart, bytes int) error {
	change := int64(bytes) - a.bytes
	if change == 0 {
		return nil
	}
	a.bytes += change
	return m.add(part, change)
}

// shrink reports a size that is no larger than the last.
func (a *account) shrink(m *memory, part memoryPart, bytes int) {
	m.parts[part].Add(int64(bytes) - a.bytes)
	a.bytes = int64(bytes)
}
