package plan

import (
	"errors"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
)

// Planning goes on past a mistake, to find the others. What the mistake leaves unknown is marked,
// as an attribute without a node or a partial relation, and whatever uses it fails with errFollows.

// errFollows stands for a mistake that only follows from one that is noted already.
var errFollows = errors.New("follows from an earlier mistake")

// mistakes collects what is wrong with a job.
type mistakes struct {
	noted []error
	// seen holds the mistakes in the query, where a common table is planned at each use.
	seen map[sql.Error]bool
	// failures counts them with their repeats, and with those that only follow from others.
	failures int
}

// passes notes the mistakes in err, if any, under a key of the job file.
func (m *mistakes) passes(key string, err error) bool {
	if err == nil {
		return true
	}
	m.failures++
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			m.passes(key, each)
		}
		return false
	}
	if errors.Is(err, errFollows) || m.full() {
		return false
	}
	if placed, ok := errors.AsType[*sql.Error](err); ok && key == "query" {
		if m.seen[*placed] {
			return false
		}
		m.seen[*placed] = true
	}
	m.noted = append(m.noted, failure.Settingf(key, "%w", err))
	return false
}

// sound is passes for the query.
func (m *mistakes) sound(err error) bool { return m.passes("query", err) }

func (m *mistakes) full() bool { return len(m.noted) >= expr.MostMistakes }

func placeOf(mistake error) sql.Pos {
	if placed, ok := errors.AsType[*sql.Error](mistake); ok {
		return placed.Pos
	}
	return 0
}
