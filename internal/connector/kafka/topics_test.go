package kafka_test

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestATopicThatABrokerForgetsForAWhileIsNotReadTwice(t *testing.T) {
	c := newCluster(t, 1)
	c.Settings.Topics, c.Settings.TopicPattern, c.Settings.OnDataLoss = nil, "orders.*", "skip"
	c.produce(0, numbers(0, 2)...)
	c.Want(numbers(0, 2)...)
	c.produce(0, number(2))
	whole, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), c.client())
	c.must(err)
	var isBehind atomic.Bool
	isBehind.Store(true)
	c.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = whole.Brokers
		for _, asked := range request.(*kmsg.MetadataRequest).Topics {
			unknown := kmsg.MetadataResponseTopic{Topic: asked.Topic, ErrorCode: kerr.UnknownTopicOrPartition.Code}
			response.Topics = append(response.Topics, unknown)
		}
		return response, nil, isBehind.Load()
	})
	c.Want()
	c.Restart()
	isBehind.Store(false)
	c.Want(number(2))
}

func TestADeletedTopicOfAPatternIsReportedOnceAndItsSuccessorReadWhole(t *testing.T) {
	c := newCluster(t, 1)
	c.Settings.Topics, c.Settings.TopicPattern = nil, "orders.*"
	c.produce(0, numbers(0, 2)...)
	c.Want(numbers(0, 2)...)
	c.must(c.DeleteTopic(topic))
	c.Refuses("was deleted", "on_data_loss: skip")
	c.Settings.OnDataLoss = "skip"
	c.Want()
	c.Settings.OnDataLoss = "fail"
	c.Restart()
	c.Want()
	c.must(c.CreateTopic(topic, 1, nil))
	c.produce(0, numbers(10, 13)...)
	c.Want(numbers(10, 13)...)
}

func TestAPatternLeavesOutTheMarksOfSinks(t *testing.T) {
	c := newCluster(t, 1)
	c.Settings.Topics, c.Settings.TopicPattern = nil, ".*orders"
	c.must(c.CreateTopic("_ingest_marks.orders", 1, nil))
	c.send(&kgo.Record{Topic: "_ingest_marks.orders", Value: []byte(`{"version":1}`)})
	c.produce(0, number(1))
	c.Want(number(1))
}
