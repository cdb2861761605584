// Package job reads a job file: its keys, defaults, variables and line numbers.
package job

import "time"

// Job is a job file that has been read and checked, with its defaults filled
// in and its paths resolved.
type Job struct {
	Name        string            `key:"name"`
	Source      Source            `key:"source"`
	Watermark   *Watermark        `key:"watermark"`
	Dedupe      []string          `key:"dedupe"`
	Lookups     map[string]Lookup `key:"lookups"`
	Query       string            `key:"query"`
	OutputMode  OutputMode        `key:"output_mode" one_of:"append update complete"`
	Sink        Sink              `key:"sink"`
	Trigger     Trigger           `key:"trigger"`
	Checkpoint  string            `key:"checkpoint"`
	Rejects     Rejects           `key:"rejects"`
	Timezone    *time.Location    `key:"timezone"`
	S3          *S3               `key:"s3"`
	Parallelism int               `key:"parallelism" min:"1"`
	MemoryLimit Size              `key:"memory_limit" min:"1"`

	file *file
}

// OutputMode says which rows of an aggregate each batch writes.
type OutputMode string

// The output modes.
const (
	Append   OutputMode = "append"
	Update   OutputMode = "update"
	Complete OutputMode = "complete"
)

// Size is a number of bytes.
type Size int64

// Secret is text that must never be shown. Convert it to a string where it is used.
type Secret string

// String keeps a secret out of anything that is formatted.
func (Secret) String() string { return "(hidden)" }

// Trigger says when batches run. With neither flag set, the job is always on.
type Trigger struct {
	Interval     time.Duration
	AvailableNow bool
	Once         bool
}

// Watermark is the watermark section.
type Watermark struct {
	Column      string         `key:"column"`
	Delay       *time.Duration `key:"delay"`
	Expression  string         `key:"expression"`
	MaxFuture   *time.Duration `key:"max_future"`
	IdleTimeout *time.Duration `key:"idle_timeout"`
	// EmitAfter is a time, in the job's zone unless it names one.
	EmitAfter string `key:"emit_after"`
}

// Rejects is the rejects section.
type Rejects struct {
	Path         string   `key:"path"`
	MaxRatio     float64  `key:"max_ratio" min:"0" max:"1"`
	MaxLateRatio *float64 `key:"max_late_ratio" min:"0" max:"1"`
	KeepRecord   bool     `key:"keep_record"`
}

// S3 is an s3 section.
type S3 struct {
	Endpoint   string `key:"endpoint"`
	Region     string `key:"region"`
	PathStyle  *bool  `key:"path_style"`
	RoleARN    string `key:"role_arn"`
	ExternalID string `key:"external_id"`
	KMSKeyID   string `key:"kms_key_id"`
}

// Lookup is one entry of lookups: a files or delta source that is read whole.
type Lookup struct {
	Source
	// Refresh is how old the rows may get; nil means that a run reads them once.
	Refresh *time.Duration `key:"refresh"`
}

// Sink is the sink section. A "for" tag lists the types that take the key.
type Sink struct {
	Type   string `key:"type" one_of:"delta postgres mysql kafka console"`
	Shared bool   `key:"shared" for:"delta postgres mysql kafka"`
	// Key is nil when the file has none, and empty for key: [].
	Key         []string `key:"key" for:"delta postgres mysql"`
	MergeSchema bool     `key:"merge_schema" for:"delta postgres mysql"`

	Path           string            `key:"path" for:"delta"`
	S3             *S3               `key:"s3" for:"delta"`
	PartitionBy    []string          `key:"partition_by" for:"delta"`
	Compression    string            `key:"compression" for:"delta" one_of:"snappy zstd gzip none"`
	TargetFileSize Size              `key:"target_file_size" for:"delta" min:"1"`
	Properties     map[string]string `key:"properties" for:"delta"`
	AutoCompact    bool              `key:"auto_compact" for:"delta"`
	AutoVacuum     bool              `key:"auto_vacuum" for:"delta"`

	URL   Secret `key:"url" for:"postgres mysql"`
	Table string `key:"table" for:"postgres mysql"`

	Brokers    []string `key:"brokers" for:"kafka"`
	Topic      string   `key:"topic" for:"kafka"`
	MessageKey []string `key:"message_key" for:"kafka"`
	TLS        *TLS     `key:"tls" for:"kafka"`
	SASL       *SASL    `key:"sasl" for:"kafka"`

	Limit int `key:"limit" for:"console" min:"0"`
}
