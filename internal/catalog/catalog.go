// Package catalog finds Delta tables by name in AWS Glue or Unity Catalog, and registers those that a job writes.
//
// A catalog holds only a table's place and a copy of its columns. The table's own log
// stays the truth: a job commits there first, and the entry follows (keeper.go).
package catalog

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

// Catalog is one job's.
type Catalog struct {
	service service
	// form shows how a name is written.
	form string
}

// service is what differs between the catalogs. A name has as many parts as its catalog wants.
type service interface {
	fmt.Stringer
	// find returns nil if there is no such table.
	find(ctx context.Context, name []string) (*entry, error)
	// checkParent fails if the database or schema of a new table is missing.
	checkParent(ctx context.Context, name []string) error
	// borrow has the catalog's credentials serve a table's folder, if it hands out any. found is nil for a new table.
	borrow(ctx context.Context, name []string, path string, found *entry, writes bool) error
	register(ctx context.Context, name []string, path string, table definition) error
	// setColumns does nothing if they are current.
	setColumns(ctx context.Context, name []string, found *entry, table definition) error
}

// entry is a table as its catalog has it.
type entry struct {
	location string
	// kind is "delta", or says what else it is.
	kind string
	// isManaged is set if only the catalog may commit to the table.
	isManaged bool
	// text is the catalog's own JSON.
	text []byte
}

const delta = "delta"

// New checks a catalog's settings. It does no I/O. Glue takes its region and role from the job's s3 section.
func New(settings spec.Catalog, s3 *spec.S3) (*Catalog, error) {
	address, err := url.Parse(settings.URL)
	isValid := err == nil && address.Host != "" && address.User == nil &&
		(address.Scheme == "http" || address.Scheme == "https")
	switch {
	case settings.URL != "" && !isValid:
		return nil, failure.Settingf("url", "catalog.url must be one such as https://example.com, without a login")
	case settings.Type == "glue":
		return &Catalog{newGlue(settings.URL, s3), "database.table"}, nil
	default:
		return &Catalog{newUnity(settings), "catalog.schema.table"}, nil
	}
}

// CheckName returns an error if no table of the catalog could have the name.
func (c *Catalog) CheckName(name string) error {
	_, err := c.split(name)
	return err
}

func (c *Catalog) split(name string) ([]string, error) {
	parts := strings.Split(strings.ReplaceAll(name, "`", ""), ".")
	for _, part := range parts {
		if part == "" || len(parts) != strings.Count(c.form, ".")+1 {
			return nil, failure.Permanentf("%q does not name a table of %s; write %s", name, c.service, c.form)
		}
	}
	return parts, nil
}

// Locate returns the path of a table that a job reads.
func (c *Catalog) Locate(ctx context.Context, name string) (string, error) {
	return c.locate(ctx, name, "", false)
}

// LocateSink returns the path of a table that a job writes. One that is not registered yet needs a path of its own.
func (c *Catalog) LocateSink(ctx context.Context, name, path string) (string, error) {
	return c.locate(ctx, name, path, true)
}

func (c *Catalog) locate(ctx context.Context, name, path string, writes bool) (string, error) {
	parts, err := c.split(name)
	if err != nil {
		return "", err
	}
	found, err := c.service.find(ctx, parts)
	switch {
	case err != nil:
	case found != nil:
		path, err = c.pathOf(name, found, path, writes)
	case path != "":
		err = c.service.checkParent(ctx, parts)
	case writes:
		err = failure.Permanentf("%s has no table %s; correct the name, or add path to create it there",
			c.service, name)
	default:
		err = failure.Permanentf("%s has no table %s; correct the name", c.service, name)
	}
	if err == nil && storage.IsCloud(path) {
		err = c.service.borrow(ctx, parts, path, found, writes)
	}
	return path, err
}

// pathOf checks an entry, also against the path that the job gives, if it does.
func (c *Catalog) pathOf(name string, found *entry, given string, writes bool) (string, error) {
	path, isReachable := plainPath(found.location)
	switch {
	case found.kind != delta:
		return "", failure.Permanentf("%s is no Delta table in %s, but %s; name another", name, c.service, found.kind)
	case !isReachable:
		return "", failure.Permanentf("%s is at %q, which is neither a local path nor %s", name, found.location,
			storage.Schemes)
	case writes && found.isManaged:
		return "", failure.Permanentf("%s is a managed table, whose commits %s owns; "+
			"write to an external table, which a sink with a new name and a path creates", name, c.service)
	case given != "" && given != path:
		return "", failure.Permanentf("%s has %s at %s, and the sink's path is %s; remove path, or choose another name",
			c.service, name, path, given)
	default:
		return path, nil
	}
}

// plainPath writes a location as a job's paths are.
func plainPath(location string) (path string, isReachable bool) {
	if address, isCloud := storage.CloudURL(location); isCloud {
		return strings.TrimRight(address, "/"), true
	}
	if address, err := url.Parse(location); err == nil && address.Scheme == "file" {
		location = address.Path
	}
	return filepath.Clean(location), filepath.IsAbs(location)
}

// locationOf is the opposite of plainPath.
func locationOf(path string) string {
	if storage.IsCloud(path) {
		return path
	}
	return (&url.URL{Scheme: "file", Path: path}).String()
}

// errFixedColumns means that a catalog does not let this user change a table's columns.
var errFixedColumns = errors.New("the catalog does not take the table's new columns")

// update registers a table, or brings its columns up to date.
func (c *Catalog) update(ctx context.Context, name, path string, table definition) error {
	parts, err := c.split(name)
	if err != nil {
		return err
	}
	found, err := c.service.find(ctx, parts)
	if err == nil && found == nil {
		if err = c.service.register(ctx, parts, path, table); !isConflict(err) {
			return err
		}
		found, err = c.service.find(ctx, parts)
	}
	if err != nil || found == nil {
		return err
	}
	if _, err := c.pathOf(name, found, path, true); err != nil {
		return err
	}
	err = c.service.setColumns(ctx, parts, found, table)
	if failure.IsPermanent(err) {
		return fmt.Errorf("%w: %w", errFixedColumns, err)
	}
	return err
}
