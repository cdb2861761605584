package command

import (
	"path/filepath"
	"strings"
	"testing"
)

const withFunctions = `name: net
source: {type: kafka, brokers: "${NO_SUCH_BROKERS}", topics: [t], format: json, schema: "id INT, gross DECIMAL(12,2)"}
functions:
  net: {params: "gross DECIMAL(12,2), rate DECIMAL(4,2)", returns: "DECIMAL(12,2)", sql: "gross / (1 + rate)"}
  Tax: {params: "gross DECIMAL(12,2)", sql: "gross - net(gross, 0.25)"}
query: SELECT id, net(gross, 0.25) AS net, tax(gross) AS tax FROM source
sink: {type: postgres, url: "${NO_SUCH_DATABASE}", table: t}
checkpoint: s3://no-such-bucket/checkpoint
tests:
  - name: a fifth is tax
    given: {source: [{id: 1, gross: 10}, {id: 2}]}
    expect: {output: [{id: 1, net: 8, tax: 2}, {id: 2, net: null, tax: null}]}
`

var testJob = []string{"test", "job.yaml"}

func TestATestNeedsNoServerAndShowsWhatDiffers(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml", withFunctions)
	wantMentions(t, w.succeed(testJob...).stdout, "ok   a fifth is tax")
	w.editJob("net: 8,", "net: 8.01,")
	got := w.run(testJob...)
	if got.exit != 1 || strings.Contains(got.stdout, "id: 2") {
		t.Errorf("exit %d, and:\n%s", got.exit, got.stdout)
	}
	wantMentions(t, got.stdout, "FAIL a fifth is tax (job.yaml:10)",
		"- {id: 1, net: 8.01, tax: 2.00}", "+ {id: 1, net: 8.00, tax: 2.00}")
}

func TestMistakesInFunctionsAndTestsNameTheirLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ old, now, line, mention string }{
		{"1 + rate", "1 + rat", ":4", "rat"},
		{"gross / (1 + rate)", "tax(gross)", ":4", "cycle"},
		{"tax(gross) AS", "tax(gross, 1) AS", ":6", "cannot take 2 arguments"},
		{"tax(gross) AS", "tax(array(1)) AS", ":6", "gross must be DECIMAL(12,2)"},
		{"  Tax:", "  window:", ":5", "cannot be replaced"},
		{"given: {source:", "given: {sorce:", ":11", "no source or lookup named sorce"},
		{"{id: 1, net: 8,", "{id: 1, nett: 8,", ":12", "nett"},
		{"{id: 1, net: 8,", "{id: 1, net: eight,", ":12", "eight"},
	} {
		w := newWorkspace(t)
		w.write("job.yaml", strings.Replace(withFunctions, c.old, c.now, 1))
		w.refuse(testJob, "job.yaml"+c.line, c.mention)
	}
}

func TestEveryExamplePassesItsTests(t *testing.T) {
	t.Parallel()
	examples, _ := filepath.Abs("../../examples")
	jobs, _ := filepath.Glob(examples + "/*/job.yaml")
	if len(jobs) == 0 {
		t.Fatal("there are no examples")
	}
	for _, job := range jobs {
		wantMentions(t, newWorkspace(t).succeed("test", job).stdout, "ok ")
	}
}
