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

// place returns where a key, as the short forms spell it, stands in the job file.
func (g *generator) place(key string) string {
	section, rest, _ := strings.Cut(key, ".")
	switch section {
	case "source":
		section = g.Stream.Key
	case "watermark":
		section = g.Stream.WatermarkKey
	case "dedupe":
		section = g.Stream.DedupeKey
	case "query", "output_mode", "sink":
		section = g.Output.KeyOf(section)
	}
	return strings.TrimSuffix(section+"."+rest, ".")
}

func (g *generator) written(key string) []job.Part { return g.Job.Written(g.place(key)) }

func isVariable(p job.Part) bool { return p.Variable != "" }

func (g *generator) hasVariable(key string) bool {
	return slices.ContainsFunc(g.written(key), isVariable)
}

// text returns a key's value with its variables left to the program, and nothing if the job lacks the key.
func (g *generator) text(key string) code {
	g.live[g.place(key)] = true
	return template(g.written(key))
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

// secret is text for a key that may hold a password.
// One that stands in the job file moves to a variable named after the key.
func (g *generator) secret(key string, value spec.Secret) code {
	var parts []string
	for _, p := range g.written(key) {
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
	name := "INGEST_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
	g.live[g.place(key)], g.secrets = true, append(g.secrets, name+"="+string(value))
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
	g.buckets = slices.Insert(g.buckets, 0, codef("**s3_settings(%s, %s)", path, given.at(1)))
	return path
}

// sink returns the sink's settings, and the parts that write to it.
func (g *generator) sink() (settings body, parts []string) {
	s := g.Output.Sink
	if s.Type == "console" {
		settings.add("LIMIT = %s", number(s.Limit))
		return settings, []string{"console"}
	}
	key := g.Key
	if g.Output.Mode == spec.Complete {
		key = nil
	}
	settings.add("KEY: list[str] = %s", enclosed("[", literals(key), "]", 0))
	if s.Type != "delta" {
		settings.add("URL = %s", g.secret("sink.url", s.URL))
		settings.add("TABLE = %s", g.text("sink.table"))
		return settings, []string{s.Type, "database", "tenure"}
	}
	g.connectors["delta"] = true
	settings.add("TABLE = %s", g.location("sink.path", s.Path, "sink"))
	settings.add("PARTITION_BY: list[str] = %s", enclosed("[", literals(s.PartitionBy), "]", 0))
	var options dict
	if s.MergeSchema {
		options.set("mergeSchema", `"true"`)
	}
	for name := range s.Properties {
		if strings.HasPrefix(name, "delta.") {
			options.set(name, g.text("sink.properties."+name))
		}
	}
	slices.Sort(options)
	settings.add("WRITE_OPTIONS: dict[str, str] = %s", options.at(0))
	if len(key) > 0 {
		return settings, []string{"delta", "delta_merge", "tenure"}
	}
	return settings, []string{"delta", "delta_save", "tenure"}
}
