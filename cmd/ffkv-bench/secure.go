package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/ffkv/ffkv/cmd/internal/certs"
)

// A secure server has one user, who may use the filter commands on the filters' keys.
const userName = "bench"

// secure makes up a password, and a certificate that is its own authority. It returns the file with that and its key.
func (s *server) secure() (path string, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.ParseIP(host)}}
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	path = filepath.Join(s.dir, "server.pem")
	if err := errors.Join(signErr, keyErr, os.WriteFile(path, text, 0o600)); err != nil {
		return "", err
	}
	s.tls, err = certs.Files{Authorities: path}.Client()
	s.tls.ServerName, s.tls.DynamicRecordSizingDisabled, s.password = host, true, rand.Text()
	return path, err
}
