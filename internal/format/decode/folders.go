package decode

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Folder is one such as day=2025-03-01, in which Spark, Hive and DuckDB keep a column that the files leave out.
type Folder struct{ Column, Value string }

// FoldersOf returns the folders of that form in a file's name.
func FoldersOf(name string) (folders []Folder) {
	for segment := range strings.SplitSeq(path.Dir(name), "/") {
		column, value, found := strings.Cut(segment, "=")
		if found && column != "" {
			folders = append(folders, Folder{unescape(column), unescape(value)})
		}
	}
	return folders
}

// unescape leaves a % alone that starts no escape, as Spark does.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// IsNull reports whether the folder holds the rows that have no value.
func (f Folder) IsNull() bool { return f.Value == "" || f.Value == "__HIVE_DEFAULT_PARTITION__" }

// WithFolders returns fields with a STRING column for each folder that names none of them.
func WithFolders(fields []schema.Field, folders []Folder) []schema.Field {
	for _, folder := range folders {
		if schema.Index(fields, folder.Column) < 0 {
			fields = append(fields, schema.Field{Name: folder.Column, Type: schema.Of(schema.String)})
		}
	}
	return fields
}

// SetFolders says where the records of the next blocks lie.
func (d *Decoder) SetFolders(folders []Folder) { d.folders = folders }

// fillFromFolders gives a folder's value to the rows that have none of their own. The innermost folder comes first.
func (d *Decoder) fillFromFolders() {
	f := d.batch.format
	for _, folder := range slices.Backward(d.folders) {
		at := schema.Index(d.batch.data, folder.Column)
		if at < 0 || folder.IsNull() || !d.data[at].MayHaveNulls() || d.data[at].Type.Kind.IsNested() {
			continue
		}
		v := d.data[at]
		value := column.New(v.Type)
		parser := cell.Parser{Options: f.cells}
		parser.AlsoISO, parser.Exact = true, false
		if err := parser.Append(value, []byte(folder.Value)); err != nil {
			f.warnOnce("a folder's name gives no value to column "+folder.Column, "cause", err.Error())
			continue
		}
		filled := column.New(v.Type)
		for row := range v.Len {
			if v.IsNull(row) {
				filled.AppendRow(value, 0)
			} else {
				filled.AppendRow(v, row)
			}
		}
		*v = *filled
	}
}
