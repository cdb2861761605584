package randomjob

import (
	"fmt"
	"strings"
	"time"
)

// Times are in microseconds.
const (
	millisecond = 1000
	second      = 1000 * millisecond
	minute      = 60 * second
)

var (
	sourceNames = []string{"a", "b", "c"}
	// The keys have different types, so that a join must convert them.
	keyTypes = map[string]string{"a": "INT", "b": "BIGINT", "c": "DECIMAL(12,2)"}
)

// Source is a stream, a file to each batch.
type Source struct {
	Name, Schema string
	DelaySeconds int64
	Files        [][]Record
	// Changes is its changes section, if it has one.
	Changes string
}

// IsLog reports whether the records are changes that only their place in the stream puts in order.
func (s *Source) IsLog() bool { return s.Changes == byLog }

// Record is one line of a file.
type Record struct {
	ID         string
	Time       int64
	key, value number
	// The rest is for a source with changes.
	changes            string
	version            int
	deletes, truncates bool
}

// JSON returns the record's line. The padding decides how many records make a block.
func (r Record) JSON(padding int) string {
	if r.changes != onlyGrows {
		return r.changeJSON(strings.Repeat(" ", padding))
	}
	return fmt.Sprintf(`{"id":%q,"ts":%q,"k":%s,"v":%s,"padding":"%s"}`+"\n",
		r.ID, time.UnixMicro(r.Time).UTC().Format(time.RFC3339Nano), r.key, r.value, strings.Repeat(" ", padding))
}

// input draws records whose times often lie on, or just beside, the bounds of joins and windows.
func (d *drawing) input(name string, mayBeLate bool) Source {
	s := Source{
		Name: name, Schema: "id STRING, ts TIMESTAMP, k " + keyTypes[name] + ", v BIGINT",
		DelaySeconds: pick[int64](d, 0, 0, 3, 12), Files: make([][]Record, d.MostFiles-d.IntN(d.MostFiles/2+1)),
	}
	disorder := pick[int64](d, 1, 10, 30, 60)
	if d.Closing {
		disorder = pick[int64](d, 1, 1, 3, 10)
	}
	if !mayBeLate {
		s.DelaySeconds = disorder + 1
	}
	now := 1_700_000_000 + d.Int64N(10)
	count := 0
	hasFractions := d.oneIn(3)
	for i := range s.Files {
		for range 1 + d.IntN(12) {
			count, now = count+1, now+pick[int64](d, 0, 0, 1, 1, 2, 3, 9)
			r := Record{
				ID: fmt.Sprint(name, count), Time: (now - d.Int64N(disorder)) * second,
				key: pick(d, null, 1, 1, 2, 2, 3), value: pick(d, null, -2, -1, 0, 1, 1, 2, 3),
			}
			if hasFractions {
				r.Time += pick[int64](d, 0, 0, -1, 1, millisecond, -millisecond, second/2)
			}
			s.Files[i] = append(s.Files[i], r)
		}
	}
	return s
}
