// Package kafkaclient turns a job's brokers, tls and sasl keys into a Kafka
// client, and the client's errors into messages about those keys.
package kafkaclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

const dialTimeout = 4 * time.Second

// MarksPrefix starts the name of each topic in which a sink keeps its marks.
const MarksPrefix = "_ingest_marks."

// Settings say how to reach a cluster.
type Settings struct {
	Brokers []string
	TLS     *spec.TLS
	SASL    *spec.SASL
}

// Check validates the settings. It does no I/O.
func (s Settings) Check() error {
	if len(s.Brokers) == 0 {
		return failure.Settingf("brokers", "brokers is required, such as [localhost:9092]")
	}
	for _, broker := range s.seeds() {
		if err := checkBroker(broker); err != nil {
			return err
		}
	}
	if s.TLS != nil && (s.TLS.CertFile == "") != (s.TLS.KeyFile == "") {
		return failure.Settingf("tls", "cert_file and key_file go together")
	}
	return checkSASL(s.SASL)
}

func checkBroker(broker string) error {
	if strings.ContainsAny(broker, "/@") {
		return failure.Settingf("brokers", "a broker is host:port, with no scheme or user; those go in tls and sasl")
	}
	_, port, err := net.SplitHostPort(broker)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if broker == "" || err != nil && strings.Contains(broker, ":") {
		return failure.Settingf("brokers", "%q is not host:port", broker)
	}
	return nil
}

// seeds also takes Kafka's own "a:9092,b:9092", which is how a variable holds several.
func (s Settings) seeds() []string {
	seeds := strings.Split(strings.Join(s.Brokers, ","), ",")
	for i, seed := range seeds {
		seeds[i] = strings.TrimSpace(seed)
	}
	return seeds
}

type optionKey struct{}

// WithOption returns a context whose clients have one more option, so that a test can put its own network under them.
func WithOption(ctx context.Context, option kgo.Opt) context.Context {
	return context.WithValue(ctx, optionKey{}, option)
}

// NewClient returns a client with further options. It reads the TLS files and does not yet connect.
func (s Settings) NewClient(ctx context.Context, more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(s.seeds()...), kgo.ClientID("ingest"),
		kgo.DialTimeout(dialTimeout), kgo.DisableClientMetrics(),
	}
	if option, ok := ctx.Value(optionKey{}).(kgo.Opt); ok {
		options = append(options, option)
	}
	// MSK offers IAM only over TLS.
	if s.TLS != nil || s.SASL != nil && s.SASL.Mechanism == mskIAM {
		secure, err := tlsConfig(s.TLS)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(secure))
	}
	if s.SASL != nil {
		mechanism, err := saslMechanism(ctx, *s.SASL)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	client, err := kgo.NewClient(append(options, more...)...)
	if err != nil {
		return nil, failure.Settingf("brokers", "%w", err)
	}
	return client, nil
}

func tlsConfig(settings *spec.TLS) (*tls.Config, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if settings == nil {
		return secure, nil
	}
	if settings.CAFile != "" {
		authorities, err := os.ReadFile(settings.CAFile)
		if err != nil {
			return nil, failure.Settingf("tls.ca_file", "%w", err)
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, failure.Settingf("tls.ca_file", "%s holds no PEM certificate; "+
				"export one from a Java truststore with keytool -exportcert -rfc", settings.CAFile)
		}
	}
	if settings.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
		if err != nil {
			return nil, failure.Settingf("tls.cert_file",
				"cert_file and key_file must be a PEM certificate and its unencrypted key: %w", err)
		}
		secure.Certificates = []tls.Certificate{certificate}
	}
	return secure, nil
}
