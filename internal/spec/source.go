package spec

import "time"

// Source is the source section. A "for" tag lists the types that take the key.
// A zero value means that the key was not given.
type Source struct {
	Type string `key:"type" one_of:"kafka files delta rate socket go"`

	Format string `key:"format" for:"kafka files socket" one_of:"json csv parquet avro protobuf text binary"`

	Changes *Changes `key:"changes"`

	Schema          string    `key:"schema" for:"kafka files socket"`
	TimestampFormat string    `key:"timestamp_format" for:"kafka files socket"`
	SchemaFile      string    `key:"schema_file" for:"kafka files" path:"local"`
	SchemaRegistry  *Registry `key:"schema_registry" for:"kafka"`
	Message         string    `key:"message" for:"kafka files"`

	DateFormat       string `key:"date_format" for:"kafka files socket"`
	DecimalSeparator string `key:"decimal_separator" for:"kafka files socket"`
	Delimiter        string `key:"delimiter" for:"kafka files socket"`
	Escape           string `key:"escape" for:"kafka files socket"`
	NullValue        string `key:"null_value" for:"kafka files socket"`
	ShortRows        string `key:"short_rows" for:"kafka files socket" one_of:"reject fill"`
	Comment          string `key:"comment" for:"files"`
	BlankRows        string `key:"blank_rows" for:"files" one_of:"skip keep"`
	Header           *bool  `key:"header" for:"files"`
	TotalRows        string `key:"total_rows" for:"files" one_of:"skip keep"`
	Encoding         string `key:"encoding" for:"files"`

	// Quote is empty, and not nil, for CSV that has no quoting.
	Quote *string `key:"quote" for:"kafka files socket"`
	// EventTime is the watermark's column, if the job has one.
	EventTime string

	// Path is absolute or a cloud's URL. S3 holds the job's settings under the source's own.
	Path             string `key:"path" for:"files delta"`
	TableName        string `key:"table" for:"delta"`
	S3               *S3    `key:"s3" for:"files delta"`
	MaxFilesPerBatch int    `key:"max_files_per_batch" for:"files delta" min:"1"`
	OrderedNames     bool   `key:"ordered_names" for:"files"`
	OnDamagedFile    string `key:"on_damaged_file" for:"files" one_of:"fail reject"`
	// Folders are globs, relative to the part of Path that has none. If there are any, only they are listed.
	Folders []string `key:"folders" for:"files"`
	// Own holds the job file and the places that the job writes, which are never its input.
	Own []string

	Start Text `key:"start" for:"kafka files"`

	Brokers            []string `key:"brokers" for:"kafka"`
	Topics             []string `key:"topics" for:"kafka"`
	TopicPattern       string   `key:"topic_pattern" for:"kafka"`
	MaxRecordsPerBatch int      `key:"max_records_per_batch" for:"kafka" min:"1"`
	OnDataLoss         string   `key:"on_data_loss" for:"kafka delta" one_of:"fail skip"`
	TLS                *TLS     `key:"tls" for:"kafka"`
	SASL               *SASL    `key:"sasl" for:"kafka"`
	ReportOffsetsTo    string   `key:"report_offsets_to" for:"kafka"`

	StartingVersion   string `key:"starting_version" for:"delta"`
	StartingTimestamp string `key:"starting_timestamp" for:"delta"`
	IgnoreDeletes     bool   `key:"ignore_deletes" for:"delta"`
	IgnoreChanges     bool   `key:"ignore_changes" for:"delta"`
	SkipChangeCommits bool   `key:"skip_change_commits" for:"delta"`

	PartitionTimezone *time.Location `key:"partition_timezone" for:"delta"`

	RowsPerSecond int    `key:"rows_per_second" for:"rate" min:"1"`
	Address       string `key:"address" for:"socket"`

	Function string            `key:"function" for:"go"`
	Options  map[string]string `key:"options" for:"go"`
}

// Text is a value that may also be written as a YAML mapping, which arrives as JSON.
type Text string

// Registry is a schema_registry section.
type Registry struct {
	URL      Secret `key:"url"`
	Username string `key:"username"`
	Password Secret `key:"password"`
}
