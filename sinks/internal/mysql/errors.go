package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	driver "github.com/go-sql-driver/mysql"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/sinks/internal/database"
)

// MySQL's error numbers.
const (
	deadlock       = 1213
	lockTimeout    = 1205
	subqueryHasTwo = 1242
	// noPrivilege and its like have the SQLSTATE of a syntax error.
	noPrivilege, noColumnPrivilege      = 1142, 1143
	tooManyConnections, userLimitPassed = 1203, 1226
)

var (
	// badLogin covers a wrong user, password, host or database, a locked account, an expired password and a lack of TLS.
	badLogin = []uint16{1044, 1045, 1049, 1130, 1698, 1820, 1862, 3118, 3159}
	// refusals are about a row, though their SQLSTATE does not say so: a cut or mistyped
	// value, a missing default or partition, a row too large, deep JSON or a failed check.
	refusals = []uint16{1118, 1153, 1265, 1364, 1366, 1526, 3157, 3819, 3988}
	// refusalClasses are those of SQLSTATE for bad data, a broken constraint and a trigger's signal.
	refusalClasses = []string{"22", "23", "45"}
	// badDefinition are a table with too many columns, and one without the primary key that the server requires.
	badDefinition = []uint16{1117, 3750}
)

// connectError comes from before the session began.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

func is(err error, numbers ...uint16) bool {
	answer, ok := errors.AsType[*driver.MySQLError](err)
	return ok && slices.Contains(numbers, answer.Number)
}

func (s *server) LostRace(err error) bool { return is(err, deadlock) }

func (s *server) Explain(err error) error {
	if err == nil || failure.IsPermanent(err) || errors.Is(err, context.Canceled) {
		return err
	}
	where := "MySQL at " + s.address
	if answer, ok := errors.AsType[*driver.MySQLError](err); ok {
		return s.explainAnswer(where, answer)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure.Settingf("url", "the certificate of %s is not trusted; check ssl-ca and the host in the url: %w", where, untrusted)
	}
	switch _, isConnecting := errors.AsType[connectError](err); {
	case errors.Is(err, driver.ErrNoTLS):
		return failure.Settingf("url", "%s does not offer TLS; turn it on there, or change ssl-mode in the url", where)
	case errors.Is(err, driver.ErrCleartextPassword), errors.Is(err, driver.ErrUnknownPlugin):
		return failure.Settingf("url", "%s asks for a kind of login that is not turned on: %w", where, err)
	case isConnecting:
		return fmt.Errorf("no answer from %s; check sink.url: %w", where, err)
	default:
		return fmt.Errorf("writing to %s: %w", where, err)
	}
}

func (s *server) explainAnswer(where string, answer *driver.MySQLError) error {
	refused := func(reason string) error {
		return failure.Permanent(&database.RefusedError{Reason: fmt.Sprintf("MySQL refused a row for %s: %s", s.table(), reason)})
	}
	switch class := string(answer.SQLState[:2]); {
	case is(answer, badLogin...):
		return failure.Settingf("url", "%s refused the login; check the user, password, database and options in sink.url: %s", where, answer.Message)
	case is(answer, noPrivilege, noColumnPrivilege):
		return failure.Settingf("url", "%s: %s; grant it to the user in sink.url, and run the job again", where, answer.Message)
	case is(answer, lockTimeout):
		return fmt.Errorf("%s: %w", where, s.lockedOut())
	case is(answer, subqueryHasTwo):
		return refused("it would overwrite a row with another key. Either another unique index matches both, or the key's collation ignores " +
			"letter case, accents or trailing spaces; the collation utf8mb4_0900_bin tells them apart")
	case is(answer, refusals...) || slices.Contains(refusalClasses, class):
		return refused(answer.Message)
	case is(answer, badDefinition...) || class == "42" && !is(answer, tooManyConnections, userLimitPassed):
		return failure.Permanentf("%s refused the request; check sink.url and the definition of the table: %w", where, answer)
	default:
		return fmt.Errorf("an error from %s: %w", where, answer)
	}
}

func (s *server) lockedOut() error {
	return fmt.Errorf("another session has held a lock on %s for %s", s.table(), database.LockTimeout)
}
