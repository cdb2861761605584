package command

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// onTerminal returns all that a run of ingest writes to a terminal.
func (w *workspace) onTerminal(args ...string) string {
	w.t.Helper()
	cmd := w.command(args...)
	cmd.Env = append(cmd.Env, "TERM=xterm", "NO_COLOR=1")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 120})
	w.mustDo(err)
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error.
	w.mustDo(cmd.Wait())
	return string(shown)
}

func TestOnATerminalABoundedRunHasABarAndASummary(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.send(event("10:00:00", "a", 1), event("10:01:30", "a", 1), "{oops")
	shown := w.onTerminal(runJob...)
	wantMentions(t, shown, "99% |", "/s, 0s left", "Read 3 records in 2 batches", "Wrote 1 row to delta[",
		"Set aside: 1 malformed", "1 group", "--finalize")
	if strings.Contains(shown, "batch committed") || strings.Contains(shown, "\x1b") {
		t.Errorf("the terminal got log lines or colours: %q", shown)
	}
	wantMentions(t, w.onTerminal(runJob...), "Nothing new to read.")

	w.send(event("10:02:30", "a", 1))
	if lines := sortedLines(w.succeed(runJob...).stderr); len(lines) != 2 ||
		strings.Count(lines[0]+lines[1], `msg="batch committed" job=minutes batch=`) != 2 {
		t.Errorf("without a terminal, two batches logged %q", lines)
	}
}
