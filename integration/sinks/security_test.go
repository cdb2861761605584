//go:build integration

package sinks

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

func TestAWrongLoginEndsEvenAnAlwaysOnJob(t *testing.T) {
	onEveryDatabase(t, func(_ *testing.T, j *job, db *rig.Database) {
		for right, wrong := range map[string]string{
			rig.DatabasePassword: "wrong-secret", rig.DatabaseUser + ":": "nobody:", db.Name: "missing",
		} {
			j.sink["url"] = strings.Replace(db.URL, right, wrong, 1)
			j.command(2, []string{"run"}, "job.yaml:", "refused the login", "sink.url")
		}
	})
}

func TestAMistypedURLNeverShowsItsPassword(t *testing.T) {
	onBoth(t, func(_ *testing.T, j *job, db *rig.Database) {
		for _, password := range []string{"50%-secret", "a-secret/b-secret", "a-secret#b-secret", "a-secret?b-secret",
			"a-secret@b-secret", "a b-secret", "1/b-secret"} {
			j.sink["url"] = strconv.Quote(strings.Replace(db.URL, rig.DatabasePassword, password, 1))
			j.refused("url")
		}
		for _, mistyped := range []string{
			strings.Replace(db.URL, "://", ":", 1), "oracle" + strings.TrimPrefix(db.URL, db.Type),
			db.URL + "?sslmode=sure",
			strings.Replace(db.URL, db.Address, db.Address+"x", 1), strings.Replace(db.URL, "@", "", 1),
		} {
			j.sink["url"] = mistyped
			j.refused("url")
		}
	})
}

func TestURLsAsOtherToolsWriteThem(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		const password = "p@s/s:w#r?d %-secret"
		user := db.Name + "_owner"
		db.Run(t, fmt.Sprintf(either(db, "CREATE USER %s SUPERUSER PASSWORD '%s'",
			"CREATE USER %s IDENTIFIED BY '%s'; GRANT ALL ON *.* TO %[1]s"), user, password))
		host, port, _ := strings.Cut(db.Address, ":")
		t.Setenv("DATABASE_PASSWORD", rig.DatabasePassword)
		var want []string
		for n, form := range []string{
			fmt.Sprintf("%s://%s@%s/%s", db.Type, url.UserPassword(user, password), db.Address, db.Name),
			fmt.Sprintf("jdbc:%s://%s/%s?user=%s&password=%s", either(db, "postgresql", "mysql"), db.Address, db.Name,
				rig.DatabaseUser, rig.DatabasePassword),
			either(db, fmt.Sprintf("host=%s port=%s dbname=%s user=%s password='%s'", host, port, db.Name, user,
				password),
				fmt.Sprintf("%s:%s@tcp(%s)/%s?parseTime=true", user, password, db.Address, db.Name)),
			strings.Replace(db.URL, rig.DatabasePassword, "${DATABASE_PASSWORD}", 1),
		} {
			j.sink["url"] = strconv.Quote(form)
			j.run(pair("form", n))
			want = append(want, fmt.Sprint("form|", n))
		}
		j.wantRows(want...)
	})
}

func TestTLSChecksTheDatabasesCertificate(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, j *job, db *rig.Database) {
		stranger := rig.NewCertificates(t)
		for n, options := range either(db,
			[]string{"?sslmode=verify-full&sslrootcert=", "?sslmode=verify-ca&sslrootcert="},
			[]string{"?ssl-mode=VERIFY_IDENTITY&ssl-ca=", "?ssl-ca="}) {
			j.arrive(pair("a", n))
			j.sink["url"] = db.URL + options + stranger.CAFile
			j.refused("is not trusted")
			j.sink["url"] = db.URL + options + j.path("missing.pem")
			j.refused("missing.pem")
			j.sink["url"] = db.URL + options + db.CAFile
			j.run()
		}
		j.wantRows("a|0", "a|1")
	})
}

func TestRowsTravelOverTLSByDefault(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	db.Run(t, `CREATE FUNCTION is_encrypted() RETURNS boolean
			RETURN (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid());
		CREATE TABLE result (k text, n bigint, encrypted boolean DEFAULT is_encrypted())`)
	j := newJob(t, resultTable(t, db))
	j.run(pair("default", 1))
	j.sink["url"] += "?sslmode=disable"
	j.run(pair("disabled", 1))
	sinktest.WantLines(t, db.Lines(t, "SELECT k, encrypted FROM result"), "default|true", "disabled|false")
}

func TestMySQLTakesAClientCertificate(t *testing.T) {
	db := rig.SharedMySQL(t).NewDatabase(t)
	db.Run(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s' REQUIRE X509; GRANT ALL ON %[1]s.* TO %[1]s", db.Name,
		rig.DatabasePassword))
	j := newJob(t, resultTable(t, db))
	j.sink["url"] = strings.Replace(db.URL, rig.DatabaseUser, db.Name, 1)
	j.refused("refused the login")
	j.sink["url"] += "?ssl-cert=" + db.CertFile + "&ssl-key=" + db.KeyFile
	j.run(pair("a", 1))
	j.wantRows("a|1")
}

func TestKafkaOverTLSAndSASL(t *testing.T) {
	node, j := rig.SharedKafka(t), newJob(t, kafka.newTarget(t))
	login := func(mechanism, password string) string {
		return fmt.Sprintf("{mechanism: %s, username: %s, password: %s}", mechanism, rig.KafkaUser, password)
	}
	j.sink["brokers"] = "[" + node.MutualTLSAddress + "]"
	j.sink["tls"] = fmt.Sprintf("{ca_file: %s, cert_file: %s, key_file: %s}", node.CAFile, node.CertFile, node.KeyFile)
	j.run(pair("certificate", 1))
	j.sink["brokers"], j.sink["tls"] = "["+node.SASLTLSAddress+"]", "{ca_file: "+node.CAFile+"}"
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		j.sink["sasl"] = login(mechanism, rig.KafkaPassword)
		j.run(pair(mechanism, 1))
	}
	j.sink["sasl"] = login("scram-sha-512", "wrong-secret")
	j.command(2, []string{"run"}, "refused the login", "sasl")
	j.sink["tls"] = "{ca_file: " + rig.NewCertificates(t).CAFile + "}"
	j.command(2, []string{"run"}, "tls.ca_file")
	j.wantRows("certificate|1", "plain|1", "scram-sha-256|1", "scram-sha-512|1")
}
