package storeconf

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Role is an IAM role to assume through STS. It is the zero value if there is none.
type Role struct {
	ARN, SessionName, ExternalID, Policy string
	Duration                             time.Duration
	Endpoint, Region                     string // of STS; empty for the SDK's
}

// providers reads a list of Hadoop's credential providers, as their simple class names.
func (r *reader) providers(suffix string) (classes []string) {
	for class := range strings.SplitSeq(r.get(suffix), ",") {
		if class = strings.TrimSpace(class); class != "" {
			classes = append(classes, class[strings.LastIndex(class, ".")+1:])
		}
	}
	return classes
}

// isDefault reports whether Hadoop's providers come to what we do unasked: the
// keys in the options if there are any, and else the AWS chain.
func isDefault(providers []string, hasKeys bool) bool {
	same := []string{"DefaultAWSCredentialsProviderChain", "DefaultCredentialsProvider"}
	if hasKeys {
		same = []string{"SimpleAWSCredentialsProvider", "TemporaryAWSCredentialsProvider"}
	}
	return len(providers) == 0 || slices.Contains(same, providers[0])
}

func (r *reader) identity(hasKeys bool) (anonymous bool, role Role) {
	const suffix = "aws.credentials.provider"
	providers := r.providers(suffix)
	switch assumes := slices.Contains(providers, "AssumedRoleCredentialProvider"); {
	case r.service != OSS && (assumes || len(providers) == 0):
		if role = r.role(hasKeys); assumes && role.ARN == "" {
			r.failf("AssumedRoleCredentialProvider needs %s", r.name("assumed.role.arn"))
		}
	case !hasKeys && len(providers) > 0 && providers[len(providers)-1] == "AnonymousAWSCredentialsProvider":
		anonymous = true
	case !isDefault(providers, hasKeys):
		r.disregard(suffix)
	}
	return anonymous, role
}

// role follows Hadoop's AssumedRoleCredentialProvider.
func (r *reader) role(hasKeys bool) Role {
	const prefix = "assumed.role."
	role := Role{ARN: r.get(prefix + "arn")}
	if role.ARN == "" {
		return role
	}
	role.SessionName = cmp.Or(r.get(prefix+"session.name"), "paimonfs")
	role.ExternalID, role.Policy = r.get(prefix+"external.id"), r.get(prefix+"policy")
	role.Region = r.get(prefix + "sts.endpoint.region")
	if endpoint := r.get(prefix + "sts.endpoint"); endpoint != "" {
		var host string
		role.Endpoint, host = r.address(r.name(prefix+"sts.endpoint"), endpoint, true)
		if match := regionInHost.FindStringSubmatch(host); match != nil {
			role.Region = cmp.Or(role.Region, match[1])
		} else if host == "sts.amazonaws.com" {
			role.Region = cmp.Or(role.Region, "us-east-1")
		}
	}
	duration := cmp.Or(r.get(prefix+"session.duration"), "1h")
	if role.Duration = hadoopDuration(duration); role.Duration < time.Second {
		r.failf("%s is %q; write it as 900s, 30m or 1h", r.name(prefix+"session.duration"), duration)
	}
	if !isDefault(r.providers(prefix+"credentials.provider"), hasKeys) {
		r.disregard(prefix + "credentials.provider")
	}
	return role
}

// hadoopDuration reads a number with a unit, or of seconds. It returns 0 for anything else.
func hadoopDuration(text string) time.Duration {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	duration, _ := time.ParseDuration(strings.ToLower(text))
	return duration
}
