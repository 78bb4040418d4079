package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/hadoop"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// Open is the storage.Opener for the schemes s3, s3a, s3n, oss, cosn and obs.
// It takes the option keys of Java Paimon, Hadoop and pypaimon; what they leave unset comes
// from the AWS environment variables and configuration files. It refuses an
// option about encryption that it cannot act on.
func Open(options map[string]string, scheme, authority string) (storage.Store, error) {
	site, err := hadoop.LoadSite(options)
	if err != nil {
		return nil, err
	}
	set, err := storeconf.ReadBucket(options, site, scheme, authority)
	if err != nil {
		return nil, err
	}
	store, err := newStore(Config{Bucket: authority}, set)
	if err != nil {
		return nil, err
	}
	store.service = storeconf.ServiceOf(scheme)
	store.headers = new(newHeaders(set, store.service))
	return store, nil
}

// sharedHTTP serves every bucket and every set of credentials, so that a
// catalog with credentials per table does not shake hands per table.
var sharedHTTP = remote.NewHTTPClient(nil, nil)

func loadAWSConfig(provider aws.CredentialsProvider) (aws.Config, error) {
	loaded, err := config.LoadDefaultConfig(context.Background(),
		config.WithCredentialsProvider(provider),
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(renewEarly))
	if err != nil {
		return loaded, remote.Errorf(fs.ErrInvalid, err, "the AWS configuration: %v", err)
	}
	return loaded, nil
}

// privateAuthority returns the TLS settings for AWS_CA_BUNDLE, or nil if there is none.
func privateAuthority(loaded aws.Config) *tls.Config {
	custom, ok := loaded.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		return nil
	}
	tlsConfig := custom.GetTransport().TLSClientConfig
	if tlsConfig == nil || tlsConfig.RootCAs == nil {
		return nil
	}
	tlsConfig.NextProtos = nil
	return tlsConfig
}

// connect gives the store a client of its own making.
func (s *Store) connect(set storeconf.Bucket) error {
	var provider aws.CredentialsProvider
	switch {
	case set.KeyID != "":
		provider = credentials.NewStaticCredentialsProvider(set.KeyID, set.Secret, set.Token)
	case set.Anonymous:
		provider = aws.AnonymousCredentials{}
	default:
		s.chain = &credentialChain{}
		provider = s.chain
	}
	loaded, err := loadAWSConfig(provider)
	if err != nil {
		return err
	}
	s.http, s.proxy = sharedHTTP, set.Proxy
	if tlsConfig := privateAuthority(loaded); tlsConfig != nil || set.Proxy != nil {
		s.http = remote.NewHTTPClient(tlsConfig, set.Proxy)
	}
	loaded.Credentials, loaded.HTTPClient, loaded.Region = provider, s.http, cmp.Or(set.Region, loaded.Region, "us-east-1")
	if set.Role.ARN != "" {
		s.role = newAssumedRole(loaded, set.Role)
		loaded.Credentials = s.role
	}
	s.client = sdk.NewFromConfig(loaded, func(o *sdk.Options) {
		o.UsePathStyle = set.PathStyle
		if set.Endpoint != "" {
			o.BaseEndpoint = &set.Endpoint
		}
	})
	return nil
}
