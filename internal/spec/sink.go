package spec

import "time"

// Sink is the sink section. A "for" tag lists the types that take the key.
type Sink struct {
	Type   string `key:"type" one_of:"delta postgres mysql kafka files console python go"`
	Shared bool   `key:"shared" for:"delta postgres mysql kafka files"`
	// Key is nil when the file has none, and empty for key: [].
	Key         []string `key:"key" for:"delta postgres mysql"`
	MergeSchema bool     `key:"merge_schema" for:"delta postgres mysql"`
	History     bool     `key:"history" for:"delta postgres mysql"`

	Path           string            `key:"path" for:"delta files"`
	S3             *S3               `key:"s3" for:"delta files"`
	PartitionBy    []string          `key:"partition_by" for:"delta files"`
	Compression    string            `key:"compression" for:"delta files" one_of:"snappy zstd gzip none"`
	TargetFileSize Size              `key:"target_file_size" for:"delta files" min:"1"`
	Properties     map[string]string `key:"properties" for:"delta"`
	AutoCompact    bool              `key:"auto_compact" for:"delta"`
	AutoVacuum     bool              `key:"auto_vacuum" for:"delta"`
	ClusterBy      []string          `key:"cluster_by" for:"delta"`
	// DeletionVectors is nil when the table's property decides.
	DeletionVectors *bool `key:"deletion_vectors" for:"delta"`

	URL   Secret `key:"url" for:"postgres mysql"`
	Table string `key:"table" for:"postgres mysql delta"`

	Brokers    []string `key:"brokers" for:"kafka"`
	Topic      string   `key:"topic" for:"kafka"`
	MessageKey []string `key:"message_key" for:"kafka"`
	TLS        *TLS     `key:"tls" for:"kafka"`
	SASL       *SASL    `key:"sasl" for:"kafka"`

	Format           string    `key:"format" for:"kafka files" one_of:"json avro protobuf binary parquet csv"`
	SchemaRegistry   *Registry `key:"schema_registry" for:"kafka"`
	Message          string    `key:"message" for:"kafka"`
	MessageValue     []string  `key:"message_value" for:"kafka"`
	MessageHeaders   string    `key:"message_headers" for:"kafka"`
	MessageTimestamp string    `key:"message_timestamp" for:"kafka"`

	Limit int `key:"limit" for:"console" min:"0"`

	Function string            `key:"function" for:"python go"`
	Timeout  time.Duration     `key:"timeout" for:"python"`
	Options  map[string]string `key:"options" for:"go"`
	// PythonName is Function, taken apart.
	PythonName PythonName
}
