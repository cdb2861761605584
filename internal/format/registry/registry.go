// Package registry reads messages that are framed with the id of their schema in
// a Confluent schema registry, and writes them as JSON.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/protobuf"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	requestTimeout = 10 * time.Second
	// doubtUnknownAfter is how long an id that the registry did not know is taken to stay unknown.
	doubtUnknownAfter = time.Minute
)

// Failure is an error that is no fault of the record being read.
type Failure struct{ error }

func (f Failure) Unwrap() error { return f.error }

// Registry holds the schemas fetched so far. It is safe for concurrent use.
type Registry struct {
	client *sr.Client
	// address is the URL without any credentials.
	address string
	format  string

	mutex   sync.RWMutex
	schemas map[int]*entry
}

// entry is a compiled schema, or why records that name its id cannot be read.
type entry struct {
	avro     *avro.Schema
	protobuf *protobuf.File
	err      error
	fetched  time.Time
}

// New checks the settings of a registry whose records have the given format. It does no I/O.
func New(settings spec.Registry, format string) (*Registry, error) {
	address, err := url.Parse(string(settings.URL))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, failure.Settingf("schema_registry.url", "schema_registry needs a url that starts with http:// or https://")
	}
	username, password := settings.Username, string(settings.Password)
	if address.User != nil && username == "" {
		username = address.User.Username()
		password, _ = address.User.Password()
	}
	address.User = nil
	r := &Registry{address: strings.TrimRight(address.String(), "/"), format: format, schemas: map[int]*entry{}}
	options := []sr.ClientOpt{sr.URLs(r.address), sr.HTTPClient(&http.Client{Timeout: requestTimeout, Transport: retrying{}})}
	if username != "" {
		options = append(options, sr.BasicAuth(username, password))
	}
	r.client, err = sr.NewClient(options...)
	return r, err
}

// AppendJSON appends a framed message as JSON.
func (r *Registry) AppendJSON(ctx context.Context, dst, message []byte) ([]byte, error) {
	var header sr.ConfluentHeader
	id, body, err := header.DecodeID(message)
	switch framed := err == nil; {
	case r.format == "json" && framed:
		return append(dst, body...), nil
	case r.format == "json":
		return append(dst, message...), nil
	case !framed:
		return dst, errors.New("the record does not start with a zero byte and a schema id; for bare messages, use schema_file")
	}
	writer, err := r.byID(ctx, id)
	if err != nil {
		return dst, err
	}
	if writer.avro != nil {
		return writer.avro.AppendJSON(dst, body)
	}
	const deepestMessage = 100
	indexes, body, err := header.DecodeIndex(body, deepestMessage)
	if err != nil {
		return dst, fmt.Errorf("the record has no valid message indexes after its schema id: %w", err)
	}
	kind, err := writer.protobuf.At(indexes)
	if err != nil {
		return dst, err
	}
	return kind.AppendJSON(dst, body)
}

func (r *Registry) byID(ctx context.Context, id int) (*entry, error) {
	r.mutex.RLock()
	known := r.schemas[id]
	r.mutex.RUnlock()
	if known != nil && (known.err == nil || time.Since(known.fetched) < doubtUnknownAfter) {
		return known, known.err
	}
	found := &entry{}
	switch registered, err := r.client.SchemaByID(ctx, id); {
	case isMissing(err):
		found.err = fmt.Errorf("the schema registry at %s has no schema with the record's id, %d", r.address, id)
	case err != nil:
		return nil, Failure{r.explain(err)}
	case !strings.EqualFold(registered.Type.String(), r.format):
		found.err = fmt.Errorf("the record's schema, id %d, is %s, and format is %s", id, registered.Type, r.format)
	default:
		if found, err = r.compile(ctx, registered); err != nil {
			return nil, Failure{fmt.Errorf("schema id %d: %w", id, err)}
		}
	}
	found.fetched = time.Now()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.schemas[id] = found
	return found, found.err
}

// Columns returns those of the latest schema of a topic's values. For Protobuf, message picks one.
func (r *Registry) Columns(ctx context.Context, topic, message string) ([]schema.Field, error) {
	const latest = -1
	subject := topic + "-value"
	registered, err := r.client.SchemaByVersion(ctx, subject, latest)
	switch {
	case isMissing(err):
		return nil, failure.Settingf("schema_registry", "the registry has no subject %q to take the columns from; declare them in schema", subject)
	case err != nil:
		return nil, r.explain(err)
	case !strings.EqualFold(registered.Type.String(), r.format):
		return nil, failure.Settingf("format", "the schema of %q is %s, and format is %s", subject, registered.Type, r.format)
	}
	compiled, err := r.compile(ctx, registered.Schema)
	if err != nil {
		return nil, fmt.Errorf("subject %q: %w", subject, err)
	}
	if compiled.avro != nil {
		return compiled.avro.Fields(), nil
	}
	kind, err := compiled.protobuf.Named(message)
	if err != nil {
		return nil, failure.Settingf("message", "%w", err)
	}
	return kind.Fields(), nil
}

func (r *Registry) compile(ctx context.Context, registered sr.Schema) (*entry, error) {
	references := references{texts: map[string]string{}}
	if err := r.fetchReferences(ctx, registered, &references); err != nil {
		return nil, err
	}
	var compiled entry
	var err error
	if registered.Type == sr.TypeAvro {
		compiled.avro, err = avro.Parse(registered.Schema, references.ordered...)
	} else {
		compiled.protobuf, err = protobuf.Compile(ctx, registered.Schema, references.texts)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return &compiled, failure.Permanent(err)
}

// references are the schemas that another uses: by name, and with each after those that it uses.
type references struct {
	texts   map[string]string
	ordered []string
}

func (r *Registry) fetchReferences(ctx context.Context, of sr.Schema, found *references) error {
	for _, reference := range of.References {
		if _, fetched := found.texts[reference.Name]; fetched {
			continue
		}
		used, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return fmt.Errorf("its reference %q: %w", reference.Name, r.explain(err))
		}
		found.texts[reference.Name] = used.Schema.Schema
		if err := r.fetchReferences(ctx, used.Schema, found); err != nil {
			return err
		}
		found.ordered = append(found.ordered, used.Schema.Schema)
	}
	return nil
}

// isMissing is true only for the registry's own word. A proxy's 404 says nothing about a schema.
func isMissing(err error) bool {
	const noSubject, noVersion, noSchema = 40401, 40402, 40403
	response, ok := errors.AsType[*sr.ResponseError](err)
	return ok && slices.Contains([]int{noSubject, noVersion, noSchema}, response.ErrorCode)
}

func (r *Registry) explain(err error) error {
	response, ok := errors.AsType[*sr.ResponseError](err)
	switch {
	case !ok:
		return fmt.Errorf("the schema registry cannot be reached: %w", err)
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return failure.Settingf("schema_registry", "the schema registry at %s refused access (HTTP %d); check its username and password", r.address, response.StatusCode)
	default:
		return fmt.Errorf("the schema registry at %s answered HTTP %d: %w", r.address, response.StatusCode, err)
	}
}
