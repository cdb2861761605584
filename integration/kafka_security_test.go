//go:build integration

package integration

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestKafkaTLSAndSASL(t *testing.T) {
	k := rig.SharedKafka(t)
	trust := fmt.Sprintf("{ca_file: %q}", k.CAFile)
	identity := fmt.Sprintf("{ca_file: %q, cert_file: %q, key_file: %q}", k.CAFile, k.CertFile, k.KeyFile)
	login := func(mechanism, password string) string {
		return fmt.Sprintf("{mechanism: %s, username: %s, password: %s}", mechanism, rig.KafkaUser, password)
	}
	for name, c := range map[string]struct {
		address, tls, sasl string
		exit               int
		mention            string
	}{
		"TLS":                {address: k.TLSAddress, tls: trust},
		"mutual TLS":         {address: k.MutualTLSAddress, tls: identity},
		"PLAIN":              {address: k.SASLAddress, sasl: login("plain", rig.KafkaPassword)},
		"SCRAM-SHA-256":      {address: k.SASLAddress, sasl: login("scram-sha-256", rig.KafkaPassword)},
		"SCRAM-SHA-512, TLS": {address: k.SASLTLSAddress, tls: trust, sasl: login("scram-sha-512", rig.KafkaPassword)},

		"unknown authority": {k.TLSAddress, "true", "", 2, "tls.ca_file"},
		// The hang-up can overtake its reason.
		"no client certificate": {k.MutualTLSAddress, trust, "", anyFailure, "cert_file"},
		"wrong PLAIN password":  {k.SASLAddress, "", login("plain", "wrong-secret"), 2, "refused the login"},
		"wrong SCRAM password": {k.SASLTLSAddress, trust, login("scram-sha-512", "wrong-secret"), 2,
			"refused the login"},
		"IAM is not offered": {k.SASLTLSAddress, trust, "{mechanism: aws_msk_iam}", 2, "does not offer"},
		"needless SASL":      {k.Address, "", login("plain", rig.KafkaPassword), 2, "does not use SASL"},
		"needless TLS":       {k.Address, trust, "", 1, "tls"},
		"missing TLS":        {k.TLSAddress, "", "", 1, "tls"},
		"missing SASL":       {k.SASLAddress, "", "", 1, "sasl"},
		"nothing listens":    {rig.FreeAddress(t), "", "", 1, "check brokers"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newTopicJob(t, 1)
			j.produce(0, numbered(0, 2)...)
			for key, value := range map[string]string{"brokers": c.address, "tls": c.tls, "sasl": c.sasl} {
				if value != "" {
					j.source[key] = value
				}
			}
			if c.exit != 0 {
				j.fails(c.exit, c.mention)
				return
			}
			report := j.run()
			j.wantRows(numbered(0, 2)...)
			written := os.DirFS(j.dir)
			j.must(fs.WalkDir(written, "table", func(path string, _ fs.DirEntry, err error) error {
				if content, _ := fs.ReadFile(written, path); strings.Contains(report+string(content),
					rig.KafkaPassword) {
					t.Errorf("the password is in %s or the report", path)
				}
				return err
			}))
		})
	}
}
