package pipeline

import (
	"slices"

	"lakehouse.example/ingest/internal/report/failure"
)

// continuousMistakes refuses the outputs that cannot let a row through as it comes.
func (p *Pipeline) continuousMistakes() (mistakes []error) {
	if !p.Job.Trigger.Continuous {
		return nil
	}
	const otherwise = "; use a trigger such as 0s, which runs batches back to back"
	for _, o := range p.Outputs {
		switch {
		case o.Sink.Type != "kafka" && o.Sink.Type != "console":
			mistakes = append(mistakes, failure.Settingf("trigger",
				"%sa continuous trigger writes only to kafka or the console, not to %s"+otherwise,
				p.PrefixOf(o), o.Sink.Type))
		case slices.ContainsFunc(o.Sources, func(s *Source) bool { return s.Changes != nil }):
			mistakes = append(mistakes, failure.Settingf("trigger",
				"%sa continuous trigger reads no changes"+otherwise, p.PrefixOf(o)))
		case o.Plan != nil && len(o.Plan.Stateful) > 0:
			mistakes = append(mistakes, failure.Settingf("trigger", "%sa continuous trigger is for a query with no "+
				"state, and this one has an aggregate, a join of streams, a window function or dedupe"+otherwise,
				p.PrefixOf(o)))
		}
	}
	return mistakes
}
