package simulation

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakehouse.example/ingest/internal/testkit/sinktest"
)

const brokerAddress = "127.0.0.1:9092"

// broker is franz-go's model of Kafka, on a network in memory.
type broker struct{ network kfake.VirtualNetwork }

func newBroker(s *scheduler) *broker {
	b := new(broker)
	cluster, err := kfake.NewCluster(kfake.Ports(9092), kfake.ListenFn(b.network.Listen), kfake.DefaultNumPartitions(2))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(cluster.Close)
	return b
}

func (b *broker) dial(ctx context.Context, a *actor, network, address string) (net.Conn, error) {
	conn, err := b.network.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &brokerConnection{Conn: conn, actor: a}, nil
}

// brokerConnection has each request that changes something wait for the scheduler.
type brokerConnection struct {
	net.Conn
	actor *actor
	// isAbandoned keeps the connection open for a request that lands late.
	isAbandoned atomic.Bool
}

var changingRequests = []kmsg.Key{kmsg.CreateTopics, kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.Produce,
	kmsg.EndTxn}

func (c *brokerConnection) Write(request []byte) (int, error) {
	key := kmsg.Key(binary.BigEndian.Uint16(request[4:]))
	if !slices.Contains(changingRequests, key) {
		return c.Conn.Write(request)
	}
	request = bytes.Clone(request)
	err := c.actor.request(context.Background(), key.Name(), "Kafka", true, func(context.Context) error {
		_ = c.SetWriteDeadline(time.Time{})
		go c.Conn.Write(request) //nolint:errcheck // The client then misses the answer.
		return nil
	})
	if err != nil {
		c.isAbandoned.Store(true)
		return 0, &net.OpError{Op: "write", Err: net.ErrClosed}
	}
	return len(request), nil
}

func (c *brokerConnection) Close() error {
	if c.isAbandoned.Load() {
		return c.SetReadDeadline(time.Now())
	}
	return c.Conn.Close()
}

// topicSink reads a topic as compaction would leave it.
type topicSink struct {
	sinktest.Topic
	isKeyed bool
}

func newTopicSink(s *scheduler, b *broker, name string, isKeyed bool) topicSink {
	topic := sinktest.NewTopic(s.t, brokerAddress)
	topic.Name, topic.Options = name, []kgo.Opt{kgo.Dialer(b.network.DialContext)}
	return topicSink{topic, isKeyed}
}

func (s topicSink) lines(context.Context) ([]string, error) {
	lines := map[string]string{}
	for i, message := range s.Messages() {
		key := string(message.Key)
		if !s.isKeyed {
			key = fmt.Sprint(i)
		}
		if message.Value == nil {
			delete(lines, key)
			continue
		}
		var row struct{ Line string }
		if err := json.Unmarshal(message.Value, &row); err != nil {
			return nil, err
		}
		lines[key] = row.Line
	}
	return slices.Collect(maps.Values(lines)), nil
}
