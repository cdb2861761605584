package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

const (
	mskIAM      = "aws_msk_iam"
	oauthBearer = "oauthbearer"

	tokenTimeout = 5 * time.Second
	// renewBefore keeps credentials from expiring between their choice and the login.
	renewBefore = time.Minute
)

func checkSASL(s *spec.SASL) error {
	if s == nil {
		return nil
	}
	hasLogin := s.Username != "" || s.Password != ""
	hasClient := s.TokenURL != "" || s.ClientID != "" || s.ClientSecret != "" || s.Scope != ""
	switch {
	case s.Mechanism == "":
		return failure.Settingf("sasl",
			"sasl needs a mechanism: plain, scram-sha-256, scram-sha-512, oauthbearer or aws_msk_iam")
	case s.Mechanism == oauthBearer:
		return checkOAuth(s, hasLogin, hasClient)
	case hasClient || s.TokenFile != "" || len(s.Extensions) > 0:
		return failure.Settingf("sasl", "token_url, token_file, client_id, client_secret, scope and extensions "+
			"are for the mechanism oauthbearer; remove them")
	case s.Mechanism == mskIAM && hasLogin:
		return failure.Settingf("sasl",
			"aws_msk_iam takes its credentials from the AWS environment; remove username and password")
	case s.Mechanism != mskIAM && (s.Username == "" || s.Password == ""):
		return failure.Settingf("sasl", "%s needs a username and a password", s.Mechanism)
	}
	return nil
}

func checkOAuth(s *spec.SASL, hasLogin, hasClient bool) error {
	if s.TokenFile != "" && !hasLogin && !hasClient {
		return nil
	}
	if s.TokenFile != "" || hasLogin || s.TokenURL == "" || s.ClientID == "" || s.ClientSecret == "" {
		return failure.Settingf("sasl", "oauthbearer needs either token_url, client_id and client_secret, "+
			"or token_file, and takes no username or password")
	}
	address, err := url.Parse(s.TokenURL)
	isWeb := err == nil && (address.Scheme == "https" || address.Scheme == "http")
	if !isWeb || address.Host == "" || address.User != nil {
		return failure.Settingf("sasl.token_url", "token_url is a URL that starts with https://, and holds no login")
	}
	return nil
}

// credentialsError is a passing failure to get what a login needs. Kafka has no part in it.
type credentialsError struct{ error }

func saslMechanism(ctx context.Context, settings spec.SASL) (sasl.Mechanism, error) {
	login := scram.Auth{User: settings.Username, Pass: string(settings.Password)}
	switch settings.Mechanism {
	case "scram-sha-256":
		return login.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return login.AsSha512Mechanism(), nil
	case mskIAM:
		return iamMechanism(ctx)
	case oauthBearer:
		nextToken := tokenSource(settings)
		return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
			token, err := nextToken()
			return oauth.Auth{Token: token, Extensions: settings.Extensions}, err
		}), nil
	default:
		return plain.Auth{User: login.User, Pass: login.Pass}.AsMechanism(), nil
	}
}

func iamMechanism(ctx context.Context) (sasl.Mechanism, error) {
	renewEarly := func(options *awssdk.CredentialsCacheOptions) { options.ExpiryWindow = renewBefore }
	chain, err := config.LoadDefaultConfig(ctx, config.WithCredentialsCacheOptions(renewEarly))
	if err != nil {
		return nil, failure.Settingf("sasl.mechanism", "reading the AWS configuration: %w", err)
	}
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		found, err := chain.Credentials.Retrieve(ctx)
		if err != nil {
			return aws.Auth{}, credentialsError{fmt.Errorf("getting AWS credentials for Kafka: %w", err)}
		}
		return aws.Auth{
			AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken,
		}, nil
	}), nil
}

// tokenSource returns a function that gives a current token. The client calls it for each login.
func tokenSource(settings spec.SASL) func() (string, error) {
	if settings.TokenFile != "" {
		return func() (string, error) { return readToken(settings.TokenFile) }
	}
	client := clientcredentials.Config{
		TokenURL: settings.TokenURL, ClientID: settings.ClientID, ClientSecret: string(settings.ClientSecret),
		Scopes: strings.Fields(settings.Scope),
	}
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: tokenTimeout})
	var mutex sync.Mutex
	last := &oauth2.Token{}
	return func() (string, error) {
		mutex.Lock()
		defer mutex.Unlock()
		// The library's own cache would keep for good a token that does not say when it expires.
		if time.Until(last.Expiry) < renewBefore {
			token, err := client.Token(ctx)
			if err != nil {
				return "", explainToken(err)
			}
			last = token
		}
		return last.AccessToken, nil
	}
}

// readToken takes a missing file for a passing fault: whatever renews it may be in the middle of that.
func readToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	token := strings.TrimSpace(string(content))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return "", credentialsError{fmt.Errorf("reading sasl.token_file: %w", err)}
	}
	return token, nil
}

// explainToken leaves out the answer's body, which may repeat the request and its secret.
func explainToken(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return credentialsError{fmt.Errorf("no token from sasl.token_url: %w", err)}
	}
	status := refusal.Response.StatusCode
	answer := strings.TrimSpace(fmt.Sprintf("sasl.token_url answered HTTP %d %s", status, refusal.ErrorCode))
	isPassing := status >= http.StatusInternalServerError || refusal.ErrorCode == "temporarily_unavailable" ||
		status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	if isPassing {
		return credentialsError{errors.New(answer)}
	}
	return failure.Settingf("sasl", "%s; check token_url, client_id, client_secret and scope", answer)
}
