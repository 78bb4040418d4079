package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// sharedHTTP serves every container and every set of credentials, so that a
// catalog with credentials per table does not shake hands per table.
var sharedHTTP = remote.NewHTTPClient(nil, nil)

// clientOptions leave retries to the router.
func clientOptions() azcore.ClientOptions {
	return azcore.ClientOptions{Transport: sharedHTTP, Retry: policy.RetryOptions{MaxRetries: -1}}
}

// authType is fs.azure.account.auth.type, or what the other settings imply.
func (a account) authType() string {
	given := a.get("account.auth.type")
	switch {
	case given != "" && !a.isWASB(): // WASB has no such setting, so there its own keys come first
		return given
	case a.get("account.key") != "":
		return "SharedKey"
	case a.sas() != "":
		return "SAS"
	}
	return cmp.Or(given, "OAuth")
}

// connect returns a client, and what to check if its credentials are refused. It makes no request.
func (a account) connect(address *url.URL) (client *container.Client, remedy string, err error) {
	options := &container.ClientOptions{ClientOptions: clientOptions()}
	switch kind := a.authType(); strings.ToLower(kind) {
	case "sharedkey":
		remedy = "fs.azure.account.key." + a.host
		key, err := a.sharedKey(remedy)
		if err != nil {
			return nil, "", err
		}
		client, err = container.NewClientWithSharedKeyCredential(address.String(), key, options)
		return client, remedy, err
	case "sas":
		remedy = "the signature in fs.azure.sas.fixed.token or fs.azure.sas." + a.container + "." + a.host
		query, err := url.ParseQuery(strings.TrimPrefix(a.sas(), "?"))
		if err != nil || !query.Has("sig") {
			return nil, "", invalidf("%s must be a query with sig=", remedy)
		}
		client, err = container.NewClientWithNoCredential(address.String()+"?"+query.Encode(), options)
		return client, remedy, err
	case "oauth":
		if address.Scheme != "https" {
			return nil, "", invalidf("a token is sent only over HTTPS; set fs.azure.account.key.%s, or remove fs.azure.always.use.https", a.host)
		}
		credential, remedy, err := a.tokenCredential()
		if err != nil {
			return nil, "", err
		}
		client, err = container.NewClient(address.String(), markedCredential{credential}, options)
		return client, remedy, err
	case "anonymous":
		client, err = container.NewClientWithNoCredential(address.String(), options)
		return client, "that the container is public", err
	default:
		return nil, "", fmt.Errorf("%w: fs.azure.account.auth.type is %q; it can be SharedKey, SAS, OAuth or Anonymous", errors.ErrUnsupported, kind)
	}
}

// simpleName takes the package off the name of a Java class.
func simpleName(class string) string { return class[strings.LastIndex(class, ".")+1:] }

func (a account) sharedKey(option string) (*container.SharedKeyCredential, error) {
	if provider := simpleName(a.get("account.keyprovider")); provider != "" && provider != "SimpleKeyProvider" {
		return nil, fmt.Errorf("%w: the key provider %s is Java code; give the plain key in %s, and set fs.azure.account.keyprovider.%s to nothing",
			errors.ErrUnsupported, provider, option, a.host)
	}
	text := a.get("account.key")
	key, err := container.NewSharedKeyCredential(a.name, text)
	if err != nil || text == "" {
		return nil, invalidf("%s must be the account's key, in base64", option)
	}
	return key, nil
}

// tokenCredential follows Hadoop's AbfsConfiguration.getTokenProvider.
func (a account) tokenCredential() (credential azcore.TokenCredential, remedy string, err error) {
	const prefix = "account.oauth2."
	options, clientID := clientOptions(), a.get(prefix+"client.id")
	provider := simpleName(a.get("account.oauth.provider.type"))
	if provider == "" && a.get(prefix+"client.secret") != "" {
		provider = "ClientCredsTokenProvider"
	}
	switch provider {
	case "":
		remedy = "fs.azure.account.key." + a.host + ", the AZURE_* variables, the managed identity or `az login`"
		credential, err = azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: options})
	case "ClientCredsTokenProvider":
		remedy = "fs.azure.account.oauth2.client.id, .secret and .endpoint"
		endpoint, parseErr := url.Parse(a.get(prefix + "client.endpoint"))
		if parseErr != nil || endpoint.Scheme != "https" || !strings.Contains(endpoint.Path, "/oauth2/") {
			return nil, "", invalidf("fs.azure.account.oauth2.client.endpoint must be https://HOST/TENANT/oauth2/token")
		}
		tenant, _, _ := strings.Cut(endpoint.Path[1:], "/")
		options.Cloud = cloud.Configuration{ActiveDirectoryAuthorityHost: "https://" + endpoint.Host}
		credential, err = azidentity.NewClientSecretCredential(tenant, clientID, a.get(prefix+"client.secret"),
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case "MsiTokenProvider":
		remedy = "this machine's managed identity, and fs.azure.account.oauth2.client.id"
		identity := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
		if clientID != "" {
			identity.ID = azidentity.ClientID(clientID)
		}
		credential, err = azidentity.NewManagedIdentityCredential(identity)
	case "WorkloadIdentityTokenProvider":
		remedy = "fs.azure.account.oauth2.client.id, fs.azure.account.oauth2.msi.tenant and fs.azure.account.oauth2.token.file"
		options.Cloud = cloud.Configuration{ActiveDirectoryAuthorityHost: a.get(prefix + "msi.authority")}
		credential, err = azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: options, DisableInstanceDiscovery: true, ClientID: clientID, TenantID: a.get(prefix + "msi.tenant"),
			TokenFilePath: cmp.Or(a.get(prefix+"token.file"), os.Getenv("AZURE_FEDERATED_TOKEN_FILE"), "/var/run/secrets/azure/tokens/azure-identity-token"),
		})
	default:
		return nil, "", fmt.Errorf("%w: fs.azure.account.oauth.provider.type is %s; it can be ClientCredsTokenProvider, MsiTokenProvider or WorkloadIdentityTokenProvider",
			errors.ErrUnsupported, provider)
	}
	if err != nil {
		return nil, "", invalidf("%v; check %s", err, remedy)
	}
	return credential, remedy, nil
}

// markedCredential makes its failures tokenErrors.
type markedCredential struct{ azcore.TokenCredential }

// tokenError is a failure to get a token, as opposed to an answer of the storage service.
type tokenError struct{ cause error }

func (e *tokenError) Error() string { return e.cause.Error() }

func (c markedCredential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := c.TokenCredential.GetToken(ctx, options)
	if err != nil {
		return token, &tokenError{err}
	}
	return token, nil
}
