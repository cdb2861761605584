// Package sparktest compares expressions and aggregates with what real Spark
// answered for them. The conformance test fills a Recording from a running
// Spark, and the unit tests replay one that it saved.
package sparktest

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
)

// Recording is a table, and questions about it.
type Recording struct {
	Columns []Column `json:"columns"`
	Cases   []Case   `json:"cases"`
	// Functions names all of Spark's functions.
	Functions []string `json:"functions"`
	// Queries need no table.
	Queries []Query `json:"queries,omitempty"`
}

// GroupColumn is the INT column, counting from 0, by which aggregates are grouped.
const GroupColumn = "grp"

// Column holds a SQL constant for each row, which is cast to Type in UTC.
type Column struct {
	Name   string   `json:"name"`
	Type   string   `json:"type"`
	Values []string `json:"values"`
}

// Case is an expression over the table, with Spark's answer.
type Case struct {
	SQL       string `json:"sql"`
	Zone      string `json:"zone"`
	Aggregate bool   `json:"aggregate,omitempty"`
	Answer
}

// Answer is what an engine made of an expression.
type Answer struct {
	// Refused is the reason why the expression was not accepted.
	Refused string `json:"refused,omitempty"`
	// Type is spelt as typeof spells it.
	Type string `json:"type,omitempty"`
	// Failed is an error that belongs to no one row: a constant's, or an aggregate's.
	Failed string `json:"failed,omitempty"`
	// Values has an entry for each row or group. That of a row that failed is ! and the error.
	Values []string `json:"values,omitempty"`
}

// Load reads what Save wrote.
func Load(path string) (*Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	r := new(Recording)
	return r, json.NewDecoder(content).Decode(r)
}

// Save writes the recording as compressed JSON.
func (r *Recording) Save(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	content := gzip.NewWriter(file)
	return errors.Join(json.NewEncoder(content).Encode(r), content.Close(), file.Close())
}
