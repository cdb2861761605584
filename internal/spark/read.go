package spark

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// reading writes the function that reads a lookup, or a source for one output.
type reading struct {
	*generator
	spec.Source
	body
	// name is the table's, and section its key in the job file.
	name, section string
	// query is nil for a lookup.
	query   *querying
	options dict
}

// defineLookup returns the function's name.
func (g *generator) defineLookup(ctx context.Context, name string) code {
	r := &reading{generator: g, Source: g.Job.Lookups[name].Source, name: name, section: "lookups." + name}
	r.read(ctx, "spark.read")
	if r.Type == "files" {
		r.add("rows = rows.cache()")
	}
	// A shuffle would lose the order of records.
	r.add("return F.broadcast(rows)")
	return r.finish("(spark: SparkSession)")
}

// defineSource returns the function's name.
func (q *querying) defineSource(ctx context.Context, s *job.Source) code {
	r := &reading{generator: q.generator, Source: s.Source, name: s.Name, section: s.Key, query: q}
	r.read(ctx, "spark.readStream")
	r.add("return rows")
	return r.finish("(spark: SparkSession, handover: Handover)")
}

func (r *reading) finish(parameters code) (function code) {
	r.readers++
	function = "read_" + number(r.readers)
	r.define(function+parameters+" -> DataFrame", r.body)
	return function
}

func (r *reading) setting(key string) code { return r.text(r.section + "." + key) }

func (r *reading) read(ctx context.Context, reader code) {
	r.Format = decode.FormatOf(r.Source)
	r.checkSource()
	switch r.Type {
	case "kafka":
		r.readKafka(ctx)
	case "delta":
		r.readDelta(reader)
	default:
		r.readFiles(reader)
	}
}

// fileLimit takes files one at a time where a later row replaces an earlier one,
// since Spark reads a batch's files in any order.
func (r *reading) fileLimit() code {
	isSequenced := r.Changes != nil && (r.Changes.SequenceBy != "" || r.Changes.Format != "")
	if len(r.query.Key) > 0 && r.query.Plan.Aggregate == nil && !isSequenced {
		return `"1"`
	}
	return r.setting("max_files_per_batch")
}

func (r *reading) readDelta(reader code) {
	r.connectors["delta"] = true
	if r.query != nil {
		r.options.set("startingVersion", r.setting("starting_version"))
		r.options.set("startingTimestamp", r.setting("starting_timestamp"))
		r.options.set("maxFilesPerTrigger", r.fileLimit())
		if r.Changes.HasFormat(spec.DeltaChanges) {
			r.options.set("readChangeFeed", `"true"`)
		}
		if r.OnDataLoss == "skip" {
			r.options.set("failOnDataLoss", `"false"`)
		}
		for _, flag := range []struct {
			option string
			on     bool
		}{
			{"ignoreDeletes", r.IgnoreDeletes}, {"ignoreChanges", r.IgnoreChanges},
			{"skipChangeCommits", r.SkipChangeCommits},
		} {
			if flag.on {
				r.options.set(flag.option, `"true"`)
			}
		}
	}
	r.add("options: dict[str, str] = %s", r.options.at(1))
	r.add(`rows = %s.format("delta").options(**options).load(%s)`,
		reader, r.location(r.section+".path", r.Path, r.section))
	if metadata := r.metadataColumns(); metadata != nil {
		r.selectColumns(append([]string{"*"}, metadata...))
	}
}

func (r *reading) readFiles(reader code) {
	r.options.set("recursiveFileLookup", `"true"`)
	if r.query != nil {
		r.options.set("maxFileAge", `"36500d"`)
		r.options.set("maxFilesPerTrigger", r.fileLimit())
	}
	format := "text"
	switch r.Format {
	case "parquet", "avro":
		if r.Format == "avro" {
			r.connectors["avro"] = true
		}
		format = r.Format
		reader = codef("%s.schema(%s)", reader, literal(schema.DDL(r.Tables[r.name].Data)))
	case "csv":
		r.add("schema = %s", literal(r.recordSchema()))
		format, reader = r.Format, reader+".schema(schema)"
		r.options.set("header", literal(fmt.Sprint(r.Header == nil || *r.Header)))
		r.options.set("enforceSchema", `"false"`)
		r.options.set("multiLine", `"true"`)
		r.options.set("encoding", r.setting("encoding"))
		r.options = append(r.options, r.parserOptions()...)
	}
	r.add("options = %s", r.options.at(1))
	r.add("path = file_pattern(%s)", r.location(r.section+".path", r.Path, r.section))
	r.add("rows = %s.format(%s).options(**options).load(path)", reader, literal(format))
	switch metadata := r.metadataColumns(); r.Format {
	case "parquet", "avro":
		r.selectColumns(append([]string{"*"}, metadata...))
	case "csv":
		r.selectColumns(append([]string{"struct(*) AS " + record}, metadata...))
		r.unpack()
	default:
		r.selectColumns(append([]string{"value AS " + text}, metadata...))
		if r.Format == "json" {
			r.add(`rows = rows.where(F.col("` + text + `").rlike(r"\S"))`)
		}
		r.parse()
	}
}

func (r *reading) readKafka(ctx context.Context) {
	r.connectors["kafka"] = true
	r.options.set("kafka.bootstrap.servers", r.setting("brokers"))
	r.options.set("subscribe", r.setting("topics"))
	r.options.set("subscribePattern", r.setting("topic_pattern"))
	r.options.set("kafka.isolation.level", `"read_committed"`)
	r.options.set("failOnDataLoss", literal(fmt.Sprint(r.OnDataLoss != "skip")))
	r.options.set("maxOffsetsPerTrigger", r.setting("max_records_per_batch"))
	if slices.Contains(r.metadata(r.name), "_headers") {
		r.options.set("includeHeaders", `"true"`)
	}
	r.secureKafka()
	start := literal(cmp.Or(string(r.Start), "earliest"))
	if r.hasVariable(r.section + ".start") {
		start = r.setting("start")
	}
	r.options = append(r.options, codef("**kafka_start(spark, handover.offsets or %s)", start))
	r.add("options = %s", r.options.at(1))
	if r.MaxRecordsPerBatch > 0 {
		r.add("# What is read again must be one batch, or a moving watermark could make some of it late.")
		r.add("if handover.rebuild:\n        del options[\"maxOffsetsPerTrigger\"]")
	}
	r.add(`rows = spark.readStream.format("kafka").options(**options).load()`)
	r.addMessageText(ctx)
	r.selectColumns(append([]string{text}, r.metadataColumns()...))
	r.parse()
}

func (r *reading) secureKafka() {
	protocol := "PLAINTEXT"
	if r.TLS != nil {
		protocol = "SSL"
		// The files' text travels to the executors, which may not have them.
		for _, file := range []struct{ key, store, option string }{
			{"ca_file", "truststore", "certificates"}, {"cert_file", "keystore", "certificate.chain"},
			{"key_file", "keystore", "key"},
		} {
			if path := r.setting("tls." + file.key); path != "" {
				r.options.set("kafka.ssl."+file.store+"."+file.option, codef("read_text(local_file(%s))", path))
			}
		}
		if r.TLS.CAFile != "" {
			r.options.set("kafka.ssl.truststore.type", `"PEM"`)
		}
		if r.TLS.CertFile != "" {
			r.options.set("kafka.ssl.keystore.type", `"PEM"`)
		}
	}
	if r.SASL != nil {
		mechanism := literal(strings.ToUpper(r.SASL.Mechanism))
		protocol = "SASL_" + protocol
		r.options.set("kafka.sasl.mechanism", mechanism)
		user := r.setting("sasl.username")
		password := r.secret(r.section+".sasl.password", r.SASL.Password)
		r.options.set("kafka.sasl.jaas.config", codef("kafka_login(%s, %s, %s)", mechanism, user, password))
	}
	r.options.set("kafka.security.protocol", literal(protocol))
}

func (r *reading) selectColumns(expressions []string) {
	r.add("rows = rows.selectExpr%s", enclosed("(", literals(expressions), ")", 1))
}

// metadata returns the names of a table's metadata columns that the job's SQL may need.
func (g *generator) metadata(table string) []string {
	all := schema.Names(g.Tables[table].Metadata)
	return slices.DeleteFunc(all, func(name string) bool { return !g.mentions(name) })
}

var metadataOrigins = map[string]string{
	"_topic": "topic", "_partition": "partition", "_offset": "offset", "_kafka_timestamp": "timestamp",
	"_key": "key", "_headers": "headers", "_value": "CAST(value AS BINARY)",
	"_file": `regexp_replace(url_decode(replace(_metadata.file_path, '+', '%2B')), '^file:(//)?|^(s3)a', '$2')`,
}

func (r *reading) metadataColumns() (columns []string) {
	for _, name := range r.metadata(r.name) {
		hasValue := r.Type == "kafka" || r.Type == "files" && (r.Format == "json" || r.Format == "text")
		if origin := metadataOrigins[name]; origin != "" && (name != "_value" || hasValue) {
			columns = append(columns, origin+" AS "+name)
		} else if schema.Index(r.usedFields(), name) >= 0 {
			r.refuse(r.section, "Spark cannot give the column %s of this %s", name, r.Type+" source")
		}
	}
	return columns
}
