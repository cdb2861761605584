package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/sinks/internal/database"
)

// SQLSTATE codes, and their classes of two characters.
const (
	serializationFailure = "40001"
	deadlock             = "40P01"
	lockNotAvailable     = "55P03"
	noPrivilege          = "42501"
	noSuchDatabase       = "3D000"
	noSuchSchema         = "3F000"
	protocolViolation    = "08P01"
	badLoginClass        = "28"
)

var (
	// refusalClasses are about the rows: bad data, a broken constraint, a limit, or a trigger's exception.
	refusalClasses = []string{"21", "22", "23", "27", "44", "54", "P0"}
	// definitionClasses are about the statement, and so about the table's definition.
	definitionClasses = []string{"0A", "42"}
	// PgBouncer gives all of its own errors one code.
	poolerRefusal = regexp.MustCompile(`authentication failed|no such (user|database)|(role|database) ".*" does not exist|` +
		`login rejected|SSL required|unsupported startup parameter`)
)

func (s *server) LostRace(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (answer.Code == serializationFailure || answer.Code == deadlock)
}

func (s *server) Explain(err error) error {
	if err == nil || failure.IsPermanent(err) || errors.Is(err, context.Canceled) {
		return err
	}
	where := "Postgres at " + net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port)))
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return s.explainAnswer(where, answer)
	}
	_, isConnecting := errors.AsType[*pgconn.ConnectError](err)
	switch untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); {
	case ok:
		return failure.Settingf("url", "the certificate of %s is not trusted; check sslrootcert and the host in the url: %w", where, untrusted)
	case isConnecting && strings.Contains(err.Error(), "x509: "):
		return failure.Settingf("url", "the certificate of %s is not trusted; check sslrootcert in the url: %w", where, err)
	case isConnecting && s.requiresTLS() && strings.Contains(err.Error(), "server refused TLS"):
		return failure.Settingf("url", "%s does not offer TLS; turn it on there, or change sslmode in the url", where)
	case isConnecting:
		return fmt.Errorf("no answer from %s; check sink.url: %w", where, err)
	default:
		return fmt.Errorf("writing to %s: %w", where, err)
	}
}

func (s *server) requiresTLS() bool {
	return s.config.TLSConfig != nil && !slices.ContainsFunc(s.config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil })
}

func (s *server) explainAnswer(where string, answer *pgconn.PgError) error {
	code, class := answer.Code, answer.Code[:min(2, len(answer.Code))]
	switch {
	case class == badLoginClass || code == noSuchDatabase || code == protocolViolation && poolerRefusal.MatchString(answer.Message):
		return failure.Settingf("url", "%s refused the login; check the user, password, database and options in sink.url: %s", where, answer.Message)
	case code == noSuchSchema:
		return failure.Settingf("table", "%s: %s; create the schema, or change sink.table", where, answer.Message)
	case code == noPrivilege:
		return failure.Settingf("url", "%s: %s; grant it to the user in sink.url, and run the job again", where, answer.Message)
	case code == lockNotAvailable:
		return fmt.Errorf("%s: another session, such as a paused run, has held a lock on %s for %s: %w", where, s.table(), database.LockTimeout, answer)
	case slices.Contains(refusalClasses, class):
		const longestDetail = 300
		reason := fmt.Sprintf("Postgres refused a row for %s: %s. %.*s", s.table(), answer.Message, longestDetail, answer.Detail)
		return failure.Permanent(&database.RefusedError{Reason: strings.TrimRight(reason, ". ")})
	case slices.Contains(definitionClasses, class):
		return failure.Permanentf("%s refused the request; check sink.url and the definition of the table: %w", where, answer)
	default:
		return fmt.Errorf("an error from %s: %w", where, answer)
	}
}
