package stream

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"lakehouse.example/ingest/internal/job"
)

// MemoryLimit returns how many bytes the job's state may take.
func (j *Job) MemoryLimit() int64 { return memoryLimit(j.settings) }

func memoryLimit(j *job.Job) int64 {
	if j.MemoryLimit > 0 {
		return int64(j.MemoryLimit)
	}
	available := uint64(math.MaxInt64)
	for _, read := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if bytes, err := read(); err == nil {
			available = min(available, bytes)
		}
	}
	return int64(available) / 5 * 4
}
