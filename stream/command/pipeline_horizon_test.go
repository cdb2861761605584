package command

import "testing"

// What the job knew of a view's times is void once the view's input is all unread.
func TestANewOutputWithholdsNothingForAViewsFormerInput(t *testing.T) {
	t.Parallel()
	viewOf := func(source string) string {
		return "views: {readings: {query: SELECT * FROM " + source + ", " + timed + "}}\n"
	}
	p := newPipe(t, "old", minutesOf("readings"))
	p.top = viewOf("a")
	p.setSource("a", "")
	p.sendTo("a", event("12:00:00", "a", 1))
	p.succeed(runJob...)

	p.top = viewOf("b")
	delete(p.sources, "a")
	p.setSource("b", "")
	p.removeOutput("old")
	p.setOutput("first", minutesOf("readings"))
	p.sendTo("b", event("10:00:00", "b", 2))
	p.succeed(runJob...)
	p.setOutput("second", minutesOf("readings"))
	p.sendTo("b", event("10:05:00", "b", 4))
	p.succeed(finalizeJob...)
	p.wantRows("first", minute("10:00", "b", 1, 2), minute("10:05", "b", 1, 4))
	p.wantRows("second", minute("10:05", "b", 1, 4))
}
