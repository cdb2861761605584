// Package registry reads messages that are framed with the id of their schema in
// a Confluent schema registry, and writes them as JSON.
//
// A record whose schema is unknown or cannot be used is malformed. Only a registry
// that cannot be asked stops the batch, with a Failure.
package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/protobuf"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// doubtUnusableAfter is how long a schema that was unknown or unusable is taken to stay so.
const doubtUnusableAfter = time.Minute

// Options say what the records are.
type Options struct {
	// Format is avro, protobuf or json, and Message the job's message key.
	Format, Message string
	// Warn is told why a subject's latest version cannot be used.
	Warn func(message, subject string)
	// Connect asks for Avro as the JSON of Kafka Connect, with its schema.
	Connect bool
	// ColumnsOfAvro returns those of records with a schema.
	ColumnsOfAvro func(*avro.Schema) ([]schema.Field, error)
}

// Registry holds the schemas fetched so far. Once it has its columns, it is safe for concurrent use.
type Registry struct {
	client  *client
	options Options
	columns []schema.Field
	// origin is the schema that the columns came from, if they did.
	origin *compiled

	mutex   sync.RWMutex
	writers map[writerKey]*writer
}

// writerKey has the topic, since that decides an id's context and the reader's schema.
type writerKey struct {
	topic string
	id    schemaID
	isKey bool
}

func (k writerKey) subject() string {
	if k.isKey {
		return k.topic + "-key"
	}
	return subjectOf(k.topic)
}

// New checks the settings of a registry. It does no I/O.
func New(settings spec.Registry, options Options) (*Registry, error) {
	client, err := newClient(settings)
	return &Registry{client: client, options: options, writers: map[writerKey]*writer{}}, err
}

func subjectOf(topic string) string { return topic + "-value" }

// Declare says which columns the records go to.
func (r *Registry) Declare(columns []schema.Field) { r.columns = columns }

// Columns returns those of the latest schema of a topic's values, which becomes the reader's schema.
func (r *Registry) Columns(ctx context.Context, topic string) ([]schema.Field, error) {
	subject := subjectOf(topic)
	found, err := r.client.byVersion(ctx, subject, "latest")
	if errors.Is(err, errMissing) {
		return nil, failure.Settingf("schema_registry",
			"the registry has no subject %q to take the columns from; declare them in schema", subject)
	}
	if err == nil && !r.isOfFormat(found) {
		return nil, failure.Settingf("format",
			"the schema of %q is %s, and format is %s", subject, found.Type, r.options.Format)
	}
	var latest compiled
	if err == nil {
		latest, err = r.client.compile(ctx, found)
	}
	switch {
	case IsFailure(err):
		return nil, err
	case err != nil:
		return nil, failure.Settingf("schema_registry", "the latest version of %q gives no columns: %w; "+
			"register a version that does, or declare the columns in schema", subject, err)
	}
	r.origin = &latest
	if latest.avro != nil {
		return r.options.ColumnsOfAvro(latest.avro)
	}
	message, err := latest.protobuf.Named(r.options.Message)
	if err != nil {
		return nil, failure.Settingf("message", "%w", err)
	}
	return message.Fields(), nil
}

func (r *Registry) isOfFormat(found registered) bool {
	return strings.EqualFold(found.Type, r.options.Format)
}

// Record is a value or a key from Kafka.
type Record struct {
	Topic string
	IsKey bool
	// Header is the value of the header of that name, or nil.
	Header []byte
	Value  []byte
}

// AppendJSON appends a record as JSON.
func (r *Registry) AppendJSON(ctx context.Context, dst []byte, record Record) ([]byte, error) {
	frame, body := record.Value, []byte(nil)
	if record.Header != nil {
		frame, body = record.Header, record.Value
	}
	id, afterID, isFramed := cutID(frame)
	switch {
	case r.options.Format == "json" && record.Header != nil:
		return append(dst, body...), nil
	case r.options.Format == "json":
		return append(dst, afterID...), nil
	case !isFramed && record.Header != nil:
		return dst, errors.New("the record's header " + Header + " holds no schema id")
	case !isFramed:
		return dst, errors.New("the record does not start with a schema id, and has none in the header " + Header +
			"; for bare messages, use schema_file")
	}
	w, err := r.writerFor(ctx, writerKey{record.Topic, id, record.IsKey})
	if err != nil {
		return dst, err
	}
	return w.appendJSON(dst, afterID, body)
}

// Flat takes a value that AppendJSON has accepted. It returns its frame, and a quicker way into columns for what
// follows that frame in any value, which may be nil.
func (r *Registry) Flat(
	ctx context.Context, topic string, value []byte, wanted []schema.Field,
) (frame []byte, reader cell.RowReader) {
	id, body, _ := cutID(value)
	if w, err := r.writerFor(ctx, writerKey{topic: topic, id: id}); err == nil {
		body, reader = w.flat(body, wanted)
	}
	return value[:len(value)-len(body)], reader
}

func (r *Registry) writerFor(ctx context.Context, key writerKey) (*writer, error) {
	r.mutex.RLock()
	known := r.writers[key]
	r.mutex.RUnlock()
	if known != nil && (known.err == nil || time.Since(known.fetched) < doubtUnusableAfter) {
		return known, known.err
	}
	w, err := r.fetchWriter(ctx, key)
	if IsFailure(err) {
		return nil, err
	}
	if err != nil {
		w = &writer{err: err, fetched: time.Now()}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.writers[key] = w
	return w, err
}

func (r *Registry) fetchWriter(ctx context.Context, key writerKey) (*writer, error) {
	found, err := r.client.byID(ctx, key.id, key.subject())
	if errors.Is(err, errMissing) {
		return nil, fmt.Errorf("the schema registry at %s has no schema with the record's id, %s; "+
			"check that it is the producer's registry", r.client.address, key.id)
	}
	if err == nil && !r.isOfFormat(found) {
		return nil, fmt.Errorf("the record's schema, id %s, is %s, and format is %s",
			key.id, found.Type, r.options.Format)
	}
	var written compiled
	if err == nil {
		written, err = r.client.compile(ctx, found)
	}
	switch {
	case IsFailure(err):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("the record's schema, id %s, cannot be used: %w; "+
			"restore what it lacks in the registry, or keep such records with format: binary", key.id, err)
	}
	if r.options.Connect {
		reader := avro.NewReader(written.avro, avro.Target{Connect: true})
		return &writer{avro: reader, isBytes: written.avro.IsBytes()}, nil
	}
	latest, err := r.latestFor(ctx, key.topic, written)
	if err != nil {
		return nil, err
	}
	reader := latest
	if r.origin != nil {
		reader = *r.origin
	}
	if written.protobuf != nil {
		target := protobuf.Target{File: reader.protobuf, Columns: r.columns}
		return &writer{file: written.protobuf, target: target, message: r.options.Message}, nil
	}
	target := avro.Target{Schema: reader.avro, Outdated: reader.text != latest.text, Columns: r.columns}
	return &writer{avro: avro.NewReader(written.avro, target), isBytes: written.avro.IsBytes()}, nil
}

// latestFor returns the latest version of a schema's subject, by any of the three usual ways to name one.
// With no such subject it returns the zero schema, and records are read as they were written.
func (r *Registry) latestFor(ctx context.Context, topic string, written compiled) (compiled, error) {
	subjects := []string{subjectOf(topic)}
	if name := written.name(); name != "" {
		subjects = append(subjects, topic+"-"+name, name)
	}
	for _, subject := range subjects {
		var latest compiled
		found, err := r.client.byVersion(ctx, subject, "latest")
		if errors.Is(err, errMissing) || err == nil && !r.isOfFormat(found) {
			continue
		}
		if err == nil {
			latest, err = r.client.compile(ctx, found)
		}
		if err == nil || IsFailure(err) && !isRefused(err) {
			return latest, err
		}
		r.options.Warn("the subject's latest version cannot be used, so older records get none of its defaults or "+
			"new names: "+err.Error(), subject)
		break
	}
	return compiled{}, nil
}
