//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/randomsql"
	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sparktest"
)

var (
	expressionSeed  = flag.Uint64("expressions.seed", 1, "the seed of the random expressions")
	expressionCount = flag.Int("expressions.count", 6000,
		"how many scalar expressions to draw; aggregates are a tenth as many")
	expressionsTo = flag.String("expressions.save", "",
		"a folder in which to save Spark's answers, such as internal/testkit/sparktest/testdata")
)

func TestConformanceExpressions(t *testing.T) {
	compareWithSpark(t, randomsql.Scalars(*expressionSeed, *expressionCount), "scalars.json.gz")
}

func TestConformanceAggregates(t *testing.T) {
	compareWithSpark(t, randomsql.Aggregates(*expressionSeed, *expressionCount/10), "aggregates.json.gz")
}

func TestConformanceVariants(t *testing.T) {
	compareWithSpark(t, randomsql.Variants(), "variants.json.gz")
}

func compareWithSpark(t *testing.T, recording *sparktest.Recording, name string) {
	questions, err := json.Marshal(recording)
	if err != nil {
		t.Fatal(err)
	}
	answers := askSpark(t, "expressions", questions)
	for i := range recording.Cases {
		if err := answers.Decode(&recording.Cases[i].Answer); err != nil {
			t.Fatalf("Spark's answer to %s: %v", recording.Cases[i].SQL, err)
		}
	}
	if err := answers.Decode(&recording.Functions); err != nil {
		t.Fatal(err)
	}
	if *expressionsTo != "" {
		if err := recording.Save(filepath.Join(*expressionsTo, name)); err != nil {
			t.Fatal(err)
		}
	}
	recording.Check(t)
}

// askSpark runs SparkAnswers.java.
func askSpark(t *testing.T, kind string, questions []byte) *json.Decoder {
	jars, err := filepath.Glob(filepath.Join(rig.Tool(t, "python"), "lib", "python*", "site-packages", "pyspark",
		"jars"))
	if err != nil || len(jars) == 0 {
		t.Fatal("Spark is missing; run integration/tools/install.sh spark")
	}
	classPath := filepath.Join(jars[0], "*") + ":" + filepath.Join(rig.Tool(t, "spark_formats"), "*")
	spark := rig.Command(t, rig.Tool(t, "java", "bin", "java"), "-Xmx2g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-opens=java.base/sun.util.calendar=ALL-UNNAMED",
		"-cp", classPath, rig.Root("integration", "scripts", "SparkAnswers.java"), t.TempDir(), kind)
	spark.Stdin = bytes.NewReader(questions)
	return json.NewDecoder(strings.NewReader(rig.MustRun(t, spark)))
}
