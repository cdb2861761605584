package simulation

import (
	"fmt"
	"maps"
	"slices"
)

// outcome is what a table holds once a batch is published.
type outcome struct {
	rows []string
	// truncates says that the batch also deletes other writers' rows.
	truncates bool
}

// history is a table's outcomes, from the one before any batch.
type history struct{ outcomes []outcome }

func newHistory() *history { return &history{outcomes: []outcome{{}}} }

func (h *history) add(rows []string, truncates bool) {
	h.outcomes = append(h.outcomes, outcome{slices.Sorted(slices.Values(rows)), truncates})
}

func (h *history) newest() []string { return h.outcomes[len(h.outcomes)-1].rows }

// outputModel is an output's life in the job.
type outputModel struct {
	*history
	query *queryModel
	// joinedAt is the batch that last added it, and leftAt the one that last removed it, or -1.
	joinedAt, leftAt int64
	// hadInput is of the last batch that it took part in.
	catchesUp, isFresh, hadInput bool
}

func (m *outputModel) isInJob() bool { return m.joinedAt > m.leftAt }

func (m *outputModel) note(truncates bool) {
	var rows []string
	for _, r := range m.query.rows {
		rows = append(rows, r.String())
	}
	m.add(rows, truncates)
}

// model is an unbroken run over the batches that were decided. From the engine it takes only
// what is a matter of timing: which files a batch has, and which batch closes windows.
type model struct {
	// read counts the files of each source that the job has read.
	read    map[*source]int
	outputs map[*output]*outputModel
	rejects *history
}

func newModel(s *scenario) *model {
	m := &model{read: map[*source]int{}, outputs: map[*output]*outputModel{}, rejects: newHistory()}
	for _, o := range s.outputs {
		m.outputs[o] = &outputModel{history: newHistory(), query: newQueryModel(o, nil, nil), joinedAt: -1, leftAt: -1}
	}
	return m
}

// apply takes a batch that an actor has decided.
func (m *model) apply(a *actor, d *decision) error {
	m.dropRemoved(a.edit, d.ID)
	if d.Content.Reset {
		m.reset(a.edit, a.reset, d.ID)
		return nil
	}
	for _, o := range a.edit.outputs {
		if !m.outputs[o].isInJob() {
			m.begin(o, m.read, d.ID)
		}
	}
	before, isAnyBehind := maps.Clone(m.read), false
	for _, o := range a.edit.outputs {
		isAnyBehind = isAnyBehind || m.outputs[o].catchesUp
	}
	for _, s := range sourcesOf(a.edit.outputs) {
		m.read[s] = d.filesRead(a.edit.nameOfSource(s), d.Content.Sources)
	}
	if isAnyBehind && !maps.Equal(before, m.read) {
		return fmt.Errorf("batch %d reads on while an output catches up", d.ID)
	}
	rejects := slices.Clone(m.rejects.newest())
	for _, o := range a.edit.outputs {
		own, err := m.advance(o, a, d, isAnyBehind)
		if err != nil {
			return fmt.Errorf("batch %d, %s: %w", d.ID, o, err)
		}
		rejects = append(rejects, own...)
	}
	m.rejects.add(rejects, false)
	return nil
}

// dropRemoved forgets the outputs that a job file lacks, and its position in the sources that it lacks.
func (m *model) dropRemoved(e *edit, batch int64) {
	for o, own := range m.outputs {
		if own.isInJob() && !slices.Contains(e.outputs, o) {
			own.leftAt = batch
		}
	}
	read := map[*source]int{}
	for _, s := range sourcesOf(e.outputs) {
		read[s] = m.read[s]
	}
	m.read = read
}

// begin starts a generation of an output, after the given files.
func (m *model) begin(o *output, skipped map[*source]int, batch int64) {
	own := m.outputs[o]
	own.query = newQueryModel(o, skipped, own.query.rows)
	own.catchesUp = false
	own.isFresh = true
	own.hadInput = false
	if !own.isInJob() {
		own.joinedAt = batch
	}
}

func (m *model) reset(e *edit, r *reset, batch int64) {
	chosen, others := e.outputs, []*output(nil)
	if r.only != nil {
		chosen = []*output{r.only}
		others = slices.DeleteFunc(slices.Clone(e.outputs), func(o *output) bool { return o == r.only })
	}
	isShared := func(s *source) bool { return slices.Contains(sourcesOf(others), s) }
	for _, o := range chosen {
		own := m.outputs[o]
		switch {
		case r.resumes:
			m.begin(o, m.read, batch)
		case slices.ContainsFunc(o.sources, isShared):
			m.begin(o, nil, batch)
			own.catchesUp = true
		default:
			m.begin(o, nil, batch)
			for _, s := range o.sources {
				m.read[s] = 0
			}
		}
		if r.truncates {
			own.query.rows = nil
		}
		own.note(r.truncates)
	}
}

// advance gives an output its part of a batch, and returns its rejects.
func (m *model) advance(o *output, a *actor, d *decision, isAnyBehind bool) ([]string, error) {
	own, stored := m.outputs[o], d.output(a.edit.nameOfOutput(o))
	q, ends, hasInput := own.query, map[*source]int{}, false
	for _, s := range o.sources {
		ends[s] = m.read[s]
		if own.catchesUp && stored.CatchUp != nil {
			ends[s] = d.filesRead(a.edit.nameOfSource(s), stored.CatchUp)
		}
		if ends[s] < q.read[s] || ends[s] > min(q.read[s]+1, m.read[s]) {
			return nil, fmt.Errorf("it reads %s up to file %d, after %d", s.folder, ends[s], q.read[s])
		}
		hasInput = hasInput || ends[s] > q.read[s]
	}
	own.catchesUp = own.catchesUp && stored.CatchUp != nil

	watermark := q.nextWatermark(a.edit)
	found := stored.watermark()
	takesPart := hasInput || found != q.watermark || own.isFresh && !stored.Fresh
	// Alone, it would follow its last input with a batch that closes windows.
	mustClose := own.hadInput && watermark > q.watermark && o.mode != passThrough && o.mode != complete
	switch {
	case !takesPart && mustClose && !isAnyBehind:
		return nil, fmt.Errorf("it sits out, though its watermark has reached %d", watermark)
	case !takesPart:
		return nil, nil
	case a.finalizes && !hasInput && found > q.watermark:
		watermark = found
	case found != watermark:
		return nil, fmt.Errorf("its watermark is %d, and alone it would be %d", found, watermark)
	}
	rejects := q.batch(d.ID, a.edit, watermark, ends)
	own.isFresh, own.hadInput = false, hasInput
	own.note(false)
	return rejects, nil
}
