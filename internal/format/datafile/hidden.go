package datafile

import (
	"slices"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// The properties of a table that tracks rows.
const (
	RowTracking      = "delta.enableRowTracking"
	RowIDColumn      = "delta.rowTracking.materializedRowIdColumnName"
	RowVersionColumn = "delta.rowTracking.materializedRowCommitVersionColumnName"
)

// ChangeType is the column of a change file that says what happened to a row.
const ChangeType = "_change_type"

// with returns a view of the folder whose files have more columns than the table, at the end.
func (f *Folder) with(hidden ...schema.Field) *Folder {
	view := *f
	view.Layout, view.hidden = f.With(hidden...), len(hidden)
	return &view
}

// OfChanges returns the view for the files of the change data feed, whose last column is [ChangeType].
func (f *Folder) OfChanges() *Folder {
	view := f.with(schema.Field{Name: ChangeType, Type: schema.Of(schema.String)})
	view.prefix, view.indexed = "_change_data/", 0
	return view
}

// TracksRows reports whether a row must keep its id when it is copied or updated.
func (f *Folder) TracksRows() bool { return f.rowID != "" }

// WithRowIDs returns, for a table that tracks rows, the view whose last two columns are a row's id and the version
// that last changed it. Reading fills them in from the log where a file has none; writing a null leaves them to it.
func (f *Folder) WithRowIDs() *Folder {
	long := schema.Of(schema.Long)
	return f.with(schema.Field{Name: f.rowID, Type: long}, schema.Field{Name: f.rowVersion, Type: long})
}

// keepingRowIDs returns the view in which to copy files. Those of a staged batch have no ids yet.
func (f *Folder) keepingRowIDs(files []*txlog.Add) *Folder {
	if f.TracksRows() && slices.ContainsFunc(files, func(file *txlog.Add) bool { return file.BaseRowID != nil }) {
		return f.WithRowIDs()
	}
	return f
}

func (f *Folder) findRowColumns(protocol txlog.Protocol, metadata txlog.Metadata) {
	id := metadata.Configuration[RowIDColumn]
	version := metadata.Configuration[RowVersionColumn]
	if protocol.Supports("rowTracking") && metadata.Enabled(RowTracking) && id != "" && version != "" {
		f.rowID, f.rowVersion = id, version
	}
}

// CheckHiddenNames fails if a column has the name of one that the table's files hold besides.
func (f *Folder) CheckHiddenNames(hasChangeFeed bool) error {
	var reserved []string
	if f.TracksRows() {
		reserved = append(reserved, f.rowID, f.rowVersion)
	}
	if hasChangeFeed {
		reserved = append(reserved, ChangeType, "_commit_version", "_commit_timestamp")
	}
	for _, name := range reserved {
		if schema.Index(f.Fields, name) >= 0 {
			return failure.Permanentf("a table with a change data feed or row tracking keeps the name %s for itself; "+
				"rename the column with AS", name)
		}
	}
	return nil
}

// fillRowIDs gives a chunk's rows the id and version that the log implies, where the file stores none.
func (file *File) fillRowIDs(wanted []schema.Field, chunk Chunk) {
	if !file.folder.TracksRows() || file.add.BaseRowID == nil || file.add.DefaultRowCommitVersion == nil {
		return
	}
	for i, field := range wanted {
		switch field.Name {
		case file.folder.rowID:
			fillNulls(chunk.Columns[i], *file.add.BaseRowID+chunk.first, 1)
		case file.folder.rowVersion:
			fillNulls(chunk.Columns[i], *file.add.DefaultRowCommitVersion, 0)
		}
	}
}

func fillNulls(v *column.Vector, first, step int64) {
	for row, isNull := range v.Nulls {
		if isNull {
			v.Ints[row] = first + step*int64(row)
		}
	}
	v.Nulls = v.Nulls[:0]
}
