//go:build integration

// Package whole tests the product from end to end: real input, real servers,
// kills, and the tools that operators point at it.
package whole

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func wantSame(t *testing.T, what string, want, got []string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
		t.Errorf("%s: %d rows, want %d (-want +got):\n%.3000s", what, len(got), len(want), diff)
	}
}

func wantMentions(t *testing.T, text string, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("%q is missing from:\n%.4000s", mention, text)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(content)
}

func editFile(t *testing.T, path, old, replacement string) {
	t.Helper()
	rig.WriteFile(t, path, strings.Replace(readFile(t, path), old, replacement, 1))
}
