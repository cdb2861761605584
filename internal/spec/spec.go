// Package spec holds the plain values that a job file's sections become. They know
// nothing of the file, so the packages that take them need not import package job.
package spec

import "time"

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

// Timing holds what a source or a view says of its event time.
type Timing struct {
	Watermark *Watermark `key:"watermark"`
	Dedupe    []string   `key:"dedupe"`
	// WatermarkKey and DedupeKey say where the two stand in the job file, for messages.
	WatermarkKey, DedupeKey string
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

// S3 says how to reach a bucket. What is empty is left to the AWS SDK's own chain.
type S3 struct {
	Endpoint   string `key:"endpoint"`
	Region     string `key:"region"`
	PathStyle  *bool  `key:"path_style"`
	RoleARN    string `key:"role_arn"`
	ExternalID string `key:"external_id"`
	KMSKeyID   string `key:"kms_key_id"`
}

// Catalog is the catalog section.
type Catalog struct {
	Type  string `key:"type" one_of:"glue unity"`
	URL   string `key:"url"`
	Token Secret `key:"token" for:"unity"`
}
