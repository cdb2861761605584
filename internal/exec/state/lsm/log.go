package lsm

import (
	"encoding/binary"
	"slices"
)

// Sorting is most of the cost of a save, and is wasted on entries that expire before anything looks for them, as
// those of short windows and joins do while a job catches up. They go to a log: a file of pieces of entries in any
// order, with no index. A log is sorted only if it is ever to be searched or merged.

func (i *Info) isLog() bool { return i.indexBytes == 0 }

func (r *run) isLog() bool { return len(r.files) > 0 && r.files[0].isLog() }

// logWriter writes a log. An entry has its period and its expiry as distances from the last one's in the piece.
type logWriter struct {
	writer
	period, expiry int64
}

// Log is Add for an entry that will soon expire. It may not be a deletion, and no entry of its name may be added after
// it until Flush.
func (t *Tree) Log(e *Entry) error {
	if t.log == nil {
		t.log = &logWriter{writer: writer{tree: t}}
	}
	w := t.log
	if w.draft == nil {
		if err := w.beginFile(Position{}); err != nil {
			return err
		}
	}
	piece := binary.AppendVarint(binary.AppendVarint(w.piece, e.Period-w.period), e.Expiry-w.expiry)
	w.piece = appendSized(appendSized(appendSized(piece, e.Key), e.Subkey), e.Value)
	w.period, w.expiry, w.info.Rows, w.info.Expiry = e.Period, e.Expiry, w.info.Rows+1, max(w.info.Expiry, e.Expiry)
	if len(w.piece) < writeBytes {
		return nil
	}
	return w.endPiece()
}

func (w *logWriter) endPiece() error {
	w.segments.begin(&Name{}, false)
	w.segments.end(w.put(w.piece))
	w.piece, w.period, w.expiry = w.piece[:0], 0, 0
	return w.flush()
}

// CloseLog makes the newest run of what was logged, if anything was.
func (t *Tree) CloseLog() error {
	w := t.log
	if w == nil {
		return nil
	}
	t.log = nil
	if err := w.endPiece(); err != nil {
		return err
	}
	if err := w.putFooter(); err != nil {
		return err
	}
	t.addFresh(w.files)
	return nil
}

// logged returns the entries of a log that have not expired.
func (f *file) logged() Entries {
	return func(visit func(*Entry) error) error {
		if err := f.open(); err != nil {
			return err
		}
		var pieces pieceReader
		for i := range f.segments.len() {
			piece, err := pieces.read(f, f.segments.extent(i))
			if err != nil {
				return err
			}
			if err := f.visitLogged(piece, visit); err != nil {
				return err
			}
		}
		return nil
	}
}

func (f *file) visitLogged(piece []byte, visit func(*Entry) error) error {
	var e Entry
	for p := (parser{rest: piece}); len(p.rest) > 0; {
		e.Period += p.varint()
		e.Expiry += p.varint()
		if e.Key, e.Subkey, e.Value = p.sized(), p.sized(), p.sized(); p.isBroken {
			return f.malformed()
		}
		if e.Expiry <= f.tree.freed {
			continue
		}
		if err := visit(&e); err != nil {
			return err
		}
	}
	return nil
}

// SortLogs must come before any search. Those of the batch under way must have been through Free.
func (t *Tree) SortLogs() error { return t.SortLogsOutlasting(Beginning) }

// SortLogsOutlasting sorts the logs that a watermark will not free.
func (t *Tree) SortLogsOutlasting(watermark int64) error {
	for age := range slices.Backward(t.runs) {
		if !t.runs[age].isLog() || t.runs[age].files[0].Expiry <= watermark {
			continue
		}
		sorted, err := t.sortLog(t.runs[age].files[0])
		if err != nil {
			return err
		}
		closeAll(t.runs[age].files)
		t.runs = slices.Replace(t.runs, age, age+1, sorted...)
	}
	return nil
}

func (t *Tree) sortLog(log *file) (sorted []*run, err error) {
	var pending buffer
	endRun := func() error {
		files, err := t.write(pending.drain, int64(len(pending.items)))
		if len(files) > 0 {
			sorted = append(sorted, &run{files: files})
		}
		return err
	}
	err = log.logged()(func(e *Entry) error {
		e.Hash = t.hash(e.Key)
		if pending.add(e); pending.size() < t.SortBytes {
			return nil
		}
		return endRun()
	})
	if err == nil {
		err = endRun()
	}
	return sorted, err
}
