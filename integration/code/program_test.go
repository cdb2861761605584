//go:build integration

package code

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
)

const module = "lakehouse.example/ingest"

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(text)
}

// buildOutside builds the example program in a module of its own, against a clone of the last commit.
func buildOutside(t *testing.T) (binary string) {
	folder := t.TempDir()
	run := func(program string, args ...string) {
		cmd := rig.Command(t, program, args...)
		cmd.Dir = folder + "/program"
		cmd.Env = append(cmd.Env, "GOFLAGS=-mod=mod", "CGO_ENABLED=0")
		rig.MustRun(t, cmd)
	}
	rig.WriteFile(t, folder+"/program/main.go", readFile(t, rig.Root("examples", "own-code", "main.go")))
	run("git", "clone", "--quiet", "--depth", "1", "file://"+rig.Root(), "../ingest")
	run("go", "mod", "init", "example.com/sensors")
	run("go", "mod", "edit", "-replace", module+"=../ingest")
	rig.WriteFile(t, folder+"/program/go.sum", readFile(t, folder+"/ingest/go.sum"))
	run("go", "build", "-o", "sensors")
	return folder + "/program/sensors"
}

func TestAProgramSurvivesKills(t *testing.T) {
	binary := t.TempDir() + "/sensors"
	build := rig.Command(t, "go", "build", "-o", binary, "./examples/own-code")
	build.Dir = rig.Root()
	rig.MustRun(t, build)
	killProgram(t, binary, 15)
}

func TestSoakAProgramBuiltOutsideSurvivesKills(t *testing.T) { killProgram(t, buildOutside(t), 50) }

func killProgram(t *testing.T, binary string, kills int) {
	example := rig.Root("examples", "own-code", "sensors.yaml")
	wantMentions(t, rig.MustRun(t, rig.Command(t, binary, "test", example)), "ok ")
	folder, random := t.TempDir(), rand.New(rand.NewPCG(5, 6))
	// So little memory puts the states and the timers on disk.
	job := rig.WriteFile(t, folder+"/job.yaml", strings.Replace(readFile(t, example), "trigger: available_now",
		"trigger: 0s\nmemory_limit: 64KB\nstate_dir: state", 1))
	feed := func(file int) {
		var text []byte
		for range 1000 {
			// A file covers a quarter of an hour, and reaches back by less than the delay.
			at := time.Date(2025, 1, 1, 0, 15*file, random.IntN(15*60+50)-50, 0, time.UTC)
			text = fmt.Appendf(text, `{"sensor":"s%d","ts":"%s"}`+"\n", random.IntN(500), at.Format(time.RFC3339))
		}
		addFile(t, folder, file, string(text))
	}
	start := func() *exec.Cmd { return rig.Command(t, binary, "run", job) }
	killRepeatedly(t, kills, folder+"/out/silences", start, feed, nil)
	rig.MustRun(t, rig.Command(t, binary, "run", job, "--available-now", "--finalize"))
	got := rig.QueryDuckDB(t, fmt.Sprintf(`WITH
		gaps AS (SELECT *, ts > lag(ts) OVER (PARTITION BY sensor ORDER BY ts) + INTERVAL 10 MINUTES AS begins
			FROM read_json('%s/in/*.json', columns = {sensor: 'TEXT', ts: 'TIMESTAMPTZ'})),
		runs AS (SELECT *, count(*) FILTER (begins) OVER (PARTITION BY sensor ORDER BY ts) AS run FROM gaps),
		theirs AS (SELECT sensor, max(ts), count(*) FROM runs GROUP BY sensor, run),
		ours AS (FROM delta_scan('%[1]s/out/silences'))
		SELECT (SELECT count(*) > 1000 FROM ours) AS many,
			(SELECT count(*) FROM ((FROM ours EXCEPT ALL FROM theirs) UNION ALL
				(FROM theirs EXCEPT ALL FROM ours))) AS wrong`,
		folder))
	wantMentions(t, got[0], `{"many":true,"wrong":0}`)
}
