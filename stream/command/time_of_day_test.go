package command

import (
	"fmt"
	"testing"
)

func TestATimeOfDayPassesThroughEachFormatOfFile(t *testing.T) {
	const job = "name: %s\ncheckpoint: %[1]s\n" +
		"source: {type: files, path: %s, format: %s, schema: 'k INT, opens TIME(1)'}\n" +
		"query: %s\nsink: %s\n"
	for _, format := range []string{"json", "csv", "parquet"} {
		w := newWorkspace(t)
		w.write("in/a.json", `{"k": 1, "opens": "10:30:15.5"}
			{"k": 2, "opens": "1:02 PM"}
			{"k": 3, "opens": "10:30:15.55"}
			{"k": 4}`)
		w.write("job.yaml", fmt.Sprintf(job, "first", "in", "json",
			"SELECT k, opens + INTERVAL 1 HOUR AS opens FROM source", "{type: files, path: later, format: "+format+"}"))
		w.succeed(runJob...)

		w.write("job.yaml",
			fmt.Sprintf(job, "second", "later", format, "SELECT * FROM source", "{type: delta, path: out}"))
		w.refuse(runJob, "opens is a TIME", "CAST it to STRING")
		w.write("job.yaml", fmt.Sprintf(job, "second", "later", format,
			"SELECT k, string(opens) AS opens FROM source", "{type: delta, path: out}"))
		w.succeed(runJob...)
		w.wantRows("out", `{"k":1,"opens":"11:30:15.5"}`, `{"k":2,"opens":"14:02:00"}`, `{"k":4,"opens":null}`)
	}
}

func TestATimeOfDayIsKeptInState(t *testing.T) {
	w := newWorkspace(t)
	w.write("job.yaml", `name: latest
source: {type: files, path: in, schema: 'opens TIME(3)'}
query: |
  SELECT string(time_trunc('HOUR', opens)) AS h, string(max(opens)) AS last
  FROM source GROUP BY time_trunc('HOUR', opens)
output_mode: complete
sink: {type: delta, path: out}
`)
	w.copyBatch(`{"opens": "09:45:00.125"}`)
	w.copyBatch(`{"opens": "09:15"}`, `{"opens": "10:15"}`)
	w.wantRows("out", `{"h":"09:00:00","last":"09:45:00.125"}`, `{"h":"10:00:00","last":"10:15:00"}`)
}

func TestToAvroDerivesASchemaOnlyWhereItIsSure(t *testing.T) {
	w := newWorkspace(t)
	w.send(`{"id": 1, "tags": ["a"]}`)
	const job = "name: j\nsource: {type: files, path: in, schema: 'id INT, tags ARRAY<STRING>'}\n" +
		"query: SELECT hex(to_avro(%s)) AS v FROM source\nsink: {type: delta, path: out}\n"
	w.write("job.yaml", fmt.Sprintf(job, "struct(coalesce(id, 0) AS id)"))
	w.refuse(runJob, "without a schema", `{"name":"id","type":["int","null"]}`)
	w.write("job.yaml", fmt.Sprintf(job, "struct(*)"))
	w.succeed(runJob...)
	w.wantRows("out", `{"v":"0002000200026100"}`)
}
