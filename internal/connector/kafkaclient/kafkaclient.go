// Package kafkaclient turns a job's brokers, tls and sasl keys into a Kafka
// client, and the client's errors into messages about those keys.
package kafkaclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

const (
	dialTimeout = 4 * time.Second
	mskIAM      = "aws_msk_iam"
)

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
		_, port, err := net.SplitHostPort(broker)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if strings.ContainsAny(broker, "/@") {
			return failure.Settingf("brokers", "a broker is host:port, with no scheme or user; those go in tls and sasl")
		} else if broker == "" || err != nil && strings.Contains(broker, ":") {
			return failure.Settingf("brokers", "%q is not host:port", broker)
		}
	}
	switch {
	case s.TLS != nil && (s.TLS.CertFile == "") != (s.TLS.KeyFile == ""):
		return failure.Settingf("tls", "cert_file and key_file go together")
	case s.SASL == nil:
	case s.SASL.Mechanism == "":
		return failure.Settingf("sasl", "sasl needs a mechanism: plain, scram-sha-256, scram-sha-512 or aws_msk_iam")
	case s.SASL.Mechanism == mskIAM && (s.SASL.Username != "" || s.SASL.Password != ""):
		return failure.Settingf("sasl", "aws_msk_iam takes its credentials from the AWS environment; remove username and password")
	case s.SASL.Mechanism != mskIAM && (s.SASL.Username == "" || s.SASL.Password == ""):
		return failure.Settingf("sasl", "%s needs a username and a password", s.SASL.Mechanism)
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

// NewClient returns a client with further options. It reads the TLS files and does not yet connect.
func (s Settings) NewClient(ctx context.Context, more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(s.seeds()...), kgo.ClientID("ingest"), kgo.DialTimeout(dialTimeout), kgo.DisableClientMetrics(),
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
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, failure.Settingf("tls.ca_file", "%s holds no PEM certificate; export one from a Java truststore with keytool -exportcert -rfc", settings.CAFile)
		}
	}
	if settings.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
		if err != nil {
			return nil, failure.Settingf("tls.cert_file", "cert_file and key_file must be a PEM certificate and its unencrypted key: %w", err)
		}
		secure.Certificates = []tls.Certificate{certificate}
	}
	return secure, nil
}

func saslMechanism(ctx context.Context, settings spec.SASL) (sasl.Mechanism, error) {
	login := scram.Auth{User: settings.Username, Pass: string(settings.Password)}
	switch settings.Mechanism {
	case "scram-sha-256":
		return login.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return login.AsSha512Mechanism(), nil
	case mskIAM:
		chain, err := config.LoadDefaultConfig(ctx)
		if err != nil {
			return nil, failure.Settingf("sasl.mechanism", "reading the AWS configuration: %w", err)
		}
		return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
			found, err := chain.Credentials.Retrieve(ctx)
			return aws.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken}, err
		}), nil
	default:
		return plain.Auth{User: login.User, Pass: login.Pass}.AsMechanism(), nil
	}
}

// Explain says which setting an error from the client is about. Those that no
// retry can mend become permanent. Nil stays nil.
func (s Settings) Explain(err error) error {
	if err == nil || failure.IsPermanent(err) || errors.Is(err, context.Canceled) {
		return err
	}
	brokers := strings.Join(s.seeds(), ", ")
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return failure.Settingf("sasl", "Kafka at %s refused the login; check the credentials in sasl: %w", brokers, err)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return failure.Settingf("sasl.mechanism", "Kafka at %s does not offer this sasl mechanism: %w", brokers, err)
	case errors.Is(err, kerr.IllegalSaslState):
		return failure.Settingf("sasl", "Kafka at %s does not use SASL on this port; remove sasl or change brokers: %w", brokers, err)
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed),
		errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return failure.Permanentf("Kafka at %s denied access; grant it to this user in the cluster's ACLs: %w", brokers, err)
	case is[*tls.CertificateVerificationError](err):
		return failure.Settingf("tls.ca_file", "the certificate of Kafka at %s is not trusted; check tls.ca_file and the names in brokers: %w", brokers, err)
	case refusesCertificate(err):
		return failure.Settingf("tls.cert_file", "Kafka at %s wants a client certificate that it trusts; check tls.cert_file and tls.key_file: %w", brokers, err)
	case is[tls.RecordHeaderError](err):
		return failure.Settingf("tls", "Kafka at %s does not use TLS on this port; remove tls or change brokers", brokers)
	case is[*kerr.Error](err):
		return fmt.Errorf("an error from Kafka at %s: %w", brokers, err)
	default:
		return fmt.Errorf("no answer from Kafka at %s; check brokers%s: %w", brokers, s.otherSuspects(err), err)
	}
}

// refusesCertificate finds the peer's alert, whose type crypto/tls does not export.
func refusesCertificate(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

// otherSuspects is for a broker that hangs up, which is all it does when the two sides differ on security.
func (s Settings) otherSuspects(err error) string {
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return ""
	}
	switch {
	case s.TLS == nil && s.SASL == nil:
		return ", and whether the port needs tls or sasl"
	case s.TLS == nil:
		return ", and whether the port needs tls"
	default:
		return ", that the port uses tls, and whether it needs sasl or a client certificate (tls.cert_file)"
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
