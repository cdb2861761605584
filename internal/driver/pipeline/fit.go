package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
)

// CheckFit fails if the job was edited so that it cannot go on after last. It gives each added output its Horizon.
// With sourcesMoved, a source at another place is left to check that it holds the same input.
func (p *Pipeline) CheckFit(last *Aligned, sourcesMoved bool) error {
	var differences, remedies []string
	for i, from := range last.MovedFrom {
		if from != "" && !sourcesMoved {
			differences = append(differences, fmt.Sprintf("%s changed from %s to %s",
				p.nameOfSource(p.Sources[i]), from, p.Sources[i].Describe()))
			remedies = []string{"If the same input has moved there, run once with --source-moved. "}
		}
	}
	var misfits []string
	for _, o := range p.Outputs {
		_, own := p.States(o, last)
		for _, difference := range own {
			differences = append(differences, p.PrefixOf(o)+difference)
		}
		if len(own) > 0 {
			misfits = append(misfits, o.Name)
		}
	}
	if len(differences) == 0 {
		return p.admitAdded(last)
	}
	reset := "ingest reset"
	if len(p.Outputs) > 1 && len(misfits) > 0 {
		reset += " --output " + strings.Join(misfits, ", and then --output ")
	}
	return failure.Permanentf("the job no longer fits its checkpoint %s:\n  %s\n%sUndo the edit, or start a new "+
		"generation with %s", p.Job.Checkpoint, strings.Join(differences, "\n  "), strings.Join(remedies, ""), reset)
}

func (p *Pipeline) nameOfSource(s *Source) string {
	if len(p.Sources) == 1 {
		return "the source"
	}
	return "the source " + s.Name
}

// PrefixOf starts a message about one of several outputs.
func (p *Pipeline) PrefixOf(o *Output) string {
	if len(p.Outputs) == 1 {
		return ""
	}
	return "output " + o.Name + ": "
}

// admitAdded fails unless each added output can begin at the job's position and write no partial answer.
func (p *Pipeline) admitAdded(last *Aligned) error {
	var refusals []error
	for _, o := range p.Outputs {
		hasRead := func(s *Source) bool { return last.Sources[s.Index].Read > 0 }
		if !last.IsAdded[o.Index] || len(o.Plan.Stateful) == 0 {
			continue
		}
		horizon, isKnown := p.Horizon(o, &last.Record)
		if horizon == plan.NoTime && !slices.ContainsFunc(o.Sources, hasRead) {
			continue
		}
		err := o.Plan.CheckWithholding()
		if slices.ContainsFunc(o.Sources, func(s *Source) bool { return s.Changes != nil && hasRead(s) }) {
			refusals = append(refusals, p.Job.Blame(o.KeyOf("sink"), failure.Permanentf(
				"the output %s is new, and would miss the changes that the job has read.\n"+
					"To read them again for it alone, run: ingest reset --output %[1]s --start earliest", o.Name)))
			continue
		}
		if err == nil && !isKnown {
			err = errors.New("the job does not know how far in event time they reach")
		}
		if err == nil {
			last.Outputs[o.Index].Horizon = &horizon
			continue
		}
		refusals = append(refusals, p.Job.Blame(o.KeyOf("sink"), failure.Permanentf(
			"the output %s is new, and would miss the records that the job has read: %w.\n"+
				"To read them again for it alone, run: ingest reset --output %[1]s --start earliest\n"+
				"To go without them, use --start current", o.Name, err)))
	}
	return errors.Join(refusals...)
}

// Horizon returns the latest event time of the records that the job has read of an output's sources.
// If that is not known, it returns the latest that is.
func (p *Pipeline) Horizon(o *Output, r *record.Record) (horizon int64, isKnown bool) {
	horizon, isKnown = plan.NoTime, true
	for _, clock := range o.Plan.Clocks {
		key := p.ClockKey(r, clock)
		latest, found := r.Horizons[key]
		// A view's name may have stood for other input.
		if found && !p.IsUnread(r, clock) {
			horizon = max(horizon, latest)
		}
		for _, other := range r.Outputs {
			horizon = max(horizon, other.Clock.Input(key).Latest)
		}
		isKnown = isKnown && (found || p.IsUnread(r, clock))
	}
	return horizon, isKnown
}

// IsUnread reports whether no batch has read from any of a clock's sources.
func (p *Pipeline) IsUnread(r *record.Record, clock *plan.Clock) bool {
	return !slices.ContainsFunc(clock.Sources,
		func(name string) bool { return r.Sources[p.Source(name).Index].End != nil })
}

// pairing matches an output's stateful steps with those that its checkpoint has.
type pairing struct {
	// steps are the plan's. One that it has twice, as in a view that is read twice, is here once.
	steps  []*graph.State
	stored []record.Step
	taken  map[string]bool
}

// States returns the stored state that each of an output's stateful steps goes on from, or else why they cannot.
func (p *Pipeline) States(o *Output, last *Aligned) (states map[*plan.Node]graph.State, differences []string) {
	naming := plan.Naming{
		Disguise: p.Job.Redact, SourceID: func(name string) int { return last.Sources[p.Source(name).Index].ID },
	}
	m := pairing{stored: last.Outputs[o.Index].Steps, taken: map[string]bool{}}
	identities, byDigest := o.Plan.Identities(), map[string]*graph.State{}
	for _, node := range o.Plan.Stateful {
		if digest := identities[node].Digest; byDigest[digest] == nil {
			byDigest[digest] = &graph.State{Schema: o.Plan.StateSchema(node, naming)}
			m.steps = append(m.steps, byDigest[digest])
		}
	}
	if !last.Outputs[o.Index].IsFresh {
		differences = m.pairAll(last)
	}
	states = map[*plan.Node]graph.State{}
	for _, node := range o.Plan.Stateful {
		states[node] = *byDigest[identities[node].Digest]
	}
	return states, differences
}

func (m *pairing) pairAll(last *Aligned) (differences []string) {
	// Steps that differ only in their filters are told apart by those, or if they too were edited, by their order.
	m.pair(func(now, old plan.StateSchema, fits bool) bool {
		return fits && now.Filters == old.Filters && slices.Equal(now.Sources, old.Sources)
	})
	m.pair(func(_, _ plan.StateSchema, fits bool) bool { return fits })

	// A step over sources that are new has missed nothing, and dedupe over those that are gone holds no row.
	isNew := func(step *graph.State) bool {
		return !slices.ContainsFunc(step.Schema.Sources,
			func(id int) bool { return slices.Contains(last.knownSources, id) })
	}
	isVoid := func(old record.Step) bool {
		isPresent := func(s record.Source) bool { return slices.Contains(old.Sources, s.ID) }
		return old.Kind == plan.KindDedupe && !slices.ContainsFunc(last.Sources, isPresent)
	}
	m.steps = slices.DeleteFunc(m.steps, isNew)
	m.stored = slices.DeleteFunc(slices.Clone(m.stored), isVoid)

	differences = m.pair(func(now, _ plan.StateSchema, _ bool) bool { return !now.IsOptional() })
	for _, step := range m.steps {
		if step.Stored == "" && !step.Schema.IsOptional() {
			differences = append(differences, step.Schema.Added())
		}
	}
	for _, old := range m.stored {
		if !m.taken[old.ID] && !old.IsOptional() {
			differences = append(differences, old.Removed())
		}
	}
	return differences
}

// pair gives each step that has none the first free stored step of its kind that is accepted.
func (m *pairing) pair(accepts func(now, old plan.StateSchema, fits bool) bool) (differences []string) {
	for _, step := range m.steps {
		for _, old := range m.stored {
			if step.Stored != "" || m.taken[old.ID] || old.Kind != step.Schema.Kind {
				continue
			}
			fit, own := step.Schema.FitTo(old.StateSchema)
			if accepts(step.Schema, old.StateSchema, len(own) == 0) {
				step.Stored, step.Fit, m.taken[old.ID] = old.ID, fit, true
				differences = append(differences, own...)
			}
		}
	}
	return differences
}
