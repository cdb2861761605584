package sinktest

import (
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A broker answers an abort before it writes the marker, so the end that a
// reader is told can be that of an aborted record, which it never receives.
func TestMessagesEndsWhenTheLastRecordIsAbortedDuringTheRead(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	topic := Topic{Name: "out", t: t, broker: cluster.ListenAddrs()[0]}
	producer := topic.Client(kgo.TransactionalID("aborts"), kgo.DefaultProduceTopic(topic.Name))
	if err := producer.BeginTransaction(); err != nil {
		t.Fatal(err)
	}
	if err := producer.ProduceSync(t.Context(), kgo.StringRecord("{}")).FirstErr(); err != nil {
		t.Fatal(err)
	}
	var aborting sync.WaitGroup
	defer aborting.Wait()
	cluster.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.DropControl()
		aborting.Go(func() {
			if err := producer.EndTransaction(t.Context(), kgo.TryAbort); err != nil {
				t.Error(err)
			}
		})
		return nil, nil, false
	})
	if messages := topic.Messages(); len(messages) > 0 {
		t.Errorf("%d aborted messages were read", len(messages))
	}
}
