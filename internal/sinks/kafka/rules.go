package kafka

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"lakehouse.example/ingest/internal/report/failure"
)

const (
	// defaultLargest is Kafka's own max.message.bytes. The client takes a limit between the other two.
	defaultLargest                  = 1_048_588
	clientsSmallest, clientsLargest = 512, 100_000_000
)

// rules are what a topic asks of each message.
type rules struct {
	// largestBatch is max.message.bytes, which limits the batch around a message too.
	largestBatch int
	needsKey     bool
	// mostBefore and mostAfter bound how many milliseconds a message's time may be from now.
	mostBefore, mostAfter int64
	// areHidden means that the user may not see the topic's settings.
	areHidden bool
}

func (r *rules) takesTime(millis int64) bool {
	ahead := millis - time.Now().UnixMilli()
	return millis >= 0 && ahead <= r.mostAfter && -ahead <= r.mostBefore
}

func (r *rules) doubt() string {
	if r.areHidden {
		return ", unless it was raised, which this user needs DescribeConfigs to see"
	}
	return ""
}

// readRules takes Kafka's defaults for a topic that is missing, or whose settings this user may not see.
func (k *kafka) readRules(ctx context.Context) error {
	marks, _, err := k.settingsOf(ctx, k.marksTopic())
	if err != nil {
		return err
	}
	if policy := marks["cleanup.policy"]; policy != "" && policy != "compact" {
		return failure.Settingf("topic", "topic %s holds this job's mark, which retention would delete; "+
			"set its cleanup.policy to compact", k.marksTopic())
	}
	settings, areHidden, err := k.settingsOf(ctx, k.Settings.Topic)
	if err != nil {
		return err
	}
	if settings["message.timestamp.type"] == "LogAppendTime" && k.layout.timestamp != nil {
		return failure.Settingf("message_timestamp", "topic %s replaces each message's time by its own; "+
			"set its message.timestamp.type to CreateTime, or remove message_timestamp", k.Settings.Topic)
	}
	number := func(key string, fallback int64) int64 {
		value, err := strconv.ParseInt(settings[key], 10, 64)
		if err != nil {
			return fallback
		}
		return value
	}
	k.rules.Store(&rules{
		largestBatch: int(min(number("max.message.bytes", defaultLargest), clientsLargest)),
		needsKey:     strings.Contains(settings["cleanup.policy"], "compact"),
		mostBefore:   number("message.timestamp.before.max.ms", math.MaxInt64),
		mostAfter:    number("message.timestamp.after.max.ms", math.MaxInt64),
		areHidden:    areHidden,
	})
	return nil
}

// settingsOf returns none for a topic that is missing.
func (k *kafka) settingsOf(ctx context.Context, topic string) (_ map[string]string, areHidden bool, err error) {
	configs, err := k.admin.DescribeTopicConfigs(ctx, topic)
	if _, isDenied := errors.AsType[*kadm.AuthError](err); isDenied {
		return nil, true, nil
	}
	settings := map[string]string{}
	for _, config := range configs {
		for _, entry := range config.Configs {
			settings[entry.Key] = entry.MaybeValue()
		}
	}
	return settings, false, err
}
