package delta

import (
	"context"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/txlog"
)

// fingerprinter tells whether a span's rows differ between snapshots, however they are spread over files.
type fingerprinter struct {
	log  *txlog.Log
	span sink.Span
	// ofFiles holds the last snapshot's part of each file, so that the next reads only what is new.
	ofFiles map[*txlog.Add]uint64
}

// of returns the sum of the hashes of the span's rows.
func (f *fingerprinter) of(ctx context.Context, snapshot *txlog.Snapshot) (sum uint64, err error) {
	if !snapshot.Exists() {
		return 0, nil
	}
	folder, err := datafile.FolderOf(ctx, f.log, snapshot)
	if err != nil {
		return 0, err
	}
	rows, isDated := findRows(folder, f.span)
	if !isDated {
		return 0, nil
	}
	ofFiles := map[*txlog.Add]uint64{}
	for file := range snapshot.Files() {
		part, isKnown := f.ofFiles[file]
		if !isKnown {
			if err := rows.eachHash(ctx, []*txlog.Add{file}, func(hash uint64) { part += hash }); err != nil {
				return 0, err
			}
		}
		ofFiles[file] = part
		sum += part
	}
	f.ofFiles = ofFiles
	return sum, nil
}
