// Package job reads a job file: its keys, defaults, variables and line numbers.
package job

import (
	"time"

	"lakehouse.example/ingest/internal/catalog"
	"lakehouse.example/ingest/internal/extension"
	"lakehouse.example/ingest/internal/spec"
)

// Job is a job file that has been read and checked, with its defaults filled
// in, its paths resolved and its short forms written out.
type Job struct {
	Name string `key:"name"`
	// Sources, Views and Outputs are in the file's order.
	Sources     []*Source
	Views       []*View
	Outputs     []*Output
	Lookups     map[string]Lookup `key:"lookups"`
	Trigger     Trigger           `key:"trigger"`
	Checkpoint  string            `key:"checkpoint"`
	Rejects     Rejects           `key:"rejects"`
	Timezone    *time.Location    `key:"timezone"`
	S3          *spec.S3          `key:"s3"`
	Parallelism int               `key:"parallelism" min:"1"`
	MemoryLimit spec.Size         `key:"memory_limit" min:"1"`
	StateDir    string            `key:"state_dir"`
	// Catalog is nil unless the job has one. Each table that it names has been given its path.
	Catalog *catalog.Catalog

	Functions map[string]*spec.Function `key:"functions"`
	Python    string                    `key:"python"`
	Tests     Tests                     `key:"tests"`
	// Extensions is what the program adds.
	Extensions extension.Set

	file *file
}

// document is a job file as it is written. Its Timing and shortOutput are the short forms.
type document struct {
	Job
	spec.Timing
	shortOutput
	CatalogSection *spec.Catalog      `key:"catalog"`
	OnlySource     *Source            `key:"source"`
	NamedSources   map[string]*Source `key:"sources"`
	NamedViews     map[string]*View   `key:"views"`
	NamedOutputs   map[string]*Output `key:"outputs"`
}

// shortOutput sets an Output one level deeper, so that the job's Name hides its own.
type shortOutput struct{ Output }

// Source is a stream that queries name.
type Source struct {
	spec.Source
	spec.Timing
	// Key is its section of the job file: "source", or "sources." and its name.
	Name, Key string
	// IsLookup marks an entry of lookups that has changes. It is read as a source is, and they come last.
	IsLookup bool
}

// SQL is a query, from the job file or from a file of its own.
type SQL struct {
	Query     string `key:"query"`
	QueryFile string `key:"query_file" path:"local"`
	// QueryKey says where it stands in the job file.
	QueryKey string
}

// View is a query that other queries name.
type View struct {
	SQL
	spec.Timing
	Process *spec.Process `key:"process"`
	Name    string
}

// Output is a query and the sink that takes its rows.
type Output struct {
	SQL
	Mode spec.OutputMode `key:"output_mode" one_of:"append update complete"`
	Sink spec.Sink       `key:"sink"`
	// Name is "output" in the short form.
	Name string
	// StandIn, unless nil, takes the rows in place of the sink.
	StandIn extension.Deliver
	// section is empty in the short form.
	section string
}

func newOutput() Output {
	return Output{Mode: spec.Append, Sink: spec.Sink{AutoCompact: true, Limit: 20}}
}

// KeyOf returns where one of the output's keys, such as "sink", stands in the job file.
func (o *Output) KeyOf(name string) string { return keyIn(o.section, name) }

func keyIn(section, name string) string {
	if section == "" {
		return name
	}
	return section + "." + name
}

// Trigger says when batches run. Without AvailableNow or Once, the job is always on.
type Trigger struct {
	Interval     time.Duration
	AvailableNow bool
	Once         bool
	// Continuous lets rows through as they come. Interval is then how often the position is saved.
	Continuous bool
}

// Rejects is the rejects section.
type Rejects struct {
	Path         string   `key:"path"`
	MaxRatio     float64  `key:"max_ratio" min:"0" max:"1"`
	MaxLateRatio *float64 `key:"max_late_ratio" min:"0" max:"1"`
	KeepRecord   bool     `key:"keep_record"`
}

// Lookup is one entry of lookups: a files or delta source that is read whole, or any source with changes.
type Lookup struct {
	spec.Source
	// Refresh is how old the rows may get; nil means that a run reads them once.
	Refresh *time.Duration `key:"refresh"`
}

// IsBounded reports whether a run ends by itself.
func (t Trigger) IsBounded() bool { return t.AvailableNow || t.Once }
