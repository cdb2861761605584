package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/database"
)

// MySQL's error numbers.
const (
	deadlock       = 1213
	lockTimeout    = 1205
	subqueryHasTwo = 1242
	noSuchTable    = 1146
	// noPrivilege and its like have the SQLSTATE of a syntax error.
	noPrivilege, noColumnPrivilege = 1142, 1143
	// These come from two jobs that prepare one table at once.
	tableExists, columnExists = 1050, 1060
)

var (
	// badLogin covers a wrong user, password, host or database, a locked account, an expired password and no TLS.
	badLogin = []uint16{1044, 1045, 1049, 1130, 1698, 1820, 1862, 3118, 3159}
	// refusals are about a row, though their SQLSTATE does not say so: a cut or mistyped value, a missing
	// default or partition, a row too large, a trigger's signal, deep JSON, a failed check or index expression.
	refusals = []uint16{1118, 1153, 1265, 1300, 1364, 1366, 1526, 1644, 1748, 3157, 3751, 3819, 3854, 3988}
	// refusalClasses are those of SQLSTATE for bad data, a broken constraint and a trigger's signal.
	refusalClasses = []string{"22", "23", "45"}
	// badDefinition covers too many columns, collations that do not mix, a trigger that writes its own
	// table or whose definer is gone, and a table without the primary key that the server requires.
	badDefinition = []uint16{1117, 1267, 1442, 1449, 3098, 3750}
	// passing have the SQLSTATE of a syntax error: a user's connections, a user's
	// resources and the server's prepared statements are at their limit, or a race was lost.
	passing = []uint16{1203, 1226, 1461, tableExists, columnExists}
)

// connectError comes from before the session began.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

func is(err error, numbers ...uint16) bool {
	answer, ok := errors.AsType[*driver.MySQLError](err)
	return ok && slices.Contains(numbers, answer.Number)
}

func (s *server) LostRace(err error) bool { return is(err, deadlock, tableExists, columnExists) }

func (s *server) Explain(err error) error {
	if err == nil || failure.IsPermanent(err) || errors.Is(err, context.Canceled) {
		return err
	}
	where := "MySQL at " + s.address
	answer, isAnswer := errors.AsType[*driver.MySQLError](err)
	untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, isConnecting := errors.AsType[connectError](err)
	switch {
	case isAnswer:
		return s.explainAnswer(where, answer)
	case isUntrusted:
		return failure.Settingf("url",
			"the certificate of %s is not trusted; check ssl-ca and the host in the url: %w", where, untrusted)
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
	switch class := string(answer.SQLState[:2]); {
	case is(answer, badLogin...):
		return failure.Settingf("url", "%s refused the login; "+
			"check the user, password, database and options in sink.url: %s", where, answer.Message)
	case is(answer, noPrivilege, noColumnPrivilege):
		return failure.Settingf("url",
			"%s: %s; grant it to the user in sink.url, and run the job again", where, answer.Message)
	case is(answer, lockTimeout):
		return fmt.Errorf("%s: %w", where, s.lockedOut())
	case is(answer, subqueryHasTwo):
		return s.refused("it would overwrite a row with another key. Either another unique index matches both, " +
			"or the key's collation ignores letter case, accents or trailing spaces; " +
			"the collation " + exactCollation + " tells them apart")
	case is(answer, refusals...) || slices.Contains(refusalClasses, class):
		return s.refused(strings.TrimSuffix(answer.Message, "."))
	case is(answer, badDefinition...) || class == "42" && !is(answer, passing...):
		return failure.Permanentf("%s refused the request; check sink.url and the definition of the table: %w",
			where, answer)
	default:
		return fmt.Errorf("an error from %s: %w", where, answer)
	}
}

func (s *server) refused(why string) error {
	reason := fmt.Sprintf("MySQL refused a row for %s: %s", s.table(), why)
	return failure.Permanent(&database.RefusedError{Reason: reason})
}

func (s *server) lockedOut() error {
	return fmt.Errorf("another session has held a lock on %s for %s", s.table(), database.LockTimeout)
}
