package pipeline

import (
	"cmp"
	"context"
	"math"
	"runtime"

	"lakehouse.example/ingest/internal/driver/statefiles"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"lakehouse.example/ingest/internal/job"
)

// MemoryLimit returns a job's memory_limit, or the default.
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

// leastProcessLimit is the memory_limit from which it bounds the whole process. Below that, it bounds state alone.
const leastProcessLimit = 256 << 20

// StateLimit returns how many bytes a job's state may take. The rest of the limit is for blocks, sinks, sorting what
// is saved, tables that are being copied to grow, and garbage.
func StateLimit(j *job.Job) int64 {
	const working = 96 << 20
	limit := MemoryLimit(j)
	if limit >= leastProcessLimit {
		return (limit - working) / 4 * 3
	}
	if j.MemoryLimit == 0 {
		// In so small a container, the default must still leave room for the rest.
		return limit / 4
	}
	return limit
}

// HeapLimit leaves room within a memory_limit for the program's own pages.
func HeapLimit(memoryLimit int64) int64 {
	const programBytes, workingBytes = 32 << 20, 128 << 20
	if memoryLimit < leastProcessLimit {
		return memoryLimit + memoryLimit/2 + workingBytes
	}
	return memoryLimit - programBytes
}

// NewStateFiles returns the storage for an engine's state.
func (p *Pipeline) NewStateFiles(ctx context.Context) *statefiles.Files {
	return statefiles.New(ctx, statefiles.Settings{
		Folder: p.Job.StateDir, Checkpoint: p.Job.Checkpoint, MemoryLimit: StateLimit(p.Job), Log: p.Log,
	})
}

// Workers returns how many a job uses. override counts if it is positive.
func Workers(j *job.Job, override int) int {
	// More workers than this only cost memory.
	most := max(64, runtime.GOMAXPROCS(0))
	return min(cmp.Or(max(override, 0), j.Parallelism, runtime.GOMAXPROCS(0)), most)
}
