package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/protobuf"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

const requestTimeout = 10 * time.Second

// Failure is an error that is no fault of the record being read, nor of its schema.
type Failure struct{ error }

func (f Failure) Unwrap() error { return f.error }

// IsFailure reports whether err is, or wraps, a Failure.
func IsFailure(err error) bool {
	_, ok := errors.AsType[Failure](err)
	return ok
}

// errMissing is the registry's own word that it has no such schema.
var errMissing = errors.New("the registry does not have it")

// client fetches and compiles schemas. Any error but a Failure is the schema's.
type client struct {
	http *sr.Client
	// address is the URL without any credentials.
	address string
}

func newClient(settings spec.Registry) (*client, error) {
	connected, address, err := Connect(settings, &http.Client{Timeout: requestTimeout, Transport: retrying{}})
	if err != nil {
		return nil, err
	}
	return &client{http: connected, address: address}, nil
}

// Connect returns the library's client for a registry, and its URL without any credentials. It sends nothing.
func Connect(settings spec.Registry, through *http.Client) (_ *sr.Client, address string, _ error) {
	parsed, err := url.Parse(string(settings.URL))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, "", failure.Settingf("schema_registry.url",
			"schema_registry needs a url that starts with http:// or https://")
	}
	username, password := settings.Username, string(settings.Password)
	if parsed.User != nil && username == "" {
		username = parsed.User.Username()
		password, _ = parsed.User.Password()
	}
	parsed.User = nil
	address = strings.TrimRight(parsed.String(), "/")
	options := []sr.ClientOpt{sr.URLs(address), sr.HTTPClient(through)}
	if username != "" {
		options = append(options, sr.BasicAuth(username, password))
	}
	connected, err := sr.NewClient(options...)
	return connected, address, err
}

// registered is a schema as a registry gives it. Unlike the library's, it takes a type of any name.
type registered struct {
	Subject    string               `json:"subject"`
	Text       string               `json:"schema"`
	Type       string               `json:"schemaType"`
	References []sr.SchemaReference `json:"references"`
}

func (c *client) get(ctx context.Context, path string, params ...sr.Param) (registered, error) {
	found := registered{Type: "AVRO"} // Registries leave that out.
	err := c.http.Do(sr.WithParams(ctx, params...), http.MethodGet, path, nil, &found)
	// A proxy's 404 says nothing about a schema.
	const noSubject, noVersion, noSchema = 40401, 40402, 40403
	response, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case err == nil && found.Text == "":
		err = fmt.Errorf("the schema registry at %s answered with no schema; check its url", c.address)
	case err == nil:
		return found, nil
	case !answered:
		err = fmt.Errorf("the schema registry cannot be reached: %w", err)
	case slices.Contains([]int{noSubject, noVersion, noSchema}, response.ErrorCode):
		return found, errMissing
	case response.StatusCode == http.StatusUnprocessableEntity:
		return found, fmt.Errorf("the registry finds it invalid: %w", err)
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		err = failure.Settingf("schema_registry",
			"the schema registry at %s refused access (%w); check its username and password",
			c.address, refusal{response})
	default:
		err = fmt.Errorf("the schema registry at %s answered HTTP %d: %w", c.address, response.StatusCode, err)
	}
	return found, Failure{err}
}

// refusal shows only the status of an answer, which may quote the login.
type refusal struct{ response *sr.ResponseError }

func (r refusal) Error() string { return fmt.Sprintf("HTTP %d", r.response.StatusCode) }

func (r refusal) Unwrap() error { return r.response }

// isRefused reports whether a Failure is an answer that asking again would not change.
func isRefused(err error) bool {
	response, answered := errors.AsType[*sr.ResponseError](err)
	return answered && !mayPass(response.StatusCode)
}

// byID names the topic's subject, since in a registry with contexts an id alone may mean another schema, or none.
func (c *client) byID(ctx context.Context, id schemaID, subject string) (registered, error) {
	if id.guid != uuid.Nil {
		return c.get(ctx, "/schemas/guids/"+id.guid.String())
	}
	if id.number < 0 {
		return registered{}, errMissing // A registry's answer would look like a proxy's.
	}
	path := "/schemas/ids/" + strconv.Itoa(int(id.number))
	found, err := c.get(ctx, path, sr.Subject(subject))
	if err != nil && (!IsFailure(err) || isRefused(err)) {
		return c.get(ctx, path)
	}
	return found, err
}

func (c *client) byVersion(ctx context.Context, subject, version string, params ...sr.Param) (registered, error) {
	return c.get(ctx, "/subjects/"+url.PathEscape(subject)+"/versions/"+version, params...)
}

// compiled is a schema of either format.
type compiled struct {
	// text tells one version from another.
	text     string
	avro     *avro.Schema
	protobuf *protobuf.File
}

// name returns that of the schema's record, or of its first message.
func (c compiled) name() string {
	if c.avro != nil {
		return c.avro.Name()
	}
	if first := c.protobuf.At(nil); first != nil {
		return first[0].Name()
	}
	return ""
}

func (c *client) compile(ctx context.Context, schema registered) (result compiled, err error) {
	used := references{texts: map[string]string{}}
	if err := c.fetchReferences(ctx, schema, &used); err != nil {
		return result, err
	}
	result.text = schema.Text
	if strings.EqualFold(schema.Type, "avro") {
		result.avro, err = avro.Parse(schema.Text, used.ordered...)
	} else {
		result.protobuf, err = protobuf.Compile(ctx, schema.Text, used.texts)
	}
	if ctx.Err() != nil {
		return result, Failure{ctx.Err()}
	}
	return result, err
}

// references are the schemas that another uses: by name, and with each after those that it uses.
type references struct {
	texts   map[string]string
	ordered []string
}

func (c *client) fetchReferences(ctx context.Context, of registered, found *references) error {
	for _, reference := range of.References {
		if _, fetched := found.texts[reference.Name]; fetched {
			continue
		}
		subject := inContextOf(of.Subject, reference.Subject)
		used, err := c.byVersion(ctx, subject, strconv.Itoa(reference.Version), sr.ShowDeleted)
		if err != nil {
			return fmt.Errorf("its reference %q, version %d of %q: %w", reference.Name, reference.Version, subject, err)
		}
		found.texts[reference.Name], used.Subject = used.Text, subject
		if err := c.fetchReferences(ctx, used, found); err != nil {
			return err
		}
		found.ordered = append(found.ordered, used.Text)
	}
	return nil
}

// inContextOf puts a subject that names no context into that of another, such as :.eu:orders-value.
func inContextOf(other, subject string) string {
	rest, hasContext := strings.CutPrefix(other, ":.")
	if !hasContext || strings.HasPrefix(subject, ":.") {
		return subject
	}
	name, _, _ := strings.Cut(rest, ":")
	return ":." + name + ":" + subject
}
