package lsm

import (
	"slices"
)

// Sorting is most of the cost of a save, and is wasted on entries that expire before anything looks for them, as
// those of short windows and joins do while a job catches up. They go to a log: a file of pieces of entries in any
// order and in the owner's own form, with no index. A log is sorted only if it is ever to be searched or merged.

func (i *Info) isLog() bool { return i.indexBytes == 0 }

func (r *run) isLog() bool { return len(r.files) > 0 && r.files[0].isLog() }

// Log is Add for so many entries that will soon expire, the last of them at expiry. pack appends them as
// Options.Unpack reads them. None may be a deletion, and no entry of their names may be added after them until Flush.
func (t *Tree) Log(count, expiry int64, pack func(dst []byte) []byte) error {
	if t.log == nil {
		t.log = &writer{tree: t}
	}
	w := t.log
	if w.draft == nil {
		if err := w.beginFile(Position{}); err != nil {
			return err
		}
	}
	w.pending = pack(w.pending)
	w.info.Rows, w.info.Expiry = w.info.Rows+count, max(w.info.Expiry, expiry)
	if len(w.pending) < writeBytes {
		return nil
	}
	return w.endPiece()
}

// endPiece makes one of all that is pending.
func (w *writer) endPiece() error {
	w.segments.begin(&Name{}, false)
	w.segments.end(w.seal(0))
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

// logged returns the entries of a log.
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
			if err := f.tree.Unpack(f.header, piece)(visit); err != nil {
				return err
			}
		}
		return nil
	}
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
		files, err := t.writeBuffer(&pending)
		if len(files) > 0 {
			sorted = append(sorted, &run{files: files})
		}
		return err
	}
	err = log.logged()(func(e *Entry) error {
		if e.Expiry <= t.freed {
			return nil
		}
		e.Hash = t.hash(e.Key)
		pending.add(e)
		if pending.size() < t.SortBytes {
			return nil
		}
		return endRun()
	})
	if err == nil {
		err = endRun()
	}
	return sorted, err
}
