package gcs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/credentials/impersonate"
	"cloud.google.com/go/auth/oauth2adapt"
	"golang.org/x/oauth2/google"
	sdk "google.golang.org/api/storage/v1"

	"github.com/paimonfs/paimonfs/storage/internal/object"
)

const (
	// tokenTimeout bounds a request for a token, which other calls may be waiting for.
	tokenTimeout = 20 * time.Second
	// reloadInterval spares the token service when requests keep being refused.
	reloadInterval = time.Second
)

// loader finds credentials. It may read files and ask the metadata server, so it runs on first use.
type loader func() (auth.TokenProvider, error)

// tokens gives access tokens, which Google's library renews. The credentials are
// loaded anew after a refusal, so that a rotated key file mends a running mount.
type tokens struct {
	load loader

	mu       sync.Mutex
	provider auth.TokenProvider
	loaded   time.Time
	latest   string // the token that was given last
}

// tokenError is a failure to get a token, as opposed to an answer of GCS.
type tokenError struct{ cause error }

func (e *tokenError) Error() string { return e.cause.Error() }

func (t *tokens) get(ctx context.Context) (string, error) {
	provider, err := t.current()
	if err != nil {
		return "", &tokenError{err}
	}
	token, err := provider.Token(ctx)
	if err != nil {
		t.distrust()
		return "", &tokenError{err}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest = token.Value
	return token.Value, nil
}

func (t *tokens) current() (auth.TokenProvider, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.provider == nil {
		provider, err := t.load()
		if err != nil {
			return nil, err
		}
		t.provider, t.loaded = provider, time.Now()
	}
	return t.provider, nil
}

func (t *tokens) distrust() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.loaded) >= reloadInterval {
		t.provider = nil
	}
}

func (t *tokens) latestToken() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest
}

// newTokens returns nil if requests are to be anonymous. It makes no request.
func newTokens(settings object.Settings, next http.RoundTripper) (*tokens, error) {
	target := settings["auth.impersonation.service.account"]
	scope := sdk.DevstorageReadWriteScope
	if target != "" {
		scope = sdk.CloudPlatformScope
	}
	load, err := chooseLoader(settings, &credentials.DetectOptions{Scopes: []string{scope}, Client: &http.Client{Transport: next, Timeout: tokenTimeout}})
	switch {
	case err != nil:
		return nil, err
	case load == nil && target != "":
		return nil, invalidf("fs.gs.auth.impersonation.service.account needs credentials to start from")
	case load == nil:
		return nil, nil
	case target == "":
		return &tokens{load: load}, nil
	}
	return &tokens{load: func() (auth.TokenProvider, error) {
		return impersonate.NewCredentials(&impersonate.CredentialsOptions{
			TargetPrincipal: target, Scopes: []string{sdk.DevstorageReadWriteScope},
			Client: &http.Client{Transport: &transport{next: next, tokens: &tokens{load: load}}, Timeout: tokenTimeout},
		})
	}}, nil
}

const (
	keyFile        = "auth.service.account.json.keyfile"
	federationFile = "auth.workload.identity.federation.credential.config.file"
	privateKey     = "auth.service.account.private.key"
)

// chooseLoader follows fs.gs.auth.type as Hadoop's HadoopCredentialsConfiguration
// does. It returns nil for UNAUTHENTICATED.
func chooseLoader(settings object.Settings, detect *credentials.DetectOptions) (loader, error) {
	kind := strings.ToUpper(settings["auth.type"])
	switch kind {
	case "":
		return impliedLoader(settings, detect)
	case "UNAUTHENTICATED":
		return nil, nil
	case "APPLICATION_DEFAULT":
		return applicationDefault(detect), nil
	case "COMPUTE_ENGINE":
		return func() (auth.TokenProvider, error) {
			return oauth2adapt.TokenProviderFromTokenSource(google.ComputeTokenSource("", detect.Scopes...)), nil
		}, nil
	case "SERVICE_ACCOUNT_JSON_KEYFILE":
		return fromFile(credentials.ServiceAccount, settings[keyFile], detect), require(settings, kind, keyFile)
	case "WORKLOAD_IDENTITY_FEDERATION_CREDENTIAL_CONFIG_FILE":
		return fromFile(credentials.ExternalAccount, settings[federationFile], detect), require(settings, kind, federationFile)
	case "USER_CREDENTIALS":
		return userCredentials(settings, detect), require(settings, kind, "auth.client.id", "auth.client.secret", "auth.refresh.token")
	}
	return nil, fmt.Errorf("%w: fs.gs.auth.type is %q; it can be APPLICATION_DEFAULT, COMPUTE_ENGINE, SERVICE_ACCOUNT_JSON_KEYFILE, "+
		"WORKLOAD_IDENTITY_FEDERATION_CREDENTIAL_CONFIG_FILE, USER_CREDENTIALS or UNAUTHENTICATED", errors.ErrUnsupported, kind)
}

// impliedLoader is for pypaimon's key, and for those of the connectors from before fs.gs.auth.type.
func impliedLoader(settings object.Settings, detect *credentials.DetectOptions) (loader, error) {
	anonymous, err := object.ParseBool("fs.gs.auth.null.enable", settings["auth.null.enable"], false)
	serviceAccount, otherErr := object.ParseBool("fs.gs.auth.service.account.enable", settings["auth.service.account.enable"], true)
	switch {
	case err != nil || otherErr != nil:
		return nil, cmp.Or(err, otherErr)
	case settings["access-token"] != "":
		return func() (auth.TokenProvider, error) { return fixedToken(settings["access-token"]), nil }, nil
	case !serviceAccount && anonymous:
		return nil, nil
	case !serviceAccount:
		return userCredentials(settings, detect),
			require(settings, "fs.gs.auth.service.account.enable=false", "auth.client.id", "auth.client.secret", "auth.refresh.token")
	case settings[privateKey] != "":
		return fromFields(credentials.ServiceAccount, detect, map[string]string{
			"client_email": settings["auth.service.account.email"], "private_key_id": settings[privateKey+".id"],
			"private_key": strings.ReplaceAll(settings[privateKey], `\n`, "\n"), "token_uri": settings["token.server.url"],
		}), require(settings, "fs.gs."+privateKey, "auth.service.account.email")
	case settings[keyFile] != "":
		return fromFile(credentials.ServiceAccount, settings[keyFile], detect), nil
	case settings["auth.service.account.keyfile"] != "":
		return nil, fmt.Errorf("%w: the P12 key of fs.gs.auth.service.account.keyfile; give a JSON key in fs.gs.%s", errors.ErrUnsupported, keyFile)
	}
	return applicationDefault(detect), nil
}

func require(settings object.Settings, by string, suffixes ...string) error {
	for _, suffix := range suffixes {
		if settings[suffix] == "" {
			return invalidf("%s needs the option fs.gs.%s", by, suffix)
		}
	}
	return nil
}

func applicationDefault(detect *credentials.DetectOptions) loader {
	return func() (auth.TokenProvider, error) { return credentials.DetectDefault(detect) }
}

func fromFile(kind credentials.CredType, file string, detect *credentials.DetectOptions) loader {
	return func() (auth.TokenProvider, error) { return credentials.NewCredentialsFromFile(kind, file, detect) }
}

// fromFields is fromFile for a file that has these fields.
func fromFields(kind credentials.CredType, detect *credentials.DetectOptions, fields map[string]string) loader {
	fields["type"] = string(kind)
	return func() (auth.TokenProvider, error) {
		file, err := json.Marshal(fields)
		if err != nil {
			return nil, err
		}
		return credentials.NewCredentialsFromJSON(kind, file, detect)
	}
}

func userCredentials(settings object.Settings, detect *credentials.DetectOptions) loader {
	detect.TokenURL = settings["token.server.url"]
	return fromFields(credentials.AuthorizedUser, detect, map[string]string{
		"client_id": settings["auth.client.id"], "client_secret": settings["auth.client.secret"], "refresh_token": settings["auth.refresh.token"],
	})
}

type fixedToken string

func (t fixedToken) Token(context.Context) (*auth.Token, error) {
	return &auth.Token{Value: string(t)}, nil
}
