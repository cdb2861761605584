// Package kafka is the source that reads the committed records of topics.
//
// It keeps its own offsets and joins no group. Plan samples the cluster
// (cluster.go), checks that nothing unread is gone (loss.go) and shares the batch
// among the partitions (plan.go). The range is then read with plain fetch
// requests (fetch.go) rather than through a consumer: only the headers of record
// batches show the position past markers, aborted records and compacted gaps, and
// so workers, not one polling goroutine, decompress and parse (reader.go).
package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/connector/kafkaclient"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	defaultMaxRecords = 5_000_000
	// sampleTimeout is how long the cluster may take to say what it holds.
	sampleTimeout = 10 * time.Second
	// stallTimeout is how long fetches may bring nothing of what the cluster said it holds.
	stallTimeout = 30 * time.Second
)

type kafka struct {
	settings spec.Source
	access   kafkaclient.Settings
	log      *slog.Logger
	format   *decode.Format
	pattern  *regexp.Regexp
	first    start
	// patience is stallTimeout, which tests shorten.
	patience time.Duration

	client *kgo.Client
	// roundTrip is the least time that a broker has taken to list offsets, or zero.
	roundTrip atomic.Int64
	start     source.Start
	// sampled are the partitions as they were last described, and sampledAt is when.
	sampled   []*partition
	sampledAt time.Time
	// at is nil until a new job's start is resolved.
	at *position
	// until is nil unless ranges stop at Start.Until.
	until *position
	// bounds are the ends that the first Plan of a bounded run found.
	bounds byPartition[int64]
	// checkedEpochs are the leaders' epochs when each log was last found to be whole.
	checkedEpochs byPartition[int32]
	// hidden are the topics that the job has warned it may not see.
	hidden map[string]bool
	// fresh is set until the job has had a batch with records.
	fresh   bool
	fetcher *fetcher
}

// Open checks the settings of a kafka source. It does no I/O.
func Open(settings spec.Source, env source.Env) (source.Source, error) {
	s := &kafka{
		settings: settings, log: env.Log, patience: stallTimeout,
		checkedEpochs: byPartition[int32]{}, hidden: map[string]bool{},
		access: kafkaclient.Settings{Brokers: settings.Brokers, TLS: settings.TLS, SASL: settings.SASL},
	}
	err := s.access.Check()
	if err != nil {
		return nil, err
	}
	if s.pattern, err = checkTopics(settings); err != nil {
		return nil, err
	}
	if s.first, err = parseStart(string(settings.Start), cmp.Or(env.Zone, time.UTC)); err != nil {
		return nil, err
	}
	if s.format, err = decode.NewFormat(settings, env); err != nil {
		return nil, err
	}
	return s, nil
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func checkTopics(settings spec.Source) (*regexp.Regexp, error) {
	if (len(settings.Topics) == 0) == (settings.TopicPattern == "") {
		return nil, failure.Settingf("topics", "a kafka source needs either topics or topic_pattern")
	}
	for _, topic := range settings.Topics {
		if !topicName.MatchString(topic) {
			return nil, failure.Settingf("topics",
				"%q cannot name a topic; list several as [a, b], or use topic_pattern", topic)
		}
	}
	if settings.TopicPattern == "" {
		return nil, nil
	}
	if _, err := regexp.Compile(settings.TopicPattern); err != nil {
		return nil, failure.Settingf("topic_pattern", "topic_pattern is a regular expression, such as orders-.*: %w",
			err)
	}
	return regexp.Compile("^(?:" + settings.TopicPattern + ")$")
}

func (s *kafka) connect(ctx context.Context) (err error) {
	if s.client == nil {
		const retries = 2 // The driver retries too, with backoff.
		s.client, err = s.access.NewClient(ctx, kgo.RequestRetries(retries))
	}
	return err
}

func (s *kafka) Columns(ctx context.Context) (data, metadata []schema.Field, err error) {
	if s.format.NeedsSample() {
		topic, err := s.firstTopic(ctx)
		if err != nil {
			return nil, nil, err
		}
		if err := s.format.DeclareFromRegistry(ctx, topic); err != nil {
			return nil, nil, err
		}
	}
	return s.format.Columns(ctx, metadataColumns...)
}

func (s *kafka) firstTopic(ctx context.Context) (string, error) {
	if s.pattern == nil {
		return s.settings.Topics[0], nil
	}
	if err := s.connect(ctx); err != nil {
		return "", err
	}
	partitions, err := s.sample(ctx)
	if err != nil {
		return "", err
	}
	if len(partitions) == 0 {
		return "", failure.Settingf("topic_pattern",
			"no topic matches, so there is none to take the columns from; declare them in schema")
	}
	return partitions[0].topic, nil
}

func (s *kafka) Resume(ctx context.Context, from source.Start) (err error) {
	if from.Moved {
		return failure.Permanentf("a kafka source cannot move, since a copy of a topic has other offsets; " +
			"run `ingest reset` with the offsets or the time to go on from")
	}
	s.until, err = parseUntil(from.Until)
	if err != nil {
		return err
	}
	s.start, s.fresh = from, from.Offset == nil
	if !s.fresh {
		s.at = newPosition()
		if err := json.Unmarshal(from.Offset, s.at); err != nil {
			return failure.Permanentf("the checkpoint's position is not that of a kafka source: %w", err)
		}
	}
	return s.connect(ctx)
}

// Committed tells the group in report_offsets_to, so that lag tools can follow the job.
func (s *kafka) Committed(ctx context.Context, end json.RawMessage) {
	group, at := s.settings.ReportOffsetsTo, newPosition()
	if group == "" || json.Unmarshal(end, at) != nil {
		return
	}
	var offsets kadm.Offsets
	for topic, partitions := range at.Offsets {
		for id, offset := range partitions {
			if s.subscribes(topic) && !at.Deleted[topic] {
				offsets.AddOffset(topic, id, offset, noEpoch)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	// The group's coordinator may have yet to load, or even to be created.
	err := retry(ctx, func() error { return kadm.NewClient(s.client).CommitAllOffsets(ctx, group, offsets) })
	if err != nil {
		s.log.Warn("the offsets were not reported, which does not affect the job; the group must have no consumers",
			"report_offsets_to", group, "error", err)
	}
}

func (s *kafka) Close() {
	if s.fetcher != nil {
		s.fetcher.stop()
	}
	if s.client != nil {
		s.client.Close()
	}
}
