package pipeline

import (
	"cmp"
	"math"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"lakehouse.example/ingest/internal/job"
)

// MemoryLimit returns how many bytes a job's state may take.
func MemoryLimit(j *job.Job) int64 {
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

// Workers returns how many a job uses. override counts if it is positive.
func Workers(j *job.Job, override int) int {
	// More workers than this only cost memory.
	most := max(64, runtime.GOMAXPROCS(0))
	return min(cmp.Or(max(override, 0), j.Parallelism, runtime.GOMAXPROCS(0)), most)
}
