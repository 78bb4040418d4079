package jdbc

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestParseURI(t *testing.T) {
	for uri, want := range map[string]string{
		"jdbc:postgresql://h/db":                           "h:5432/db me given",
		"jdbc:postgresql:db":                               "localhost:5432/db me given",
		"jdbc:postgresql://a:1,[::1]:2,b/d%20b":            "a:1,[::1]:2,b:5432/d b me given",
		"jdbc:postgresql://h/db?user=u@x&password=a;b%26c": "h:5432/db u@x a;b&c",
		"jdbc:mysql://h/db?user=u&password=p":              "h:3306/db me given",
		"jdbc:mariadb://u:p@ss@h:1/db":                     "h:1/db me given",
	} {
		a := must.Get(parseURI(map[string]string{"uri": uri, "jdbc.user": "me", "jdbc.password": "given"}))
		if got := fmt.Sprint(a, " ", a.properties["user"], " ", a.properties["password"]); got != want {
			t.Errorf("%s gives %q, want %q", uri, got, want)
		}
	}
	for _, uri := range []string{
		"postgresql://u:s3cr3t@h/db", "jdbc:mysql://u:1/s3cr3t@h/db", "jdbc:mysql://(host=h,password=s3cr3t)/db",
		"jdbc:mysql:loadbalance://h/db?password=s3cr3t", "jdbc:postgresql://h/db?password=s3cr3t%", "jdbc:postgresql://h/db;password=s3cr3t",
	} {
		if _, err := parseURI(map[string]string{"uri": uri}); err == nil || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s gives the error %v", uri, err)
		}
	}
}

func FuzzParseURI(f *testing.F) {
	f.Add("jdbc:postgresql://u:p@a:1,[::1]/db?ssl&password='%27\\")
	f.Add("jdbc:mysql://h/db?sslMode=VERIFY_CA")
	f.Fuzz(func(t *testing.T, uri string) {
		if a, err := parseURI(map[string]string{"uri": uri}); err == nil && len(a.hosts) == 0 {
			t.Errorf("%q has no host", uri)
		}
	})
}

func TestTLSPropertiesKeepTheirMeaning(t *testing.T) {
	for query, want := range map[string]string{
		"": "prefer", "ssl": "verify-full", "ssl=true": "verify-full", "ssl=false": "prefer", "ssl=true&sslmode=require": "require",
		"ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory": "require",
	} {
		a := must.Get(parseURI(map[string]string{"uri": "jdbc:postgresql://h/db?" + query}))
		if got := must.Get(postgresSettings(a, time.UTC))["sslmode"]; got != want {
			t.Errorf("PostgreSQL with %q has sslmode=%s, want %s", query, got, want)
		}
	}
	for query, want := range map[string]string{
		"": "preferred", "useSSL=false": "disabled", "requireSSL=true": "required", "verifyServerCertificate=true": "verify_ca",
		"useSSL=false&sslMode=VERIFY_IDENTITY": "verify_identity", "sslMode=verify-full": "verify_identity",
	} {
		a := must.Get(parseURI(map[string]string{"uri": "jdbc:mysql://h/db?" + query}))
		if got := must.Get(sslMode(a.properties)); got != want {
			t.Errorf("MySQL with %q has sslMode=%s, want %s", query, got, want)
		}
	}
}

func TestALockExpiresInAnyZone(t *testing.T) {
	const javaLease = 8 * time.Minute
	for offset := -maxZoneGap; offset <= maxZoneGap; offset += zoneStep {
		for age, want := range map[time.Duration]bool{-time.Second: false, 0: false, javaLease: false, javaLease + time.Second: true, 3 * maxZoneGap: true} {
			if postgres.expired(age+offset, javaLease) != want {
				t.Errorf("a lock that is %v old and %v off: expired is not %v", age, offset, want)
			}
		}
	}
}
