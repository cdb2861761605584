package sinks

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/callback"
	"lakehouse.example/ingest/internal/sinks/console"
	"lakehouse.example/ingest/internal/sinks/delta"
	"lakehouse.example/ingest/internal/sinks/files"
	"lakehouse.example/ingest/internal/sinks/kafka"
	"lakehouse.example/ingest/internal/sinks/mysql"
	"lakehouse.example/ingest/internal/sinks/postgres"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

// Config is what opening a sink takes. The fields from Type on are the keys of a job file's sink section.
type Config struct {
	// Job names the mark.
	Job    string
	Schema *arrow.Schema
	// Zone may be nil, which means UTC.
	Zone *time.Location
	// Staging is a folder or S3 prefix for staged rows, for sinks that have nowhere better.
	Staging string
	// IndexDir is a local folder in which a keyed Delta sink caches indexes of its files. Empty means none.
	IndexDir string
	// Log may be nil, which logs nothing.
	Log *slog.Logger
	// Console is where the console sink prints. Nil means standard output.
	Console io.Writer
	// Title is a line that the console sink prints above each batch. It may be empty.
	Title string
	// OverwriteSchema lets a Replace give a Delta table other columns and partitioning.
	OverwriteSchema bool
	// Deletes says that rows can leave the output. Open then checks that the sink lets them be deleted.
	Deletes bool
	// Deliver, unless nil, takes each batch in place of a sink of any Type. It is at least once.
	Deliver func(ctx context.Context, batch int64, rows arrow.Table) error

	Type        string
	Key         []string
	MergeSchema bool
	// History says that rows may share a Key, and that batches have the mode Revise.
	History bool

	Path           string
	S3             *S3
	PartitionBy    []string
	Compression    string
	TargetFileSize int64
	Properties     map[string]string
	AutoCompact    bool
	AutoVacuum     bool
	ClusterBy      []string
	// DeletionVectors may be nil, which follows the table's property.
	DeletionVectors *bool

	URL, Table string

	Brokers    []string
	Topic      string
	MessageKey []string
	TLS        *TLS
	SASL       *SASL

	Format           string
	SchemaRegistry   *Registry
	Message          string
	MessageValue     []string
	MessageHeaders   string
	MessageTimestamp string

	Limit int
}

// S3 overrides the AWS SDK's own settings.
// Its fields are Endpoint, Region, PathStyle, RoleARN, ExternalID and KMSKeyID.
type S3 spec.S3

// Registry is a schema registry that speaks Confluent's protocol.
type Registry struct{ URL, Username, Password string }

// TLS names PEM files. With none, it uses the system's certificates.
type TLS struct{ CAFile, CertFile, KeyFile string }

// SASL logs in to Kafka.
type SASL struct {
	Mechanism, Username, Password string
	// OAuth is for the mechanism oauthbearer.
	OAuth *OAuth
}

// OAuth says where tokens come from: a URL that takes a client's credentials, or a file that is kept current.
type OAuth struct {
	TokenURL, ClientID, ClientSecret, Scope string
	TokenFile                               string
	Extensions                              map[string]string
}

var openers = map[string]func(context.Context, sink.Config) (sink.Sink, error){
	"delta":    delta.Open,
	"console":  console.Open,
	"files":    files.Open,
	"kafka":    kafka.Open,
	"mysql":    mysql.Open,
	"postgres": postgres.Open,
}

// Open checks what exists against config. It writes nothing: the first Publish creates what is missing.
func Open(ctx context.Context, config Config) (*Sink, error) {
	open := openers[config.Type]
	if config.Deliver != nil {
		open = func(_ context.Context, own sink.Config) (sink.Sink, error) { return callback.Open(own, config.Deliver) }
	}
	if open == nil {
		return nil, failure.Settingf("type", "there is no sink of type %q", config.Type)
	}
	if config.Schema == nil {
		return nil, failure.Permanentf("the sink's configuration has no Schema; give it the columns of the rows")
	}
	columns, err := schema.FromArrow(config.Schema.Fields())
	if err != nil {
		return nil, failure.Permanent(err)
	}
	staging, err := storage.Open(ctx, config.Staging)
	if err != nil {
		return nil, err
	}
	opened, err := open(ctx, sink.Config{
		Job: config.Job, Settings: config.settings(), Columns: columns, Zone: cmp.Or(config.Zone, time.UTC),
		Staging: staging, OverwriteSchema: config.OverwriteSchema, Deletes: config.Deletes,
		Log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), Console: cmp.Or[io.Writer](config.Console, os.Stdout),
		Title: config.Title, IndexDir: config.IndexDir,
	})
	if err != nil {
		return nil, err
	}
	return &Sink{opened}, nil
}

func (c *Config) settings() spec.Sink {
	return spec.Sink{
		Type: c.Type, Key: c.Key, MergeSchema: c.MergeSchema, History: c.History,
		Path: c.Path, S3: (*spec.S3)(c.S3), PartitionBy: c.PartitionBy, Compression: c.Compression,
		TargetFileSize: spec.Size(c.TargetFileSize), Properties: c.Properties,
		AutoCompact: c.AutoCompact, AutoVacuum: c.AutoVacuum, ClusterBy: c.ClusterBy,
		DeletionVectors: c.DeletionVectors,
		URL:             spec.Secret(c.URL), Table: c.Table,
		Brokers: c.Brokers, Topic: c.Topic, MessageKey: c.MessageKey, TLS: (*spec.TLS)(c.TLS),
		SASL: c.SASL.settings(), Format: c.Format, SchemaRegistry: c.SchemaRegistry.settings(), Message: c.Message,
		MessageValue: c.MessageValue, MessageHeaders: c.MessageHeaders, MessageTimestamp: c.MessageTimestamp,
		Limit: c.Limit,
	}
}

func (r *Registry) settings() *spec.Registry {
	if r == nil {
		return nil
	}
	return &spec.Registry{URL: spec.Secret(r.URL), Username: r.Username, Password: spec.Secret(r.Password)}
}

func (s *SASL) settings() *spec.SASL {
	if s == nil {
		return nil
	}
	oauth := cmp.Or(s.OAuth, &OAuth{})
	return &spec.SASL{
		Mechanism: s.Mechanism, Username: s.Username, Password: spec.Secret(s.Password),
		TokenURL: oauth.TokenURL, ClientID: oauth.ClientID, ClientSecret: spec.Secret(oauth.ClientSecret),
		Scope: oauth.Scope, TokenFile: oauth.TokenFile, Extensions: oauth.Extensions,
	}
}
