package kafkaclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"lakehouse.example/ingest/internal/report/failure"
)

// busyLogin is how Amazon MSK reports an overload or a fault of its own, under the code of a wrong password.
var busyLogin = regexp.MustCompile(`(?i)too many connects|internal error|session too short`)

// Explain says which setting an error from the client is about. Those that no
// retry can mend become permanent. Nil stays nil.
func (s Settings) Explain(err error) error {
	if err == nil || failure.IsPermanent(err) || errors.Is(err, context.Canceled) || is[credentialsError](err) {
		return err
	}
	kafka := "Kafka at " + strings.Join(s.seeds(), ", ")
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed) && !busyLogin.MatchString(err.Error()):
		return failure.Settingf("sasl", "%s refused the login; check the credentials in sasl: %w", kafka, err)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return failure.Settingf("sasl.mechanism", "%s does not offer this sasl mechanism: %w", kafka, err)
	case errors.Is(err, kerr.IllegalSaslState):
		return failure.Settingf("sasl", "%s does not use SASL on this port; remove sasl or change brokers: %w",
			kafka, err)
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed),
		errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return failure.Permanentf("%s denied access; grant it to this user in the cluster's ACLs: %w", kafka, err)
	case is[*tls.CertificateVerificationError](err):
		return failure.Settingf("tls.ca_file", "the certificate of %s is not trusted; "+
			"check tls.ca_file and the names in brokers: %w", kafka, err)
	case refusesCertificate(err):
		return failure.Settingf("tls.cert_file", "%s wants a client certificate that it trusts; "+
			"check tls.cert_file and tls.key_file: %w", kafka, err)
	case is[tls.RecordHeaderError](err):
		return failure.Settingf("tls", "%s does not use TLS on this port; remove tls or change brokers", kafka)
	case is[*kerr.Error](err):
		return fmt.Errorf("an error from %s: %w", kafka, err)
	default:
		return fmt.Errorf("no answer from %s; check brokers%s: %w", kafka, s.otherSuspects(err), err)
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
