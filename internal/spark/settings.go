package spark

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

func isVariable(p job.Part) bool { return p.Variable != "" }

func (g *generator) hasVariable(key string) bool {
	return slices.ContainsFunc(g.Job.Written(key), isVariable)
}

// text returns a key's value with its variables left to the program, and nothing if the job lacks the key.
func (g *generator) text(key string) code {
	g.live[key] = true
	return template(g.Job.Written(key))
}

func (g *generator) duration(key string, value time.Duration) code {
	if g.hasVariable(key) {
		return codef("duration(%s)", g.text(key))
	}
	amount, name := value.Milliseconds(), "milliseconds"
	for _, unit := range []struct {
		name   string
		factor int64
	}{{"seconds", 1000}, {"minutes", 60}, {"hours", 60}} {
		if amount%unit.factor != 0 {
			break
		}
		amount, name = amount/unit.factor, unit.name
	}
	return literal(fmt.Sprint(amount, " ", name))
}

// urlWithoutPassword matches a URL whose password, if it has one, is a variable. NUL stands for a variable.
var urlWithoutPassword = regexp.MustCompile(`^(jdbc:)?[a-z]+://([^:@/]*(:\x00)?@)?[^@]*$`)

var notInAName = regexp.MustCompile(`\W`)

// secret is text for a key that may hold a password.
// One that stands in the job file moves to a variable named after the key.
func (g *generator) secret(key string, value spec.Secret) code {
	var parts []string
	for _, p := range g.Job.Written(key) {
		parts = append(parts, p.Text)
		if isVariable(p) && p.Text == "" {
			parts = append(parts, "\x00")
		}
	}
	outline := strings.Join(parts, "")
	namesPassword := strings.Contains(strings.ToLower(outline), "password")
	isSafeURL := strings.HasSuffix(key, "url") && urlWithoutPassword.MatchString(outline) && !namesPassword
	if outline == "\x00" || isSafeURL {
		return g.text(key)
	}
	name := "INGEST_" + strings.ToUpper(notInAName.ReplaceAllString(key, "_"))
	g.live[key], g.secrets = true, append(g.secrets, name+"="+string(value))
	g.note("The program holds no secret: it takes %s from the variable %s.", key, name)
	return codef("env(%s)", literal(name))
}

// location returns the path under key, and adds the settings of its bucket, which are those of section over the job's.
func (g *generator) location(key, resolved, section string) code {
	path := codef("location(%s)", g.text(key))
	if !storage.IsS3(resolved) && !g.hasVariable(key) {
		return path
	}
	setting := func(name string) code {
		return cmp.Or(g.text(section+".s3."+name), g.text("s3."+name))
	}
	var given dict
	given.set("endpoint", setting("endpoint"))
	given.set("endpoint.region", setting("region"))
	given.set("path.style.access", setting("path_style"))
	if role := setting("role_arn"); role != "" {
		given.set("aws.credentials.provider", `"org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"`)
		given.set("assumed.role.arn", role)
		given.set("assumed.role.external.id", setting("external_id"))
	}
	if kmsKey := setting("kms_key_id"); kmsKey != "" {
		given.set("encryption.algorithm", `"SSE-KMS"`)
		given.set("encryption.key", kmsKey)
	}
	// Later entries win, and a checkpoint in the sink's bucket has the sink's settings.
	if settings := codef("**s3_settings(%s, %s)", path, given.at(1)); !slices.Contains(g.buckets, settings) {
		g.buckets = slices.Insert(g.buckets, 0, settings)
	}
	return path
}

func (q *querying) sinkKey(name string) string { return q.Output.KeyOf("sink") + "." + name }

// sink returns the object that writes to the sink, and adds the parts that define it.
func (q *querying) sink() code {
	need := func(parts ...string) {
		for _, name := range parts {
			if !slices.Contains(q.sinkParts, name) {
				q.sinkParts = append(q.sinkParts, name)
			}
		}
	}
	s := q.Output.Sink
	need(s.Type)
	switch s.Type {
	case "console":
		return codef("ConsoleSink(%s)", number(s.Limit))
	case "postgres", "mysql":
		need("database")
		database := map[string]code{"postgres": "Postgres", "mysql": "MySQL"}[s.Type]
		return enclosed("DatabaseSink(",
			[]code{database, q.secret(q.sinkKey("url"), s.URL), q.text(q.sinkKey("table"))},
			")", 2)
	}
	q.connectors["delta"] = true
	var options dict
	if s.MergeSchema {
		options.set("mergeSchema", `"true"`)
	}
	for name := range s.Properties {
		if strings.HasPrefix(name, "delta.") {
			options.set(name, q.text(q.sinkKey("properties."+name)))
		}
	}
	slices.Sort(options)
	table := q.location(q.sinkKey("path"), s.Path, q.Output.KeyOf("sink"))
	return enclosed("DeltaSink(", []code{table, enclosed("[", literals(s.PartitionBy), "]", 3), options.at(3)}, ")", 2)
}
