package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakehouse.example/ingest/internal/report/failure"
)

func (k *kafka) marksTopic() string { return "_ingest_marks." + k.Settings.Topic }

// topics holds the ids of the output's topic and of its marks' topic. Each is empty if there is no such topic.
type topics struct{ id, marksID string }

// findTopics asks a broker each time, since a cached answer may be about a topic that has been deleted.
func (k *kafka) findTopics(ctx context.Context) (found topics, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &k.Settings.Topic}, {Topic: new(k.marksTopic())}}
	response, err := request.RequestWith(ctx, k.client)
	if err != nil {
		return found, err
	}
	for _, topic := range response.Topics {
		id := base64.RawURLEncoding.EncodeToString(topic.TopicID[:])
		switch err := kerr.ErrorForCode(topic.ErrorCode); {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
		case err != nil:
			return found, &topicError{*topic.Topic, err}
		case *topic.Topic == k.Settings.Topic:
			found.id = id
		default:
			found.marksID = id
		}
	}
	return found, nil
}

type topicError struct {
	topic string
	error
}

func (e *topicError) Error() string { return "topic " + e.topic + ": " + e.error.Error() }
func (e *topicError) Unwrap() error { return e.error }

// marksConfig has small segments, since a run begins by reading the one that is not yet compacted.
var marksConfig = map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("4194304")}

// createTopics creates those that were not found, and waits until the brokers know them.
func (k *kafka) createTopics(ctx context.Context, found topics) error {
	const brokerDefault = -1
	create := func(ctx context.Context, topic string, partitions int32, config map[string]*string) error {
		_, err := k.admin.CreateTopic(ctx, partitions, brokerDefault, config, topic)
		switch {
		case err == nil || errors.Is(err, kerr.TopicAlreadyExists):
			return nil
		case errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig) || errors.Is(err, kerr.InvalidTopicException):
			return failure.Settingf("topic", "Kafka will not let ingest create the topic %s; create it yourself: %w", topic, err)
		default:
			return &topicError{topic, err}
		}
	}
	return k.step(ctx, func(ctx context.Context) (err error) {
		if found.id == "" {
			err = create(ctx, k.Settings.Topic, brokerDefault, nil)
		}
		if err == nil && found.marksID == "" {
			err = create(ctx, k.marksTopic(), 1, marksConfig)
		}
		if err == nil {
			found, err = k.findTopics(ctx)
		}
		if err == nil && (found.id == "" || found.marksID == "") {
			return errNotYet
		} else if err != nil {
			return err
		}
		return k.readRules(ctx)
	})
}

// rules are what a topic asks of each message.
type rules struct {
	// largestBatch is max.message.bytes, which limits the batch around a message too.
	largestBatch int
	needsKey     bool
}

// readRules takes Kafka's defaults for a topic that is missing, or whose settings this user may not see.
func (k *kafka) readRules(ctx context.Context) error {
	configs, err := k.admin.DescribeTopicConfigs(ctx, k.Settings.Topic, k.marksTopic())
	if _, isDenied := errors.AsType[*kadm.AuthError](err); err != nil && !isDenied {
		return err
	}
	setting := func(topic, key string) string {
		config, _ := configs.On(topic, nil) // An unknown topic has no settings.
		for _, entry := range config.Configs {
			if entry.Key == key {
				return entry.MaybeValue()
			}
		}
		return ""
	}
	if policy := setting(k.marksTopic(), "cleanup.policy"); policy != "" && policy != "compact" {
		return failure.Settingf("topic", "topic %s holds this job's mark, which retention would delete; set its cleanup.policy to compact", k.marksTopic())
	}
	const defaultLargest, clientsLargest = 1_048_588, 100_000_000
	r := rules{largestBatch: defaultLargest, needsKey: strings.Contains(setting(k.Settings.Topic, "cleanup.policy"), "compact")}
	if largest, err := strconv.Atoi(setting(k.Settings.Topic, "max.message.bytes")); err == nil {
		r.largestBatch = min(largest, clientsLargest)
	}
	k.rules.Store(&r)
	return nil
}
