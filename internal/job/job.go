// Package job reads a job file: its keys, defaults, variables and line numbers.
package job

import (
	"time"

	"lakehouse.example/ingest/internal/spec"
)

// Job is a job file that has been read and checked, with its defaults filled
// in and its paths resolved.
type Job struct {
	Name        string            `key:"name"`
	Source      spec.Source       `key:"source"`
	Watermark   *spec.Watermark   `key:"watermark"`
	Dedupe      []string          `key:"dedupe"`
	Lookups     map[string]Lookup `key:"lookups"`
	Query       string            `key:"query"`
	OutputMode  spec.OutputMode   `key:"output_mode" one_of:"append update complete"`
	Sink        spec.Sink         `key:"sink"`
	Trigger     Trigger           `key:"trigger"`
	Checkpoint  string            `key:"checkpoint"`
	Rejects     Rejects           `key:"rejects"`
	Timezone    *time.Location    `key:"timezone"`
	S3          *spec.S3          `key:"s3"`
	Parallelism int               `key:"parallelism" min:"1"`
	MemoryLimit spec.Size         `key:"memory_limit" min:"1"`

	file *file
}

// Trigger says when batches run. With neither flag set, the job is always on.
type Trigger struct {
	Interval     time.Duration
	AvailableNow bool
	Once         bool
}

// Rejects is the rejects section.
type Rejects struct {
	Path         string   `key:"path"`
	MaxRatio     float64  `key:"max_ratio" min:"0" max:"1"`
	MaxLateRatio *float64 `key:"max_late_ratio" min:"0" max:"1"`
	KeepRecord   bool     `key:"keep_record"`
}

// Lookup is one entry of lookups: a files or delta source that is read whole.
type Lookup struct {
	spec.Source
	// Refresh is how old the rows may get; nil means that a run reads them once.
	Refresh *time.Duration `key:"refresh"`
}
