package sinktest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/sinks"
)

// Topic is a topic that need not exist yet, on a real or a fake cluster.
type Topic struct {
	Name string
	// Options are for each client.
	Options []kgo.Opt
	t       *testing.T
	broker  string
}

// NewTopic picks a name that no other test has.
func NewTopic(t *testing.T, broker string) Topic {
	return Topic{Name: "out-" + rand.Text()[:10], t: t, broker: broker}
}

// Target returns the topic as a place for a sink.
func (p Topic) Target() Target {
	return Target{Config: sinks.Config{Type: "kafka", Brokers: []string{p.broker}, Topic: p.Name}, Drop: p.drop,
		Rows: func() (rows []string) {
			for _, message := range p.Messages() {
				if message.Value == nil {
					rows = append(rows, string(message.Key)+"|tombstone")
				} else {
					rows = append(rows, PairOf(p.t, message.Value))
				}
			}
			return rows
		}}
}

// PairOf turns a row of JSON into a line for [Target.Rows].
func PairOf(t *testing.T, object []byte) string {
	t.Helper()
	var row struct {
		K *string
		N json.Number
	}
	if err := json.Unmarshal(object, &row); err != nil {
		t.Fatalf("%s: %v", object, err)
	}
	return *cmp.Or(row.K, new("NULL")) + "|" + cmp.Or(row.N.String(), "NULL")
}

// Client returns a client that ends with the test.
func (p Topic) Client(options ...kgo.Opt) *kgo.Client {
	p.t.Helper()
	client, err := kgo.NewClient(append(slices.Concat(p.Options, options), kgo.SeedBrokers(p.broker),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))...)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(client.Close)
	return client
}

// Messages returns what a reader of committed records sees, once every transaction has ended.
func (p Topic) Messages() (messages []*kgo.Record) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	client := p.Client(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(50*time.Millisecond))
	defer client.Close()
	if !p.exists() {
		return nil
	}
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, p.Name)
	for ; kerr.IsRetriable(cmp.Or(err, ends.Error())); time.Sleep(10 * time.Millisecond) {
		ends, err = kadm.NewClient(client).ListEndOffsets(ctx, p.Name)
	}
	if err = cmp.Or(err, ends.Error()); err != nil {
		p.t.Fatal(err)
	}
	unread := ends[p.Name]
	maps.DeleteFunc(unread, func(_ int32, end kadm.ListedOffset) bool { return end.Offset == 0 })
	client.AddConsumeTopics(p.Name)
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			p.t.Fatal(err)
		}
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				messages = append(messages, record)
			}
			// The record before the end may have been aborted since, and then only its marker arrives.
			if record.Offset+1 >= unread[record.Partition].Offset {
				delete(unread, record.Partition)
			}
		}
	}
	return messages
}

func (p Topic) exists() bool {
	p.t.Helper()
	client := p.Client()
	defer client.Close()
	all, err := kadm.NewClient(client).ListTopics(p.t.Context())
	if err != nil {
		p.t.Fatal(err)
	}
	return all.Has(p.Name)
}

func (p Topic) drop() {
	p.t.Helper()
	if _, err := kadm.NewClient(p.Client()).DeleteTopic(p.t.Context(), p.Name); err != nil {
		p.t.Fatal(err)
	}
	for p.exists() {
		time.Sleep(10 * time.Millisecond)
	}
}
