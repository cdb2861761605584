package command

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lakehouse.example/ingest/internal/testkit/manualtest"
)

func TestTheTutorial(t *testing.T) {
	t.Parallel()
	manualtest.FollowTutorial(t, os.Environ())
}

func wholeManual(t *testing.T) string {
	var text strings.Builder
	for _, page := range manualtest.Pages(t) {
		text.WriteString(readFile(t, page))
	}
	return text.String()
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	manual := wholeManual(t)
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		isListed := strings.Contains(manual, "| `"+command.Name()+" PATH`")
		if !isListed && !strings.Contains(manual, command.CommandPath()) {
			t.Errorf("the manual lacks %s", command.CommandPath())
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !strings.Contains(manual, "--"+flag.Name) &&
				(flag.Shorthand == "" || !strings.Contains(manual, "`-"+flag.Shorthand)) {
				t.Errorf("the manual lacks %s --%s", command.CommandPath(), flag.Name)
			}
		})
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(newRootCommand())
}

type describedKey struct {
	Description string
	Properties  map[string]describedKey
	// Entries is false, or describes each entry of a section of named ones.
	Entries json.RawMessage `json:"additionalProperties"`
}

func TestEveryKeyIsDescribedInTheSchemaAndTheManual(t *testing.T) {
	t.Parallel()
	var root describedKey
	if err := json.Unmarshal([]byte(newWorkspace(t).succeed("schema").stdout), &root); err != nil ||
		len(root.Properties) < 10 {
		t.Fatalf("%v: %v", err, slices.Collect(maps.Keys(root.Properties)))
	}
	manual := wholeManual(t)
	var visit func(describedKey)
	visit = func(section describedKey) {
		var entry describedKey
		if json.Unmarshal(section.Entries, &entry) == nil {
			visit(entry)
		}
		for name, key := range section.Properties {
			if strings.HasPrefix(key.Description+" ", " ") {
				t.Errorf("the schema does not describe %s", name)
			}
			if !regexp.MustCompile("[`.]" + name + "[`:]").MatchString(manual) {
				t.Errorf("the manual lacks the key %s", name)
			}
			visit(key)
		}
	}
	visit(root)
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range manualtest.Pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(readFile(t,
			page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" &&
				!slices.Contains(anchorsOf(readFile(t, target)), link[2]) {
				t.Errorf("%s has the broken link %s", filepath.Base(page), link[0])
			}
		}
	}
}

func anchorsOf(page string) (anchors []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestVersionAndCompletion(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	if line := w.succeed("version").stdout; !strings.HasPrefix(line, "ingest ") ||
		line != w.succeed("--version").stdout {
		t.Errorf("version %q", line)
	}
	wantMentions(t, w.succeed("completion", "bash").stdout, "complete ")
	wantMentions(t, w.succeed("__complete", "run", "--fin").stdout, "--finalize")
	wantMentions(t, w.succeed("__complete", "status", "").stdout, "yaml")
}
