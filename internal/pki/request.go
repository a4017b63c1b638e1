package pki

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
)

const minRSABits = 2048

// ParseRequest opens a PEM certificate request whose sender has proved that it holds a key worth certifying.
func ParseRequest(requestPEM []byte) (*x509.CertificateRequest, error) {
	block, rest := pem.Decode(requestPEM)
	if block == nil || len(rest) > 0 {
		return nil, errors.New("it is not one PEM block")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return nil, err
	}
	if key, ok := request.PublicKey.(*rsa.PublicKey); ok && key.N.BitLen() < minRSABits {
		return nil, fmt.Errorf("its RSA key has fewer than %d bits", minRSABits)
	}
	return request, nil
}
