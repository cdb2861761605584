package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"testing"
	"time"
)

// Certificates are the PEM files of a new authority, and of one identity that
// it signed. That identity is 127.0.0.1, and suits a server or a client.
type Certificates struct {
	CAFile, CertFile, KeyFile string
	// BundleFile holds the key and then the certificate.
	BundleFile string
}

// NewCertificates writes certificates that last a day.
func NewCertificates(t testing.TB) Certificates {
	t.Helper()
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign,
	}
	identity := &x509.Certificate{
		Subject: pkix.Name{CommonName: "127.0.0.1"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	authorityKey, identityKey := newKey(t), newKey(t)
	sign := func(subject *x509.Certificate, key *ecdsa.PrivateKey) string {
		subject.NotBefore = time.Now().Add(-time.Hour)
		subject.NotAfter = time.Now().Add(24 * time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, subject, authority, key.Public(), authorityKey)
		return toPEM(t, "CERTIFICATE", der, err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(identityKey)
	dir := t.TempDir()
	key := toPEM(t, "PRIVATE KEY", der, err)
	certificate := sign(identity, identityKey)
	return Certificates{
		CAFile:     WriteFile(t, filepath.Join(dir, "ca.pem"), sign(authority, authorityKey)),
		CertFile:   WriteFile(t, filepath.Join(dir, "cert.pem"), certificate),
		KeyFile:    WriteFile(t, filepath.Join(dir, "key.pem"), key),
		BundleFile: WriteFile(t, filepath.Join(dir, "bundle.pem"), key+certificate),
	}
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	return key
}

func toPEM(t testing.TB, kind string, der []byte, err error) string {
	t.Helper()
	Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
