package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
	"github.com/paimonfs/paimonfs/internal/base/mask"
)

const (
	defaultECSURL   = "http://100.100.100.200/latest/meta-data/Ram/security-credentials/"
	metadataTimeout = 10 * time.Second
	maxKeyDocument  = 1 << 20
	fileAttempts    = 5
)

// accessKey is DLF's credential, as token files and the ECS metadata service spell it.
type accessKey struct {
	ID            string `json:"AccessKeyId"`
	Secret        string `json:"AccessKeySecret"`
	SecurityToken string `json:"SecurityToken"`
	Expiration    string `json:"Expiration"`
}

type loadKey func(context.Context) (accessKey, time.Time, error)

// keyLoader picks the first source of keys that the options name.
func keyLoader(options map[string]string) (loadKey, error) {
	fixed := accessKey{ID: options["dlf.access-key-id"], Secret: options["dlf.access-key-secret"], SecurityToken: options["dlf.security-token"]}
	switch loader, path := options["dlf.token-loader"], options["dlf.token-path"]; {
	case loader == "ecs":
		return ecsLoader(cmp.Or(options["dlf.token-ecs-metadata-url"], defaultECSURL), options["dlf.token-ecs-role-name"]), nil
	case loader != "" && loader != "local_file":
		return nil, fmt.Errorf("unknown dlf.token-loader %.12q: it must be local_file or ecs", loader)
	case path != "":
		return fileLoader(path, wire.Sleep), nil
	case loader != "":
		return nil, errors.New("dlf.token-loader=local_file needs the option dlf.token-path")
	case fixed.ID != "" && fixed.Secret != "":
		return func(context.Context) (accessKey, time.Time, error) { return fixed, time.Time{}, nil }, nil
	}
	return nil, errors.New("token.provider=dlf needs dlf.token-loader, dlf.token-path, or dlf.access-key-id and dlf.access-key-secret")
}

// parseKey quotes nothing of data in its errors.
func parseKey(data []byte) (key accessKey, expires time.Time, err error) {
	if json.Unmarshal(data, &key) != nil || key.ID == "" || key.Secret == "" {
		return accessKey{}, expires, errors.New("it is not a JSON object with AccessKeyId and AccessKeySecret")
	}
	if key.Expiration != "" {
		if expires, err = time.Parse(time.RFC3339, key.Expiration); err != nil {
			return accessKey{}, expires, errors.New("its Expiration is not a time such as 2025-01-02T03:04:05Z")
		}
	}
	return key, expires, nil
}

// fileLoader tries again because an agent may be in the middle of replacing the file.
func fileLoader(path string, sleep func(context.Context, time.Duration) error) loadKey {
	return func(ctx context.Context) (key accessKey, expires time.Time, err error) {
		for attempt := 1; ; attempt++ {
			var data []byte
			if data, err = readKeyFile(path); err == nil {
				if key, expires, err = parseKey(data); err == nil {
					return key, expires, nil
				}
			}
			if attempt == fileAttempts {
				// Not wrapped: a missing token file must not pass for a missing table or data file.
				return key, expires, errors.New("read the file that dlf.token-path names: " + err.Error())
			}
			if err := sleep(ctx, time.Duration(attempt)*time.Second); err != nil {
				return key, expires, err
			}
		}
	}
}

func readKeyFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxKeyDocument))
}

// ecsLoader relies on its Lease to make one call at a time.
func ecsLoader(url, role string) loadKey {
	return func(ctx context.Context) (key accessKey, expires time.Time, err error) {
		var data []byte
		if role == "" {
			data, err = getMetadata(ctx, url)
			if role = strings.TrimSpace(string(data)); err == nil && role == "" {
				err = errors.New("the instance has no role")
			}
		}
		if err == nil {
			data, err = getMetadata(ctx, strings.TrimSuffix(url, "/")+"/"+role)
		}
		if err == nil {
			key, expires, err = parseKey(data)
		}
		if err != nil {
			err = fmt.Errorf("get DLF credentials from the ECS metadata service at %s: %w", mask.URI(url), err)
		}
		return key, expires, err
	}
}

// getMetadata uses no proxy and follows no redirect: the service is link-local.
func getMetadata(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, errors.New("that is not a valid URL")
	}
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, errors.New(wire.Describe(err))
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers HTTP %d", reply.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(reply.Body, maxKeyDocument))
	if err != nil {
		return nil, errors.New(wire.Describe(err))
	}
	return data, nil
}
