package pullback

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// WithToken is an option of [Connect] that sends a bearer token with each call.
func WithToken(token string) grpc.DialOption {
	return grpc.WithPerRPCCredentials(bearer(strings.TrimSpace(token)))
}

// TLS holds the paths of PEM files, each of which may be empty.
type TLS struct {
	CA   string // The authorities to trust, in place of the system's.
	Cert string // This client's certificate, for mutual TLS.
	Key  string // Its private key.
}

// WithTLS reads the files, and gives an option of [Connect].
func WithTLS(files TLS) (grpc.DialOption, error) {
	config := &tls.Config{}
	if files.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if text, err := os.ReadFile(files.CA); err != nil || !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, invalid("INVALID_VALUE", "CA", files.CA, "must be a file with a certificate in PEM")
		}
	}
	if files.Cert != "" || files.Key != "" {
		pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
		if err != nil {
			return nil, invalid("INVALID_VALUE", "Cert", files.Cert, "must be a certificate whose key is in Key: "+err.Error())
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return grpc.WithTransportCredentials(credentials.NewTLS(config)), nil
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if b == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// A server on loopback, or behind a proxy that ends TLS, takes tokens in plain text.
func (bearer) RequireTransportSecurity() bool { return false }
