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
	"lakehouse.example/ingest/internal/sinks/database"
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
	tooManyRows          = "21000"
	notReady             = "55000"
	duplicateTable       = "42P07"
	badLoginClass        = "28"
)

var (
	// refusalClasses are about the rows: bad data, a broken constraint, a limit, or a routine's exception.
	refusalClasses = []string{"09", "20", "21", "22", "23", "27", "2F", "38", "39", "44", "54", "P0"}
	// definitionClasses are about the statement, and so about the table's definition.
	definitionClasses = []string{"0A", "42"}
	// PgBouncer gives all of its own errors one code.
	poolerRefusal = regexp.MustCompile(`authentication failed|no such (user|database)|` +
		`(role|database) ".*" does not exist|login rejected|SSL required|unsupported startup parameter`)
)

func (s *server) LostRace(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains([]string{serializationFailure, deadlock, duplicateTable}, answer.Code)
}

func (s *server) Explain(err error) error {
	if err == nil || failure.IsPermanent(err) || errors.Is(err, context.Canceled) {
		return err
	}
	where := "Postgres at " + net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port)))
	answer, isAnswer := errors.AsType[*pgconn.PgError](err)
	untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, isConnecting := errors.AsType[*pgconn.ConnectError](err)
	switch {
	case errors.Is(err, database.ErrReadOnly):
		return fmt.Errorf("sink.url leads to no Postgres that takes writes: %w", err)
	case isAnswer:
		return s.explainAnswer(where, answer)
	case isUntrusted:
		return failure.Settingf("url",
			"the certificate of %s is not trusted; check sslrootcert and the host in the url: %w", where, untrusted)
	case isConnecting && strings.Contains(err.Error(), "x509: "):
		return failure.Settingf("url",
			"the certificate of %s is not trusted; check sslrootcert in the url: %w", where, err)
	case isConnecting && s.requiresTLS() && strings.Contains(err.Error(), "server refused TLS"):
		return failure.Settingf("url", "%s does not offer TLS; turn it on there, or change sslmode in the url", where)
	case isConnecting:
		return fmt.Errorf("no answer from %s; check sink.url: %w", where, err)
	default:
		return fmt.Errorf("writing to %s: %w", where, err)
	}
}

func (s *server) requiresTLS() bool {
	isPlain := func(fallback *pgconn.FallbackConfig) bool { return fallback.TLSConfig == nil }
	return s.config.TLSConfig != nil && !slices.ContainsFunc(s.config.Fallbacks, isPlain)
}

func (s *server) explainAnswer(where string, answer *pgconn.PgError) error {
	code, class := answer.Code, answer.Code[:min(2, len(answer.Code))]
	isPoolerRefusal := code == protocolViolation && poolerRefusal.MatchString(answer.Message)
	switch {
	case class == badLoginClass || code == noSuchDatabase || isPoolerRefusal:
		return failure.Settingf("url", "%s refused the login; "+
			"check the user, password, database and options in sink.url: %s", where, answer.Message)
	case code == noSuchSchema:
		return failure.Settingf("table", "%s: %s; create the schema, or change sink.table", where, answer.Message)
	case code == noPrivilege:
		return failure.Settingf("url",
			"%s: %s; grant it to the user in sink.url, and run the job again", where, answer.Message)
	case code == lockNotAvailable:
		return fmt.Errorf("%s: another session, such as a paused run, has held a lock on %s for %s: %w",
			where, s.table(), database.LockTimeout, answer)
	case code == notReady && answer.Routine == "CheckCmdReplicaIdentity":
		return failure.Settingf("table", "%s: %s. Run this, or the same for that partition:\n  %s",
			where, answer.Message, s.identityStatement())
	case code == tooManyRows && answer.Where == "": // Within a trigger, it is the trigger's own.
		return s.refused("it would overwrite a row with another key, since the unique index ignores " +
			"letter case or accents; an index with a deterministic collation, on text, tells them apart")
	case slices.Contains(refusalClasses, class):
		const longestDetail = 300
		return s.refused(fmt.Sprintf("%s. %.*s", answer.Message, longestDetail, answer.Detail))
	case slices.Contains(definitionClasses, class) && code != duplicateTable:
		return failure.Permanentf("%s refused the request; check sink.url and the definition of the table: %w",
			where, answer)
	default:
		return fmt.Errorf("an error from %s: %w", where, answer)
	}
}

func (s *server) refused(why string) error {
	reason := fmt.Sprintf("Postgres refused a row for %s: %s", s.table(), strings.TrimRight(why, ". "))
	return failure.Permanent(&database.RefusedError{Reason: reason})
}
