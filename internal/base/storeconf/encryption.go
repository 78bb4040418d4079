package storeconf

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Encryption is what the server is asked to do with new objects. It is the zero
// value if that is left to the bucket.
type Encryption struct {
	// Method is the header's value: AES256, aws:kms or aws:kms:dsse on S3, and
	// AES256, KMS or SM4 on OSS. It is empty with a CustomerKey.
	Method      string
	KeyID       string // in KMS
	Context     string // of KMS, as JSON in base64
	DataCipher  string // of OSS's KMS
	CustomerKey string // the 32 bytes of an SSE-C key
}

// encryptionSetting takes a setting's names, newest first, and ranks them as
// S3AUtils.buildEncryptionSecrets does. Java has no order among the prefixes,
// so two that disagree are a fault. The configuration files come after the options.
func (r *reader) encryptionSetting(suffixes ...string) (value string, set bool) {
	for _, prefixes := range r.levels {
		for _, suffix := range suffixes {
			keys := r.given(prefixes, suffix)
			if len(keys) == 0 {
				continue
			}
			for _, key := range keys {
				if r.value(key) != r.value(keys[0]) {
					r.failf("%s and %s differ; keep one", keys[0], key)
				}
			}
			for _, key := range r.given(prefixes, suffixes...) {
				r.used[key] = true
			}
			return r.value(keys[0]), true
		}
		if value, set = r.siteSetting(prefixes, suffixes); set {
			return value, true
		}
	}
	return "", false
}

func (r *reader) siteSetting(prefixes, suffixes []string) (value string, set bool) {
	for _, suffix := range suffixes {
		for _, prefix := range prefixes {
			if value, set = r.site[prefix+suffix]; set && strings.HasPrefix(prefix, r.hadoopPrefix()) {
				return value, true
			}
		}
	}
	return "", false
}

func (r *reader) encryption() Encryption {
	if r.service == OSS {
		return r.ossEncryption()
	}
	algorithmNames := []string{"encryption.algorithm", "server-side-encryption-algorithm"}
	algorithm, chosen := r.encryptionSetting(algorithmNames...)
	key, _ := r.encryptionSetting("encryption.key", "server-side-encryption.key", "server-side-encryption-key")
	context, _ := r.encryptionSetting("encryption.context")
	algorithmName, keyName := r.name("encryption.algorithm"), r.name("encryption.key")

	var e Encryption
	switch strings.ToUpper(algorithm) {
	case "":
		if !chosen && key+context != "" {
			r.failf("an encryption key or context needs %s", algorithmName)
		}
		return e
	case "SSE-KMS", "AWS:KMS":
		return Encryption{Method: "aws:kms", KeyID: key, Context: r.kmsContext(context)}
	case "DSSE-KMS", "AWS:KMS:DSSE":
		return Encryption{Method: "aws:kms:dsse", KeyID: key, Context: r.kmsContext(context)}
	case "AES256", "SSE-S3":
		if e.Method = "AES256"; key != "" {
			r.failf("%s=%s takes no %s", algorithmName, algorithm, keyName)
		}
	case "SSE-C":
		e.CustomerKey = r.customerKey(key, keyName)
	case "CSE-KMS", "CSE-CUSTOM":
		r.failf("%s=%s is client-side encryption, which paimonfs can neither read nor write", algorithmName, algorithm)
	default:
		r.failf("%s can be AES256, SSE-KMS, DSSE-KMS or SSE-C", algorithmName)
	}
	if context != "" {
		r.failf("%s needs SSE-KMS or DSSE-KMS", r.name("encryption.context"))
	}
	return e
}

func (r *reader) customerKey(encoded, option string) string {
	secret, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(secret) != 32 {
		r.failf("SSE-C needs %s, as 32 bytes in base64", option)
	}
	return string(secret)
}

// vendorEncryption reads the two settings of COS or OBS. methods has the header's value for each
// algorithm, beside SSE-C, that the service's S3 API takes.
func (r *reader) vendorEncryption(algorithmSuffix, keySuffix string, methods map[string]string) Encryption {
	algorithm, _ := r.encryptionSetting(algorithmSuffix)
	key, _ := r.encryptionSetting(keySuffix)
	algorithm = strings.ToUpper(algorithm)
	switch method := methods[algorithm]; {
	case algorithm == "SSE-C":
		return Encryption{CustomerKey: r.customerKey(key, r.name(keySuffix))}
	case algorithm != "" && method == "":
		r.failf("%s can be %s or SSE-C", r.name(algorithmSuffix), strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
	case key != "" && method != "aws:kms":
		r.failf("%s has no use with %s=%s", r.name(keySuffix), r.name(algorithmSuffix), algorithm)
	}
	return Encryption{Method: methods[algorithm], KeyID: key}
}

// kmsContext turns "k1=v1,k2=v2" into the header's value.
func (r *reader) kmsContext(text string) string {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(pair, "=")
		if key, value = strings.TrimSpace(key), strings.TrimSpace(value); key != "" && value != "" {
			pairs[key] = value
		} else if strings.TrimSpace(pair) != "" {
			r.failf("%s is written KEY=VALUE,KEY=VALUE", r.name("encryption.context"))
		}
	}
	if len(pairs) == 0 {
		return ""
	}
	data, _ := json.Marshal(pairs) // text always encodes
	return base64.StdEncoding.EncodeToString(data)
}

// ossEncryption follows Paimon's OSSFileIO, whose three keys beat Hadoop's one.
func (r *reader) ossEncryption() Encryption {
	const methodName = "server-side-encryption"
	own := func(suffix string) string {
		value, set := r.encryptionSetting(suffix)
		if set && value == "" {
			r.failf("%s is empty", r.name(suffix))
		}
		return value
	}
	e := Encryption{Method: own(methodName), KeyID: own(methodName + "-key-id"), DataCipher: strings.ToUpper(own("server-side-data-encryption"))}
	hadoop, _ := r.encryptionSetting(methodName + "-algorithm")
	needsKMS := e.KeyID != "" || e.DataCipher != ""
	if needsKMS {
		e.Method = cmp.Or(e.Method, "KMS")
	}
	switch e.Method = strings.ToUpper(cmp.Or(e.Method, hadoop)); {
	case !slices.Contains([]string{"", "AES256", "KMS", "SM4"}, e.Method):
		r.failf("%s and %s-algorithm can be AES256, KMS or SM4", r.name(methodName), r.name(methodName))
	case needsKMS && e.Method != "KMS":
		r.failf("a key id or a data encryption needs %s=KMS", r.name(methodName))
	case e.DataCipher != "" && e.DataCipher != "SM4":
		r.failf("%s can only be SM4", r.name("server-side-data-encryption"))
	}
	return e
}
