package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The user of Kafka's SASL listeners, for PLAIN and both kinds of SCRAM. OAUTHBEARER takes unsigned tokens.
const (
	KafkaUser     = "ingest"
	KafkaPassword = "kafka-test-secret"
)

// Kafka is one real KRaft node.
type Kafka struct {
	// Address takes plain connections, and each of the others what its name says.
	Address                      string
	TLSAddress, MutualTLSAddress string
	SASLAddress, SASLTLSAddress  string
	// RelayAddress works while a [Relay] leads from it to RelayTarget.
	RelayAddress, RelayTarget string
	Certificates

	properties string
	process    *Process
}

var sharedKafka struct {
	sync.Mutex
	*Kafka
}

// SharedKafka returns the run's node, which the first caller starts.
func SharedKafka(t testing.TB) *Kafka {
	t.Helper()
	sharedKafka.Lock()
	defer sharedKafka.Unlock()
	if sharedKafka.Kafka == nil {
		sharedKafka.Kafka = formatKafka(wholeRun{t})
	}
	sharedKafka.Start(t)
	return sharedKafka.Kafka
}

// kafkaProperties makes a node that needs no second one, and compacts and deletes without delay.
const kafkaProperties = `
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAIN
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAIN:PLAINTEXT,RELAY:PLAINTEXT,\
  TLS:SSL,MUTUAL:SSL,SASL:SASL_PLAINTEXT,BOTH:SASL_SSL
listener.name.mutual.ssl.client.auth=required
ssl.keystore.type=PEM
ssl.truststore.type=PEM
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
super.users=User:ANONYMOUS
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
log.retention.ms=-1
log.cleaner.backoff.ms=100
log.cleaner.dedupe.buffer.size=4194304
log.initial.task.delay.ms=100
num.network.threads=1
num.io.threads=2
`

func formatKafka(t testing.TB) *Kafka {
	t.Helper()
	k := &Kafka{
		Address: FreeAddress(t), TLSAddress: FreeAddress(t), MutualTLSAddress: FreeAddress(t),
		SASLAddress: FreeAddress(t), SASLTLSAddress: FreeAddress(t), Certificates: NewCertificates(t),
		RelayAddress: FreeAddress(t), RelayTarget: FreeAddress(t),
	}
	dir, controller := t.TempDir(), FreeAddress(t)
	listeners := fmt.Sprintf("PLAIN://%s,TLS://%s,MUTUAL://%s,SASL://%s,BOTH://%s",
		k.Address, k.TLSAddress, k.MutualTLSAddress, k.SASLAddress, k.SASLTLSAddress)
	lines := []string{
		kafkaProperties, "log.dirs=" + filepath.Join(dir, "data"), "controller.quorum.voters=1@" + controller,
		"listeners=" + listeners + ",CONTROLLER://" + controller + ",RELAY://" + k.RelayTarget,
		"advertised.listeners=" + listeners + ",RELAY://" + k.RelayAddress,
		"ssl.keystore.location=" + k.BundleFile, "ssl.truststore.location=" + k.CAFile,
	}
	for _, listener := range []string{"sasl", "both"} {
		for mechanism, module := range map[string]string{
			"plain":         fmt.Sprintf("plain.PlainLoginModule required user_%s=%q", KafkaUser, KafkaPassword),
			"scram-sha-256": "scram.ScramLoginModule required",
			"scram-sha-512": "scram.ScramLoginModule required",
			"oauthbearer":   `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"`,
		} {
			const line = "listener.name.%s.%s.sasl.jaas.config=org.apache.kafka.common.security.%s;"
			lines = append(lines, fmt.Sprintf(line, listener, mechanism, module))
		}
	}
	k.properties = WriteFile(t, filepath.Join(dir, "server.properties"), strings.Join(lines, "\n"))
	login := fmt.Sprintf("=[name=%s,password=%s]", KafkaUser, KafkaPassword)
	MustRun(t, Command(t, "java", javaArguments(t, "kafka.tools.StorageTool", "format", "--config", k.properties,
		"--cluster-id", "aW5nZXN0LXRlc3Qta2Fma2",
		"--add-scram", "SCRAM-SHA-256"+login, "--add-scram", "SCRAM-SHA-512"+login)...))
	return k
}

// javaArguments favour a quick start over a fast server.
func javaArguments(t testing.TB, args ...string) []string {
	t.Helper()
	return append([]string{
		"-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", filepath.Join(Tool(t, "kafka"), "*"),
	}, args...)
}

// Start starts the node, with its old addresses and data, unless it is running.
func (k *Kafka) Start(t testing.TB) {
	t.Helper()
	if k.process != nil && !k.process.Exited() {
		return
	}
	run := wholeRun{t}
	k.process = Start(run, tethered(run, "java", javaArguments(t, "kafka.Kafka", k.properties)...))
	client := k.Client(t, kgo.RequestRetries(0))
	k.process.Await(t, "a broker", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		metadata, err := kadm.NewClient(client).Metadata(ctx)
		return err == nil && len(metadata.Brokers) > 0
	})
}

// Kill ends the node as a crash would. A test that calls it cannot be a parallel one.
func (k *Kafka) Kill() { k.process.Stop(syscall.SIGKILL) }

// Freeze makes the node stop answering, with its connections open, until thaw is called.
// A test that calls it cannot be a parallel one.
func (k *Kafka) Freeze() (thaw func()) {
	k.process.Signal(syscall.SIGSTOP)
	return func() { k.process.Signal(syscall.SIGCONT) }
}

// Client returns a client that ends with the test. It sends each record to the partition that the record names.
func (k *Kafka) Client(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(k.Address), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
	}, options...)...)
	Must(t, err)
	t.Cleanup(client.Close)
	return client
}

// NewTopic creates a topic whose name no other test has. Each of settings is "key=value".
func (k *Kafka) NewTopic(t testing.TB, partitions int32, settings ...string) string {
	t.Helper()
	name := "topic-" + strings.ToLower(rand.Text()[:10])
	k.CreateTopic(t, name, partitions, settings...)
	return name
}

// CreateTopic creates a topic, and waits until it can be used.
func (k *Kafka) CreateTopic(t testing.TB, name string, partitions int32, settings ...string) {
	t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	if _, err := kadm.NewClient(k.Client(t)).CreateTopic(t.Context(), partitions, 1, configs, name); err != nil {
		t.Fatal(err)
	}
	k.AwaitPartitions(t, name, partitions)
}

// AwaitPartitions waits until a topic has so many partitions, each with a leader.
// With none, it waits until the topic is gone.
func (k *Kafka) AwaitPartitions(t testing.TB, topic string, partitions int32) {
	t.Helper()
	admin := kadm.NewClient(k.Client(t, kgo.RequestRetries(0)))
	k.process.Await(t, "the partitions of "+topic, func() bool {
		if partitions == 0 {
			all, err := admin.ListTopics(t.Context())
			return err == nil && !all.Has(topic)
		}
		ends, err := admin.ListEndOffsets(t.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == int(partitions)
	})
}

// AddACLs creates ACLs, and returns a function that deletes them. Both wait until the node heeds that.
func (k *Kafka) AddACLs(t testing.TB, acls *kadm.ACLBuilder) (revoke func()) {
	t.Helper()
	admin := kadm.NewClient(k.Client(t))
	created, err := admin.CreateACLs(t.Context(), acls.ResourcePatternType(kadm.ACLPatternLiteral))
	Must(t, err)
	await := func(count int) {
		k.process.Await(t, "the ACLs", func() bool {
			filters, err := admin.DescribeACLs(t.Context(), acls)
			found := 0
			for _, filter := range filters {
				found += len(filter.Described)
			}
			return err == nil && found == count
		})
	}
	await(len(created))
	return func() {
		_, err := admin.DeleteACLs(t.Context(), acls)
		Must(t, err)
		await(0)
	}
}

// Produce appends values to one partition.
func (k *Kafka) Produce(t testing.TB, topic string, partition int32, values ...string) {
	t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}
	}
	k.ProduceRecords(t, records...)
}

// ProduceRecords appends records, each of which names its topic and partition.
func (k *Kafka) ProduceRecords(t testing.TB, records ...*kgo.Record) {
	t.Helper()
	client := k.Client(t)
	defer client.Close()
	Must(t, client.ProduceSync(t.Context(), records...).FirstErr())
}
