package command

import "testing"

func (w *workspace) keepRecords(query, sinkKeys string) {
	w.write("job.yaml", "name: raw\nsource: {type: files, path: in, format: text, schema: value VARIANT}\n"+
		"query: "+query+"\nsink: {type: delta, path: out, "+sinkKeys+"}\n")
}

func TestRecordsOfAnyShapeAreKeptAsVariants(t *testing.T) {
	w := newWorkspace(t)
	w.keepRecords("SELECT value:id::int AS id, value, value:tags[0] FROM source", "key: [id]")
	w.copyBatch(`{"id": 1, "tags": ["a"]}`, `{"id": 2, "tags": [{"deep": 1.25}]}`, `{"id": 3`)
	w.copyBatch(`{"id": "1", "other": null}`)
	w.wantRows("out", `{"id":1,"value":{"id":"1","other":null},"tags":null}`,
		`{"id":2,"value":{"id":2,"tags":[{"deep":1.25}]},"tags":{"deep":1.25}}`)
}

func TestAVariantIsExplodedButNeverCompared(t *testing.T) {
	w := newWorkspace(t)
	w.send(`{"a": 1, "b": [true]}`)
	w.keepRecords("SELECT value FROM source", "key: [value]")
	w.refuse(runJob, "holds a VARIANT")
	for _, query := range []string{"SELECT DISTINCT value FROM source", "SELECT count(*) FROM source GROUP BY value"} {
		w.keepRecords(query+"\noutput_mode: complete", "")
		w.refuse(runJob, "a variant")
	}
	w.keepRecords("SELECT e.* FROM source LATERAL VIEW variant_explode(source.value) e", "")
	w.succeed(runJob...)
	w.wantRows("out", `{"pos":0,"key":"a","value":1}`, `{"pos":1,"key":"b","value":[true]}`)
}
