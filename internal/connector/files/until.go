package files

import (
	"encoding/json"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/report/failure"
)

// passed are the files that another reading has read, or skipped by its start.
type passed struct {
	at      position
	history history
}

// parseUntil returns nil for a reading that has no end.
func parseUntil(place *source.Place) (*passed, error) {
	if place == nil {
		return nil, nil
	}
	until := &passed{}
	err := until.history.load(place.Seen)
	if err == nil && place.Offset != nil {
		err = json.Unmarshal(place.Offset, &until.at)
	}
	if err != nil {
		return nil, failure.Permanentf("the position to read up to is not that of a files source: %w", err)
	}
	if until.at.ThroughBytes != nil {
		until.at.Through = string(until.at.ThroughBytes)
	}
	return until, nil
}

// admits reports whether a file lies before Start.Until.
func (p *passed) admits(name string) bool {
	if p == nil || name <= p.at.Through {
		return true
	}
	_, isKnown := p.history.get(name)
	return isKnown
}
