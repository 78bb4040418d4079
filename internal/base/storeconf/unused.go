package storeconf

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/base/storekind"
)

// store is a kind of store, as far as options go.
type store int

const (
	noStore store = iota // the local disk, or a key that is not about storage
	s3Store
	ossStore
	cosStore
	obsStore
	hadoopStore
	otherStore // one whose options this package does not parse
)

// storeOfScheme is noStore also for a store that parses its own options; its storekind.Kind says which.
func storeOfScheme(scheme string) store {
	switch scheme {
	case "s3", "s3a", "s3n":
		return s3Store
	case "oss":
		return ossStore
	case "cosn":
		return cosStore
	case "obs":
		return obsStore
	case "hdfs", "webhdfs", "swebhdfs":
		return hadoopStore
	}
	return noStore
}

// enginePrefix is how Spark's and Flink's own configurations begin such a key. Paimon's catalogs do not read those.
const enginePrefix = `(?i)^((spark|flink)\.(.+\.)?)?`

var keyForms = []struct {
	store store
	form  *regexp.Regexp
}{
	{s3Store, regexp.MustCompile(enginePrefix + `(hadoop\.|hdfs\.config\.)?(fs\.)?s3[an]?\.`)},
	{ossStore, regexp.MustCompile(enginePrefix + `(hadoop\.|hdfs\.config\.)?(fs\.)?oss\.`)},
	{cosStore, regexp.MustCompile(enginePrefix + `(hadoop\.|hdfs\.config\.)?(fs\.)?cosn\.`)},
	{obsStore, regexp.MustCompile(enginePrefix + `(hadoop\.|hdfs\.config\.)?(fs\.)?obs\.`)},
	{otherStore, regexp.MustCompile(enginePrefix + `(hadoop\.)?(fs\.)?(gs|azure|abfs|wasb|jindo)\.`)},
	{hadoopStore, regexp.MustCompile(`(?i)^((spark|flink)\.)?((hadoop|hdfs|webhdfs|dfs|fs|ipc|io|security)\.|hadoop-)`)},
}

func storeOfKey(key string) store {
	for _, f := range keyForms {
		if f.form.MatchString(key) {
			return f.store
		}
	}
	if slices.ContainsFunc(storekind.Schemes(), func(scheme string) bool { return storekind.Of(scheme).OwnsOption(key) }) {
		return otherStore
	}
	return noStore
}

// The keys that the packages under storage/ and their HDFS client read. A
// nameservice's list and failover provider count, since we do fail over.
var (
	hadoopOption = regexp.MustCompile(`^(hadoop-conf-dir|hdfs\.conf-dir|security\.(keytab|principal)|` +
		`security\.kerberos\.(login\.(keytab|principal|use-ticket-cache)|krb5-conf\.path))$`)
	hadoopSetting = regexp.MustCompile(`^(hadoop\.|hdfs\.config\.)?(hadoop\.(user\.name|security\.authentication)|` +
		`fs\.(defaultFS|default\.name|permissions\.umask-mode)|` +
		`dfs\.(nameservices|ha\.namenodes\..+|namenode\.(rpc|https?)-address(\..+)?|client\.failover\.proxy\.provider\..+))$`)
	nativeSetting = regexp.MustCompile(`^(hadoop\.|hdfs\.config\.)?dfs\.` +
		`(client\.use\.datanode\.hostname|namenode\.kerberos\.principal|data\.transfer\.protection|encrypt\.data\.transfer)$`)
)

func hadoopUses(key, scheme string) bool {
	switch {
	case hadoopOption.MatchString(key), hadoopSetting.MatchString(key):
		return true
	case scheme == "hdfs":
		return nativeSetting.MatchString(key)
	}
	// swebhdfs encrypts every transfer.
	return key == "webhdfs.delegation-token" || scheme == "swebhdfs" && strings.HasSuffix(key, "dfs.encrypt.data.transfer")
}

var perBucket = regexp.MustCompile(`\.bucket\.(.+)`)

// usedBy returns the keys that have an effect on some location of a scheme.
func usedBy(options map[string]string, scheme string) map[string]bool {
	used := map[string]bool{}
	switch storeOfScheme(scheme) {
	case hadoopStore:
		for key := range options {
			used[key] = hadoopUses(key, scheme)
		}
	case s3Store, ossStore, cosStore, obsStore:
		buckets := map[string]bool{"": true}
		for key := range options {
			if match := perBucket.FindStringSubmatch(key); match != nil {
				// A bucket's name may hold dots, so it may end at any of them.
				for i, c := range match[1] {
					if c == '.' {
						buckets[match[1][:i]] = true
					}
				}
			}
		}
		for bucket := range buckets {
			r := newReader(options, ServiceOf(scheme), bucket)
			r.bucket(bucket, "")
			maps.Copy(used, r.used)
		}
		used["hadoop-conf-dir"], used["hdfs.conf-dir"] = true, true
	default:
		if reads := storekind.Of(scheme).ReadsOption; reads != nil {
			for key := range options {
				used[key] = reads(key)
			}
		}
	}
	return used
}

// Unused returns, sorted, the storage options that have no effect on any of these schemes.
func Unused(options map[string]string, schemes ...string) []string {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(options)), func(key string) bool { return storeOfKey(key) == noStore })
	for _, scheme := range schemes {
		used := usedBy(options, scheme)
		keys = slices.DeleteFunc(keys, func(key string) bool { return used[key] })
	}
	return keys
}

var (
	bucketName      = regexp.MustCompile(`\.bucket\.[^.]+`)
	encryptionWords = regexp.MustCompile(`(?i)encrypt|[._-](sse|cse|kms)([._-]|$)`)
)

// AsksForEncryption reports whether a storage option is about encryption, and does not turn it off.
func AsksForEncryption(key, value string) bool {
	value = strings.TrimSpace(value)
	return storeOfKey(key) != noStore && encryptionWords.MatchString(bucketName.ReplaceAllString(key, "")) &&
		value != "" && !strings.EqualFold(value, "false")
}

// IsFor reports whether an option is meant for the store of a scheme.
func IsFor(key, scheme string) bool {
	if parsed := storeOfScheme(scheme); parsed != noStore {
		return storeOfKey(key) == parsed
	}
	return storekind.Of(scheme).OwnsOption(key)
}

// CheckEncryption refuses an option about encryption that is meant for the
// store of a scheme, and that the store would not act on.
func CheckEncryption(options map[string]string, scheme string) error {
	for _, key := range Unused(options, scheme) {
		if IsFor(key, scheme) && AsksForEncryption(key, options[key]) {
			return fmt.Errorf("%w: paimonfs cannot do what the option %s asks of encryption on %s://; remove it if the data does not need it",
				errors.ErrUnsupported, key, scheme)
		}
	}
	return nil
}
