package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/txlog"
)

// world is a schedule whose judge is a model that follows each batch.
type world struct {
	*scheduler
	*scenario

	arrived     map[*source]int
	model       *model
	lastDecided int64
	// readers follows the scenario's outputs, and ends with the rejects table.
	readers []*reader
	// wanted are the outputs that the job file has now. A run has asked for a reset of refused, unless that is nil.
	wanted  []*output
	refused *output
}

func newWorld(t *testing.T, random *rand.Rand, s *scenario) *world {
	w := &world{
		scenario: s, arrived: map[*source]int{}, model: newModel(s), lastDecided: -1,
		wanted: s.outputs[:min(len(s.outputs), 3)],
	}
	w.scheduler = newScheduler(t, random, w)
	for _, o := range s.outputs {
		own := &reader{folder: o.folder, decode: decodeOutput, history: w.model.outputs[o].history}
		w.readers = append(w.readers, own)
	}
	rejects := &reader{folder: s.checkpointFolder() + "/rejects", decode: decodeRejects, history: w.model.rejects}
	w.readers = append(w.readers, rejects)
	w.openReaders()
	return w
}

func (w *world) openReaders() {
	for _, r := range w.readers {
		log, err := txlog.Open(w.direct, "s3://"+r.folder, silent)
		w.must(err)
		r.log = log
		r.store = storage.Sub(w.store, r.folder)
		r.decoded = map[string][]string{}
	}
}

// begin starts a process that has an edit.
func (w *world) begin(a *actor, work func(context.Context) error) *actor {
	a.beganAfter, a.purpose = w.lastDecided, fmt.Sprint(a.edit, a.reset)
	return w.spawn(a, work)
}
