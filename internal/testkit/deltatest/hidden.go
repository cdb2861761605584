package deltatest

import (
	"slices"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/txlog"
)

func (x *Table) folder() *datafile.Folder {
	x.t.Helper()
	folder, err := datafile.FolderOf(x.Ctx, x.Log(), x.Latest())
	x.Must(err)
	return folder
}

// Feed returns, sorted, the rows of the last commit's change files, each after its type.
func (x *Table) Feed() (changes []string) {
	x.t.Helper()
	commit, err := x.Log().Read(x.Ctx, x.Latest().Version())
	x.Must(err)
	folder := x.folder().OfChanges()
	last := len(folder.Fields) - 1
	for _, file := range commit.ChangeFiles() {
		add := &txlog.Add{Path: file.Path, PartitionValues: file.PartitionValues, Size: file.Size}
		for chunk, err := range folder.Read(x.Ctx, folder.Fields, add) {
			x.Must(err)
			for row := range chunk.Rows {
				line := render.AppendJSONRow(nil, folder.Fields[:last], chunk.Columns[:last], row)
				changes = append(changes, string(chunk.Columns[last].BytesAt(row))+" "+string(line))
			}
		}
	}
	slices.Sort(changes)
	return changes
}

// Tracked is what a table that tracks rows knows of one.
type Tracked struct{ ID, Version int64 }

// Tracking returns that for each row, by the row's JSON.
func (x *Table) Tracking() map[string]Tracked {
	x.t.Helper()
	folder, rows := x.folder().WithRowIDs(), map[string]Tracked{}
	id := len(folder.Fields) - 2
	for chunk, err := range folder.Read(x.Ctx, folder.Fields, slices.Collect(x.Latest().Files())...) {
		x.Must(err)
		for row := range chunk.Rows {
			line := render.AppendJSONRow(nil, folder.Fields[:id], chunk.Columns[:id], row)
			if chunk.Columns[id].IsNull(row) || chunk.Columns[id+1].IsNull(row) {
				x.t.Fatalf("%s has no id or no version", line)
			}
			rows[string(line)] = Tracked{chunk.Columns[id].Ints[row], chunk.Columns[id+1].Ints[row]}
		}
	}
	return rows
}
