package stream

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
)

// Definition is a job that a program builds. Its fields are the keys of a job file, and are checked as those are.
// Paths start at the working directory, and no ${VAR} is replaced.
type Definition struct {
	Name, Checkpoint string
	Sources          []SourceDefinition
	Views            []ViewDefinition
	Outputs          []OutputDefinition
	// Options are the other keys at the top, such as "trigger" or "lookups.stores.path".
	Options Options
}

// Options are keys of a job file and their values. A key in a section has a dot, as in "tls.ca_file",
// and a list has commas. Under properties and options, the rest of a key is one name, dots and all.
type Options map[string]string

// SourceDefinition is one entry of sources.
type SourceDefinition struct {
	Name, Type string
	// EventTime, unless empty, names the watermark's column, and Delay is then its delay.
	EventTime string
	Delay     time.Duration
	Options   Options
}

// ViewDefinition is one entry of views.
type ViewDefinition struct {
	Name, Query string
	// Processor, unless empty, names one through which the rows pass by Key.
	Processor string
	Key       []string
	Options   Options
}

// OutputDefinition is one entry of outputs.
type OutputDefinition struct {
	Name, Query string
	// Mode is append if empty.
	Mode string
	// Sink is the sink's type, and Options are its other keys.
	Sink    string
	Options Options
}

// Define returns the job that a definition describes.
func Define(definition Definition) (*Job, error) { return Extensions{}.Define(definition) }

// Define is the package's [Define], for a job that may name the extensions.
func (e Extensions) Define(d Definition) (*Job, error) {
	root := &section{}
	root.setAll(d.Options, Options{"name": d.Name, "checkpoint": d.Checkpoint})
	for _, s := range d.Sources {
		own := root.child("sources").child(s.Name)
		own.setAll(s.Options, Options{"type": s.Type})
		if s.EventTime != "" {
			own.setAll(Options{"watermark.column": s.EventTime,
				"watermark.delay": fmt.Sprint(s.Delay.Milliseconds(), "ms")})
		}
	}
	for _, v := range d.Views {
		root.child("views").child(v.Name).setAll(v.Options,
			Options{"query": v.Query, "process.function": v.Processor, "process.key": strings.Join(v.Key, ",")})
	}
	for _, o := range d.Outputs {
		own := root.child("outputs").child(o.Name)
		own.setAll(Options{"query": o.Query, "output_mode": o.Mode})
		own.child("sink").setAll(o.Options, Options{"type": o.Sink})
	}
	var text strings.Builder
	if err := root.write(&text, ""); err != nil {
		return nil, failure.Permanent(err)
	}
	return e.job(func() (*job.Job, error) { return job.Parse("the definition", text.String()) })
}

// section is a key of a job file, with its values or else the keys under it, in order.
type section struct {
	name     string
	values   []string
	children []*section
}

func (s *section) child(name string) *section {
	if i := slices.IndexFunc(s.children, func(c *section) bool { return c.name == name }); i >= 0 {
		return s.children[i]
	}
	s.children = append(s.children, &section{name: name})
	return s.children[len(s.children)-1]
}

// setAll passes over empty values, which stand for none.
func (s *section) setAll(all ...Options) {
	for _, options := range all {
		for _, key := range slices.Sorted(maps.Keys(options)) {
			if options[key] != "" {
				s.set(key, options[key])
			}
		}
	}
}

func (s *section) set(key, value string) {
	name, rest, isNested := strings.Cut(key, ".")
	switch {
	case !isNested:
		own := s.child(key)
		own.values = append(own.values, value)
	case name == "properties" || name == "options":
		own := s.child(name).child(rest)
		own.values = append(own.values, value)
	default:
		s.child(name).set(rest, value)
	}
}

// write gives the section's keys as YAML, in which Go's quoting is valid.
func (s *section) write(to *strings.Builder, indent string) error {
	for _, child := range s.children {
		to.WriteString(indent + strconv.Quote(child.name) + ":")
		if len(child.values)+min(len(child.children), 1) > 1 {
			return fmt.Errorf("the definition sets %s twice", child.name)
		}
		for _, value := range child.values {
			to.WriteString(" " + strconv.Quote(strings.ReplaceAll(value, "${", "$${")))
		}
		to.WriteString("\n")
		if err := child.write(to, indent+"  "); err != nil {
			return err
		}
	}
	return nil
}
