package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakehouse.example/ingest/internal/connector/kafkaclient"
	"lakehouse.example/ingest/internal/report/failure"
)

func (k *kafka) marksTopic() string { return kafkaclient.MarksPrefix + k.Settings.Topic }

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

// createTopics creates those that were not found, and waits until the brokers know them.
func (k *kafka) createTopics(ctx context.Context, found topics) error {
	return k.step(ctx, func(ctx context.Context) (err error) {
		if found.id == "" {
			err = k.createTopic(ctx, k.Settings.Topic, brokerDefault, nil)
		}
		if err == nil && found.marksID == "" {
			err = k.createMarksTopic(ctx)
		}
		if err == nil {
			found, err = k.findTopics(ctx)
		}
		switch {
		case err != nil:
			return err
		case found.id == "" || found.marksID == "":
			return errNotYet
		default:
			return k.readRules(ctx)
		}
	})
}

const brokerDefault = -1

// createMarksTopic asks for small segments, since a run begins by reading the one that
// is not yet compacted. Hosted clusters set a least size, and it then does without.
func (k *kafka) createMarksTopic(ctx context.Context) error {
	config := map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("4194304")}
	err := k.createTopic(ctx, k.marksTopic(), 1, config)
	if failure.IsPermanent(err) {
		delete(config, "segment.bytes")
		err = k.createTopic(ctx, k.marksTopic(), 1, config)
	}
	return err
}

func (k *kafka) createTopic(ctx context.Context, topic string, partitions int32, config map[string]*string) error {
	_, err := k.admin.CreateTopic(ctx, partitions, brokerDefault, config, topic)
	switch {
	case err == nil || errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case isAny(err, kerr.PolicyViolation, kerr.InvalidConfig, kerr.InvalidTopicException, kerr.InvalidRequest):
		return failure.Settingf("topic", "Kafka will not let ingest create the topic %s; create it yourself: %w",
			topic, err)
	default:
		return &topicError{topic, err}
	}
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
