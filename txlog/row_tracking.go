package txlog

import (
	"fmt"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
)

const rowTrackingDomain = "delta.rowTracking"

// tracksRows reports whether every added file needs row ids. They are due before the table enables the feature.
func tracksRows(protocol Protocol, metadata Metadata) bool {
	return protocol.Supports("rowTracking") && !metadata.Enabled("delta.rowTrackingSuspended")
}

// assignRowIDs numbers the rows of the added files that have no ids yet, as the commit after head.
// It returns actions with the table's new highest id.
func assignRowIDs(head *Snapshot, actions []action) ([]action, error) {
	highest := int64(-1)
	if stored := gjson.Get(head.Domain(rowTrackingDomain), "rowIdHighWaterMark"); stored.Exists() {
		highest = stored.Int()
	}
	before := highest
	for _, a := range actions {
		if a.Add == nil {
			continue
		}
		if a.Add.DefaultRowCommitVersion == nil {
			a.Add.DefaultRowCommitVersion = new(head.version + 1)
		}
		if a.Add.BaseRowID != nil {
			continue
		}
		rows, known := deltaschema.Rows(a.Add.Stats)
		if !known {
			return nil, failure.Permanentf("%s tracks rows, so the file %s needs numRecords in its statistics",
				head.location, a.Add.Path)
		}
		a.Add.BaseRowID, highest = new(highest+1), highest+rows
	}
	if highest == before {
		return actions, nil
	}
	mark := &domain{Domain: rowTrackingDomain, Configuration: fmt.Sprintf(`{"rowIdHighWaterMark":%d}`, highest)}
	return append(actions, action{Domain: mark}), nil
}
