package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// created gives the model any batch that an actor has just decided.
func (w *world) created(a *actor, name string, file []byte) {
	if !strings.HasPrefix(name, w.checkpointFolder()+"/offsets/") {
		return
	}
	var batch struct{ Body decision }
	w.must(json.Unmarshal(file, &batch))
	d := &batch.Body
	w.note(a.name, "decides", fmt.Sprintf("%+v", *d))
	switch {
	case d.ID <= w.lastDecided: // A write that was held up until its batch had been pruned.
		return
	case d.ID != w.lastDecided+1:
		w.must(fmt.Errorf("batch %d follows batch %d", d.ID, w.lastDecided))
	default:
		w.checkPublished()
		w.must(w.model.apply(a, d))
	}
	w.lastDecided = d.ID
}

// checkPublished wants every table, also that of a removed output, to have all the batches that were decided.
func (w *world) checkPublished() {
	for _, r := range w.readers {
		if !slices.Equal(r.history.outcomes[r.outcome].rows, r.history.newest()) {
			w.must(fmt.Errorf("%s lacks a batch up to %d", r.folder, w.lastDecided))
		}
	}
}

// checkTables wants each table that holds one of the named files to be as the model has it after a whole batch.
func (w *world) checkTables(names string) {
	for _, r := range w.readers {
		if strings.Contains(names, r.folder+"/") {
			w.must(r.check(w.direct))
		}
	}
}

// refuses wants no process to call for a person, unless its job file is a person's fault.
func (w *world) refuses(a *actor) {
	w.refused = w.rightlyRefused(a)
	if w.refused == nil {
		w.must(fmt.Errorf("%s exits 2: %w", a.name, a.err))
	}
}

// rightlyRefused returns the output whose reset a run has asked for, if it was one
// that had come back to its old table, or a join that would have missed records.
func (w *world) rightlyRefused(a *actor) *output {
	if a.edit == nil || a.reset != nil {
		return nil
	}
	for _, o := range a.edit.outputs {
		own := w.model.outputs[o]
		wasOutside := !own.isInJob() || own.joinedAt > a.beganAfter
		asks := strings.Contains(a.err.Error(), "ingest reset --output "+a.edit.nameOfOutput(o)) ||
			len(a.edit.outputs) == 1 && strings.Contains(a.err.Error(), "ingest reset")
		if asks && wasOutside && (own.leftAt >= 0 || o.mode == join) {
			return o
		}
	}
	return nil
}

// checkEnd wants the last run to have read all input, and closed and published every window.
func (w *world) checkEnd() {
	// A new reader starts from the log's own checkpoints.
	w.openReaders()
	for _, r := range w.readers {
		w.must(r.check(w.direct))
	}
	w.checkPublished()
	for _, o := range w.wanted {
		own := w.model.outputs[o]
		q := own.query
		if !own.isInJob() { // It was added after the last input, and so has had no batch.
			q = newQueryModel(o, w.model.read, nil)
		}
		for _, s := range o.sources {
			if q.read[s] != len(s.files) {
				w.must(fmt.Errorf("%s has read %d of the %d files of %s", o, q.read[s], len(s.files), s.folder))
			}
		}
		if len(q.unmatched) > 0 {
			w.must(fmt.Errorf("%s still holds %v", o, q.unmatched))
		}
		for g := range q.groups {
			if o.mode != complete && g.start > q.horizon {
				w.must(fmt.Errorf("%s leaves the group %v open", o, g))
			}
		}
	}
}
