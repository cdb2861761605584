package sparktest

import (
	"path/filepath"
	"testing"
)

func TestRecordedQueries(t *testing.T) {
	for name, check := range map[string]func(*Recording, testing.TB){
		"examples": (*Recording).CheckExamples, "queries": (*Recording).CheckQueries,
	} {
		t.Run(name, func(t *testing.T) {
			recording, err := Load(filepath.Join(*folder, name+".json.gz"))
			if err != nil || len(recording.Queries) == 0 {
				t.Fatal("no queries are recorded:", err)
			}
			check(recording, t)
		})
	}
}
