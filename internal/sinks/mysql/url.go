package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/spec"
)

// errBadURL stands in for a parser's complaint, which may quote the password.
var errBadURL = failure.Settingf("url",
	"the url is not valid; write it as mysql://user:password@host:3306/database?ssl-mode=VERIFY_IDENTITY, "+
		"with any %% in the password as %%25")

// urlOptions are named as the mysql client names them.
var urlOptions = []string{"user", "password", "socket", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"}

// parseURL reads a mysql:// URL, or the Go driver's own user:password@tcp(host:port)/database.
func parseURL(setting spec.Secret) (*driver.Config, error) {
	text, err := database.CleanURL(setting)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(text, "mysql://") {
		settings, err := driver.ParseDSN(text)
		if err != nil || !strings.Contains(text, ")/") || settings.Net != "tcp" && settings.Net != "unix" {
			return nil, errBadURL
		}
		return settings, nil
	}
	address, err := url.Parse(text)
	if err != nil {
		return nil, errBadURL
	}
	options, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return nil, errBadURL
	}
	for name := range options {
		if !slices.Contains(urlOptions, name) {
			return nil, failure.Settingf("url", "the url has an option that ingest does not know; it takes %s",
				strings.Join(urlOptions, ", "))
		}
	}
	password, _ := address.User.Password()
	settings := driver.NewConfig()
	settings.User = cmp.Or(options.Get("user"), address.User.Username())
	settings.Passwd = cmp.Or(options.Get("password"), password)
	settings.Net = "tcp"
	settings.Addr = net.JoinHostPort(cmp.Or(address.Hostname(), "localhost"), cmp.Or(address.Port(), "3306"))
	if socket := options.Get("socket"); socket != "" {
		settings.Net, settings.Addr = "unix", socket
	}
	settings.DBName = strings.TrimPrefix(address.Path, "/")
	return settings, configureTLS(settings, address.Hostname(), options)
}

func configureTLS(settings *driver.Config, host string, options url.Values) error {
	secure := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: host, InsecureSkipVerify: true}
	mode := "PREFERRED"
	if file := options.Get("ssl-ca"); file != "" {
		authorities, err := os.ReadFile(file)
		if err != nil {
			return failure.Settingf("url", "ssl-ca: %w", err)
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(authorities) {
			return failure.Settingf("url", "ssl-ca: %s holds no PEM certificate", file)
		}
		mode = "VERIFY_CA"
	}
	if options.Has("ssl-cert") || options.Has("ssl-key") {
		certificate, err := tls.LoadX509KeyPair(options.Get("ssl-cert"), options.Get("ssl-key"))
		if err != nil {
			return failure.Settingf("url", "ssl-cert and ssl-key must be a PEM certificate and its unencrypted key: %w",
				err)
		}
		secure.Certificates = []tls.Certificate{certificate}
	}
	switch strings.ToUpper(cmp.Or(options.Get("ssl-mode"), mode)) {
	case "DISABLED":
		return nil
	case "PREFERRED":
		settings.AllowFallbackToPlaintext = true
	case "REQUIRED":
	case "VERIFY_CA":
		secure.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, secure.RootCAs)
		}
	case "VERIFY_IDENTITY":
		secure.InsecureSkipVerify = false
	default:
		return failure.Settingf("url", "ssl-mode is DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
	settings.TLS = secure
	return nil
}

// verifyChain checks who signed a certificate, but not the host that it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
