// Package datafile reads and writes the data files of a Delta table: their
// names, partitions, statistics and deletion vectors.
package datafile

import (
	"context"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// Folder is a table's files, seen through one version of its metadata.
type Folder struct {
	*deltaschema.Layout
	Store storage.Store
	// PartitionZone is the zone of partition times that name none. It starts as UTC. Nil means that it is unknown.
	PartitionZone *time.Location

	location string
	// indexed is how many leaves get statistics. Negative is all.
	indexed int
	// rowID and rowVersion name the hidden columns of a table that tracks rows.
	rowID, rowVersion string
	// A view's files are under prefix, and end in so many hidden columns.
	prefix    string
	hidden    int
	isStaging bool
}

// NewFolder reads nothing.
func NewFolder(
	ctx context.Context, location string, protocol txlog.Protocol, metadata txlog.Metadata,
) (*Folder, error) {
	store, err := storage.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	layout, err := deltaschema.NewLayout(metadata.SchemaString, metadata.PartitionColumns, metadata.Configuration)
	if err != nil {
		return nil, failure.Permanentf("%s: %w", storage.Display(location), err)
	}
	f := &Folder{
		Layout: layout, Store: store, PartitionZone: time.UTC, location: location, indexed: layout.IndexedColumns(),
	}
	if protocol.Supports("clustering") {
		f.indexed = -1
	}
	f.findRowColumns(protocol, metadata)
	return f, nil
}

// FolderOf returns the Folder of a snapshot of log, if that can be read.
func FolderOf(ctx context.Context, log *txlog.Log, snapshot *txlog.Snapshot) (*Folder, error) {
	if err := snapshot.CheckRead(); err != nil {
		return nil, err
	}
	return NewFolder(ctx, log.Location(), snapshot.Protocol(), snapshot.Metadata())
}

func (f *Folder) dataFields() []schema.Field { return deltaschema.Pick(f.Fields, f.Data) }

func (f *Folder) String() string { return storage.Display(f.location) }

var absolute = regexp.MustCompile(`^(?:/|[a-zA-Z][a-zA-Z0-9+.-]*:/)`)

// Decode turns a path of the log into a name within the table's folder, or else into an absolute path or URL.
func Decode(uri string) (name string, relative bool) {
	name, err := url.PathUnescape(uri)
	if err != nil {
		name = uri // Some early writers left a % as it was.
	}
	return strings.TrimPrefix(name, "./"), !absolute.MatchString(uri)
}

// locate finds the object behind a path of the log.
func (f *Folder) locate(ctx context.Context, uri string) (storage.Store, string, error) {
	name, relative := Decode(uri)
	if relative {
		return f.Store, name, nil
	}
	scheme, rest, _ := strings.Cut(name, ":")
	switch address, isCloud := storage.CloudURL(name); {
	case isCloud:
		name = address
	case storage.IsCloud(f.location) || scheme != "file" && !strings.HasPrefix(name, "/"):
		return nil, "", failure.Permanentf("%s refers to %s, which cannot be reached from there", f, name)
	case scheme == "file":
		name = filepath.Clean(rest)
	}
	parent, name := path.Split(name)
	store, err := storage.Open(ctx, storage.Beside(f.location, parent))
	return store, name, err
}

// Discard deletes files that this process wrote and that no commit can hold. What it cannot delete is left to vacuum.
func (f *Folder) Discard(ctx context.Context, files []*txlog.Add) {
	names := make([]string, len(files))
	for i, file := range files {
		names[i], _ = Decode(file.Path)
	}
	if len(names) > 0 {
		_ = f.Store.Delete(ctx, names...)
	}
}
