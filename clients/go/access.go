package pullback

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// WithToken is an option of [Connect] that sends a bearer token with each call. Beyond this machine it needs
// TLS or [AllowPlaintextToken].
func WithToken(token string) grpc.DialOption {
	credential := bearer{token: strings.TrimSpace(token)}
	return tokenOption{grpc.WithPerRPCCredentials(credential), credential.token}
}

// AllowPlaintextToken is an option of [Connect] that lets a token go beyond this machine with no TLS, where anyone
// on the way can read it.
func AllowPlaintextToken() grpc.DialOption { return plaintextOption{} }

type tokenOption struct {
	grpc.DialOption
	token string
}

type plaintextOption struct{ grpc.EmptyDialOption }

var thisMachine = regexp.MustCompile(`(?i)^(unix:.*|(dns:///)?(localhost|127(\.\d{1,3}){3}|\[::1\]):\d+)$`)

// allowPlaintext lets the tokens in options go with no TLS, where that is safe or asked for.
func allowPlaintext(address string, options []grpc.DialOption) {
	if !thisMachine.MatchString(address) && !slices.Contains(options, AllowPlaintextToken()) {
		return
	}
	for i, option := range options {
		if given, ok := option.(tokenOption); ok {
			options[i] = grpc.WithPerRPCCredentials(bearer{token: given.token, plaintext: true})
		}
	}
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

type bearer struct {
	token     string
	plaintext bool
}

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if b.token == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + b.token}, nil
}

func (b bearer) RequireTransportSecurity() bool { return b.token != "" && !b.plaintext }
