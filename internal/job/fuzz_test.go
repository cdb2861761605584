package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzJobFile wants a job or a mistake from any text.
func FuzzJobFile(f *testing.F) {
	f.Add(sales)
	examples, _ := filepath.Glob("../../examples/*/*.yaml") // The pattern is sound.
	for _, path := range examples {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file:") {
			t.Skip("it may name any file of this machine")
		}
		if job, mistakes := parseText("job.yaml", folder, text, true); job == nil && len(mistakes) == 0 {
			t.Error("there is no job, and no mistake")
		}
	})
}
