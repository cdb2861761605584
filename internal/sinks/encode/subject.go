package encode

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"lakehouse.example/ingest/internal/format/registry"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

const requestTimeout = 10 * time.Second

// subject is one subject of a registry.
type subject struct {
	client *sr.Client
	name   string
	// address is the registry's URL without any credentials.
	address string
}

func newSubject(settings spec.Registry, name string) (*subject, error) {
	client, address, err := registry.Connect(settings, &http.Client{Timeout: requestTimeout})
	if err != nil {
		return nil, err
	}
	return &subject{client: client, name: name, address: address}, nil
}

// latest returns the zero schema if there is no such subject.
func (s *subject) latest(ctx context.Context) (sr.SubjectSchema, error) {
	const latest, noSubject = -1, 40401
	found, err := s.client.SchemaByVersion(ctx, s.name, latest)
	if response, ok := errors.AsType[*sr.ResponseError](err); ok && response.ErrorCode == noSubject {
		return sr.SubjectSchema{}, nil
	}
	return found, s.explain("read", err)
}

func (s *subject) register(ctx context.Context, schema sr.Schema) (id int, err error) {
	const next = -1
	id, err = s.client.RegisterSchema(ctx, s.name, schema, next, next)
	return id, s.explain("register", err)
}

// reference is a schema that another uses by name.
type reference struct{ name, text string }

// references appends to found those that a schema uses, each after those that it uses itself.
func (s *subject) references(ctx context.Context, of sr.Schema, found []reference) ([]reference, error) {
	for _, named := range of.References {
		if slices.ContainsFunc(found, func(r reference) bool { return r.name == named.Name }) {
			continue
		}
		used, err := s.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), named.Subject, named.Version)
		if err != nil {
			return nil, s.explain("read the reference "+named.Name+" of", err)
		}
		if found, err = s.references(ctx, used.Schema, found); err != nil {
			return nil, err
		}
		found = append(found, reference{named.Name, used.Schema.Schema})
	}
	return found, nil
}

func (s *subject) explain(action string, err error) error {
	if err == nil {
		return nil
	}
	what := fmt.Sprintf("cannot %s the schema %q at %s", action, s.name, s.address)
	response, answered := errors.AsType[*sr.ResponseError](err)
	if !answered {
		return fmt.Errorf("%s: %w", what, err)
	}
	status := response.StatusCode
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		// The answer's body may quote the login.
		return failure.Settingf("schema_registry",
			"%s: HTTP %d; check the username, the password and this user's rights", what, status)
	case http.StatusConflict, http.StatusUnprocessableEntity:
		return failure.Settingf("schema_registry", "%s: %w; register a version yourself", what, err)
	default:
		return fmt.Errorf("%s: HTTP %d: %w", what, status, err)
	}
}
