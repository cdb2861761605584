// Package lineage holds what a checkpoint remembers of how the rows in a sink came to be, for the commands that
// replace them. Its JSON is a stored format.
package lineage

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/spec"
)

// Lineage is small: it grows only when the event time is edited.
type Lineage struct {
	// Dating is that of the newest batch, and Earlier are those of other rows that the sink may hold.
	Dating  Dating `json:"dating,omitzero"`
	Earlier []Era  `json:"earlier,omitempty"`
	// Truncated says that a reset emptied the sink when the generation began. Otherwise, after the first generation,
	// the sink may hold rows whose input the checkpoint no longer counts.
	Truncated bool `json:"truncated,omitempty"`
}

// Dating is the settings that give a record its event time. It is zero for a job with no watermark.
type Dating struct {
	Column          string `json:"column"`
	Expression      string `json:"expression,omitempty"`
	TimestampFormat string `json:"timestamp_format,omitempty"`
	DateFormat      string `json:"date_format,omitempty"`
	Zone            string `json:"zone"`
}

// DatingOf returns a source's dating. The expression passes through disguise, which may hide secrets.
func DatingOf(s spec.Source, watermark *spec.Watermark, zone *time.Location, disguise func(string) string) Dating {
	if watermark == nil {
		return Dating{}
	}
	return Dating{
		Column: strings.ToLower(watermark.Column), Expression: disguise(strings.TrimSpace(watermark.Expression)),
		TimestampFormat: s.TimestampFormat, DateFormat: s.DateFormat, Zone: zone.String(),
	}
}

// Era is a run of batches with one dating. It starts where the one before it ends.
type Era struct {
	Dating Dating `json:"dating"`
	// Batch is its last, and Read and End say how far that had read. Without an End, any record may belong to it.
	Batch int64           `json:"batch"`
	Read  int64           `json:"read,omitempty"`
	End   json.RawMessage `json:"end,omitempty"`
}

// After returns the lineage of a batch with the given dating. l is that of the batch before it, which has the
// given id, and had read so many records up to end.
func (l Lineage) After(dating Dating, batch, read int64, end json.RawMessage) Lineage {
	if l.Dating != dating && l.Dating != (Dating{}) {
		l.Earlier = append(slices.Clip(l.Earlier), Era{Dating: l.Dating, Batch: batch, Read: read, End: end})
	}
	l.Dating = dating
	return l
}

// AfterReset returns the lineage of a reset. The old positions mean nothing after it.
func (l Lineage) AfterReset(truncates bool) Lineage {
	if truncates {
		return Lineage{Truncated: true}
	}
	l.Truncated, l.Earlier = false, slices.Clone(l.Earlier)
	for i := range l.Earlier {
		l.Earlier[i].Read, l.Earlier[i].End = 0, nil
	}
	return l
}
