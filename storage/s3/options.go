package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// settings are a catalog's options, in one spelling.
type settings struct {
	endpoint, region     string
	keyID, secret, token string
	pathStyle, anonymous bool
}

// Open is the storage.Opener for the schemes s3, s3a, s3n and oss. It takes the
// option keys of Java Paimon, Hadoop and pypaimon; what they leave unset comes
// from the AWS environment variables and configuration files.
func Open(options map[string]string, scheme, bucket string) (storage.Store, error) {
	set, err := parseOptions(options, scheme, bucket)
	if err != nil {
		return nil, err
	}
	store, err := newStore(Config{Bucket: bucket}, set)
	if err != nil {
		return nil, err
	}
	store.oss = scheme == "oss"
	return store, nil
}

func parseOptions(options map[string]string, scheme, bucket string) (settings, error) {
	prefixes := []string{"fs.s3a.bucket." + bucket + ".", "s3.", "s3a.", "fs.s3.", "fs.s3a."}
	own := "fs.s3."
	if scheme == "oss" {
		prefixes, own = []string{"fs.oss."}, "fs.oss."
	}
	lowered := map[string]string{}
	for key, value := range options {
		lowered[strings.ToLower(key)] = value
	}
	// get prefers pypaimon's own key, as pypaimon does; only a per-bucket key beats it.
	get := func(ownSuffix string, suffixes ...string) string {
		var keys []string
		for i, prefix := range prefixes {
			for _, suffix := range suffixes {
				keys = append(keys, prefix+suffix)
			}
			if i == 0 && ownSuffix != "" {
				keys = append(keys, own+ownSuffix)
			}
		}
		for _, key := range keys {
			if value := strings.TrimSpace(cmp.Or(options[key], lowered[strings.ToLower(key)])); value != "" {
				return value
			}
		}
		return ""
	}
	set := settings{
		endpoint:  get("endpoint", "endpoint"),
		region:    get("region", "region", "endpoint.region"),
		keyID:     get("accessKeyId", "access-key", "access.key"),
		secret:    get("accessKeySecret", "secret-key", "secret.key"),
		token:     get("securityToken", "session.token", "session-token", "security-token", "security.token"),
		anonymous: strings.HasSuffix(get("", "aws.credentials.provider"), "AnonymousAWSCredentialsProvider"),
	}
	pathStyle := cmp.Or(get("", "path.style.access", "path-style-access"), "false")
	var err error
	if set.pathStyle, err = strconv.ParseBool(strings.ToLower(pathStyle)); err != nil {
		return set, fmt.Errorf("%w: path.style.access is %q, not true or false", fs.ErrInvalid, pathStyle)
	}
	if (set.keyID == "") != (set.secret == "") || set.token != "" && set.keyID == "" {
		return set, fmt.Errorf("%w: %s must be set together", fs.ErrInvalid, keyOptions(scheme == "oss"))
	}
	if set.endpoint == "" {
		if scheme == "oss" {
			return set, fmt.Errorf("%w: oss:// needs the option fs.oss.endpoint", fs.ErrInvalid)
		}
		return set, nil
	}
	if !strings.Contains(set.endpoint, "://") {
		protocol := "https://"
		if strings.EqualFold(get("", "connection.ssl.enabled"), "false") {
			protocol = "http://"
		}
		set.endpoint = protocol + set.endpoint
	}
	parsed, err := url.Parse(set.endpoint)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || parsed.RawQuery != "" {
		return set, fmt.Errorf("%w: the endpoint must be [http://|https://]HOST[:PORT]", fs.ErrInvalid)
	}
	if match := regionInHost.FindStringSubmatch(parsed.Hostname()); match != nil {
		set.region = cmp.Or(set.region, match[1], match[2])
	}
	return set, nil
}

var regionInHost = regexp.MustCompile(
	`[.-]([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\.com(?:\.cn)?$|oss-([a-z0-9-]+?)(?:-internal)?\.aliyuncs\.com$`)

func keyOptions(oss bool) string {
	if oss {
		return "fs.oss.accessKeyId and fs.oss.accessKeySecret"
	}
	return "s3.access-key and s3.secret-key"
}

// sharedHTTP serves every bucket and every set of credentials, so that a
// catalog with credentials per table does not shake hands per table.
var sharedHTTP = remote.NewHTTPClient(nil)

func loadAWSConfig(provider aws.CredentialsProvider) (aws.Config, error) {
	loaded, err := config.LoadDefaultConfig(context.Background(),
		config.WithCredentialsProvider(provider),
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }))
	if err != nil {
		return loaded, remote.Errorf(fs.ErrInvalid, err, "the AWS configuration: %v", err)
	}
	return loaded, nil
}

// connect gives the store a client of its own making.
func (s *Store) connect(set settings) error {
	var provider aws.CredentialsProvider
	switch {
	case set.keyID != "":
		provider = credentials.NewStaticCredentialsProvider(set.keyID, set.secret, set.token)
	case set.anonymous:
		provider = aws.AnonymousCredentials{}
	default:
		s.chain = &credentialChain{}
		provider = s.chain
	}
	loaded, err := loadAWSConfig(provider)
	if err != nil {
		return err
	}
	s.http = sharedHTTP
	if custom, ok := loaded.HTTPClient.(*awshttp.BuildableClient); ok {
		if tlsConfig := custom.GetTransport().TLSClientConfig; tlsConfig != nil && tlsConfig.RootCAs != nil {
			tlsConfig.NextProtos = nil
			s.http = remote.NewHTTPClient(tlsConfig) // AWS_CA_BUNDLE
		}
	}
	s.client = sdk.NewFromConfig(loaded, func(o *sdk.Options) {
		o.Credentials = provider
		o.HTTPClient = s.http
		o.Region = cmp.Or(set.region, o.Region, "us-east-1")
		o.UsePathStyle = set.pathStyle
		if set.endpoint != "" {
			o.BaseEndpoint = &set.endpoint
		}
	})
	return nil
}

// credentialChain is the standard AWS chain. The SDK refreshes credentials that
// say when they expire; those in a file do not, so the chain is loaded anew
// after the server has turned them down.
type credentialChain struct {
	mu       sync.Mutex
	provider aws.CredentialsProvider
	loaded   time.Time
}

// errNoCredentials marks a failure of the chain, which no retry will mend.
var errNoCredentials = errors.New("no credentials")

func (c *credentialChain) Retrieve(ctx context.Context) (aws.Credentials, error) {
	provider, err := c.current()
	if err != nil {
		return aws.Credentials{}, fmt.Errorf("%w: %w", errNoCredentials, err)
	}
	found, err := provider.Retrieve(ctx)
	if err != nil {
		c.distrust()
		return found, fmt.Errorf("%w: %w", errNoCredentials, err)
	}
	return found, nil
}

func (c *credentialChain) current() (aws.CredentialsProvider, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.provider == nil {
		loaded, err := loadAWSConfig(nil)
		if err != nil {
			return nil, err
		}
		c.provider, c.loaded = loaded.Credentials, time.Now()
	}
	return c.provider, nil
}

// reloadInterval spares the credential service when requests keep being refused.
const reloadInterval = time.Second

func (c *credentialChain) distrust() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.loaded) >= reloadInterval {
		c.provider = nil
	}
}
