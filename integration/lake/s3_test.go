//go:build integration

package lake

import (
	"fmt"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMinIORefusalsNameTheSetting(t *testing.T) {
	j := newJob(t, minioTable(t), pairColumns)
	j.feedPairs(1, 1)
	for _, setting := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		// An always-on job, which would retry an outage for ever.
		cmd := j.command("run", "job.yaml")
		cmd.Env = append(cmd.Env, setting+"=mistyped")
		wantRefusal(t, cmd, setting)
	}
	j.define("copy", pairColumns, "  s3: {kms_key_id: no-such-key}")
	wantRefusal(t, j.command("run", "job.yaml"), "s3.kms_key_id")

	j.table = "s3://no-such-bucket/table"
	j.define("copy", pairColumns)
	wantRefusal(t, j.command("run", "job.yaml"), `the bucket "no-such-bucket" does not exist`, "s3.endpoint")
	wantRefusal(t, j.command("table", "show", j.table), `the bucket "no-such-bucket" does not exist`)
}

func TestAFileOfSeveralPartsOnMinIO(t *testing.T) {
	s := newSample(t, minioTable(t), "SELECT id, sha256(id::VARCHAR) AS token FROM range(300000) ids(id)",
		"compression: none")
	s.write(1, 300_000)
	query := fmt.Sprintf("SELECT size > 16 << 20 AS three FROM read_blob('%s/*.parquet')", s.table)
	wantRows(t, "parts", rig.QueryDuckDB(t, query), []string{`{"three":true}`})
	s.agree("as written", []rig.Reader{rig.Ourselves, rig.DeltaRS, rig.DuckDB}, "id % 50000 = 49999")
}
