// Package certs reads the PEM files of TLS, for either end.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"
)

// Files are paths, each of which may be empty.
type Files struct {
	// Cert is this end's certificate, followed by any intermediate ones, and Key its private key.
	Cert, Key string
	// Authorities are who may have signed the other end's.
	Authorities string
}

// Server requires a certificate of clients, if there are authorities.
func (f Files) Server() (*tls.Config, error) {
	config, authorities, err := f.load()
	if config.ClientCAs = authorities; authorities != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	config.DynamicRecordSizingDisabled = true // A client cannot use a part of a reply.
	return config, err
}

// Client trusts the system's authorities, if there are no others.
func (f Files) Client() (*tls.Config, error) {
	config, authorities, err := f.load()
	config.RootCAs = authorities
	return config, err
}

func (f Files) load() (config *tls.Config, authorities *x509.CertPool, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if f.Cert != "" {
		cert, certErr := readPEM(f.Cert)
		key, keyErr := readPEM(f.Key)
		if err := errors.Join(certErr, keyErr); err != nil {
			return config, nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return config, nil, fmt.Errorf("%s and %s must be a certificate and its key, in PEM with no passphrase: %w", f.Cert, f.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if f.Authorities == "" {
		return config, nil, nil
	}
	text, err := readPEM(f.Authorities)
	if authorities = x509.NewCertPool(); err == nil && !authorities.AppendCertsFromPEM(text) {
		err = fmt.Errorf("%s holds no certificate in PEM", f.Authorities)
	}
	return config, authorities, err
}

// readPEM refuses a block that the standard library would skip without a word, as it does one that is cut off.
func readPEM(path string) ([]byte, error) {
	const begin = "-----BEGIN"
	if strings.Contains(path, begin) {
		return nil, errors.New("a certificate or a key is given as the path of its file, not as its text")
	}
	text, err := os.ReadFile(path)
	text = bytes.ReplaceAll(text, []byte("\ufeff"), nil) // Files that were joined may each have had one.
	unread := bytes.Count(text, []byte(begin))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if unread--; block.Type != "CERTIFICATE" {
			continue
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if unread > 0 {
		return nil, fmt.Errorf("%s has a PEM block that is cut off, indented or damaged", path)
	}
	return text, err
}
