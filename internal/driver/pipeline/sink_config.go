package pipeline

import (
	"os"
	"path/filepath"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/sinks"
)

// sinkConfig returns the part of a sink's configuration that its section of the job file gives.
// The caller adds the rest: the job's name, the schema, the final key, and so on.
func sinkConfig(s spec.Sink) sinks.Config {
	return sinks.Config{
		Type: s.Type, Key: s.Key, MergeSchema: s.MergeSchema, History: s.History,

		Path: s.Path, S3: (*sinks.S3)(s.S3), PartitionBy: s.PartitionBy, Compression: s.Compression,
		TargetFileSize: int64(s.TargetFileSize), Properties: s.Properties,
		AutoCompact: s.AutoCompact, AutoVacuum: s.AutoVacuum, ClusterBy: s.ClusterBy,
		DeletionVectors: s.DeletionVectors,

		URL: string(s.URL), Table: s.Table,

		Brokers: s.Brokers, Topic: s.Topic, MessageKey: s.MessageKey, TLS: (*sinks.TLS)(s.TLS), SASL: sinkSASL(s.SASL),
		Format: s.Format, SchemaRegistry: sinkRegistry(s.SchemaRegistry), Message: s.Message,
		MessageValue: s.MessageValue, MessageHeaders: s.MessageHeaders, MessageTimestamp: s.MessageTimestamp,

		Limit: s.Limit,
	}
}

// indexDir is empty for a job with no state_dir, whose user has no cache folder.
func indexDir(stateDir string) string {
	if stateDir != "" {
		return filepath.Join(stateDir, "keys")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "ingest", "keys")
}

func sinkRegistry(r *spec.Registry) *sinks.Registry {
	if r == nil {
		return nil
	}
	return &sinks.Registry{URL: string(r.URL), Username: r.Username, Password: string(r.Password)}
}

func sinkSASL(s *spec.SASL) *sinks.SASL {
	if s == nil {
		return nil
	}
	oauth := &sinks.OAuth{
		TokenURL: s.TokenURL, ClientID: s.ClientID, ClientSecret: string(s.ClientSecret),
		Scope: s.Scope, TokenFile: s.TokenFile, Extensions: s.Extensions,
	}
	return &sinks.SASL{Mechanism: s.Mechanism, Username: s.Username, Password: string(s.Password), OAuth: oauth}
}
