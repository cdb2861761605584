package plan

import (
	"errors"
	"fmt"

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
	// section is the key of the SQL that is being planned: the output's query, or a view's.
	section string
	// seen holds the mistakes that were noted, since a view or common table is planned at each use.
	seen map[string]bool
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
	identity := fmt.Sprint(key, placeOf(err), err)
	if !m.seen[identity] {
		m.seen[identity] = true
		m.noted = append(m.noted, failure.Settingf(key, "%w", err))
	}
	return false
}

// sound is passes for the SQL that is being planned.
func (m *mistakes) sound(err error) bool { return m.passes(m.section, err) }

// refuse notes a mistake at a step, unless it may only follow from another.
func (p *planner) refuse(step written, format string, args ...any) {
	if !step.isUnsure && !p.timeUnknown {
		p.passes(step.key, sql.Errorf(step.pos, format, args...))
	}
}

// writtenAt notes where a step over r stands.
func (p *planner) writtenAt(pos sql.Pos, r *relation) written {
	return written{key: p.section, pos: pos, isUnsure: r.unplanned, names: r.attributes}
}

func (m *mistakes) full() bool { return len(m.noted) >= expr.MostMistakes }

func placeOf(mistake error) sql.Pos {
	if placed, ok := errors.AsType[*sql.Error](mistake); ok {
		return placed.Pos
	}
	return 0
}
