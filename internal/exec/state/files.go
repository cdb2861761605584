package state

import (
	"bytes"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/report/failure"
)

// File is what a checkpoint keeps about one of a table's files.
type File struct {
	Name   string
	Size   int64
	CRC32C uint32
	// Rows counts the entries, and Expiry is the watermark that frees the last of them.
	Rows, Expiry int64
	// Note says where the file stands among the table's. That of the last also has the table's totals.
	Note string
}

// Files returns all that the table needs, after Commit.
func (t *Table) Files() (files []File) {
	all := t.tree.Files()
	for i, info := range all {
		note := info.Note()
		if i == len(all)-1 {
			note = info.Note(t.held, slices.Max(append([]int64{0}, t.Arrivals...)), t.tree.Credit)
		}
		files = append(files, File{info.Name, info.Size, info.CRC32C, info.Rows, info.Expiry, note})
	}
	return files
}

// Open gives an empty table the files that it had at a watermark. It reads next to nothing of them, unless the
// query has been edited so that they must be written anew. Call the part's Resume when all its tables are open.
func (t *Table) Open(files []File, watermark int64) error {
	t.watermark = watermark
	if len(files) == 0 {
		return nil
	}
	infos, totals := make([]lsm.Info, len(files)), []int64(nil)
	for i, f := range files {
		var err error
		infos[i] = lsm.Info{Name: f.Name, Size: f.Size, CRC32C: f.CRC32C, Rows: f.Rows, Expiry: f.Expiry}
		if totals, err = infos[i].ReadNote(f.Note); err != nil {
			return failure.Permanent(err)
		}
	}
	if len(totals) != 3 {
		return failure.Permanent(fmt.Errorf("the note on the state file %s lacks its totals", files[len(files)-1].Name))
	}
	stored := lsm.Open(t.options(), infos, watermark)
	t.isSpilled, t.held, stored.Credit = true, totals[0], totals[2]
	t.raiseArrivals(totals[1])
	header, err := stored.StoredHeader()
	if err != nil || t.asMap != nil || bytes.Equal(header, stored.Header) && t.Fit.Keys == nil {
		t.tree = stored
		return err
	}
	defer stored.Close()
	return t.rewrite(stored, header)
}

func (t *Table) raiseArrivals(arrivals int64) {
	for shard := range t.Arrivals {
		t.Arrivals[shard] = max(t.Arrivals[shard], arrivals)
	}
}

// rewrite copies the entries of files that have other keys or columns than the table.
func (t *Table) rewrite(stored *lsm.Tree, header []byte) error {
	fields, err := parseHeader(header)
	if err != nil {
		return err
	}
	if err := stored.SortLogs(); err != nil {
		return err
	}
	w := t.newWriter()
	err = t.decodeAs(fields, stored.All(), func(rows *Rows) error {
		return w.encode(t.fit(rows, fields, t.Columns))
	})
	if err != nil {
		return err
	}
	err = w.close()
	t.tree.Free(t.watermark)
	return err
}
