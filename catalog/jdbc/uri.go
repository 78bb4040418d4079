package jdbc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"strings"
)

// address is a JDBC URI, with the options that start with "jdbc." among its properties.
type address struct {
	dialect    *dialect
	hosts      []string // host:port
	database   string
	properties map[string]string
}

func (a *address) String() string { return strings.Join(a.hosts, ",") + "/" + a.database }

var (
	dialects = map[string]*dialect{"postgresql": &postgres, "mysql": &mySQL, "mariadb": &mySQL}

	uriPattern  = regexp.MustCompile(`(?s)^jdbc:(\w+):(?://([^/?]*)/?)?([^?]*)(?:\?(.*))?$`)
	hostPattern = regexp.MustCompile(`^(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]*))(?::(\d{1,5}))?$`)

	// It quotes nothing, since any part of a malformed URI may be a password.
	errURI = errors.New("the option uri must be jdbc:postgresql://HOST:PORT/DATABASE or jdbc:mysql://HOST:PORT/DATABASE, " +
		"with commas between hosts, and with %XX for a special character in a name or password")
)

func parseURI(options map[string]string) (*address, error) {
	parts := uriPattern.FindStringSubmatch(strings.TrimSpace(options["uri"]))
	if parts == nil {
		return nil, errURI
	}
	a := &address{dialect: dialects[parts[1]], properties: map[string]string{}}
	if a.dialect == nil {
		return nil, fmt.Errorf("a JDBC catalog in %s is not supported; jdbc:postgresql: or jdbc:mysql: can start the option uri", parts[1])
	}
	inURI, err := a.parseAuthority(parts[2])
	if err != nil || strings.ContainsAny(parts[3], ":@/;") {
		return nil, errURI
	}
	if a.database, err = url.QueryUnescape(parts[3]); err != nil {
		return nil, errURI
	}
	for pair := range strings.SplitSeq(parts[4], "&") { // url.ParseQuery would refuse a ';'
		key, value, _ := strings.Cut(pair, "=")
		if inURI[key], err = url.QueryUnescape(value); err != nil {
			return nil, errURI
		}
	}
	maps.Copy(a.properties, inURI)
	for key, value := range options {
		if key, isProperty := strings.CutPrefix(key, "jdbc."); isProperty {
			if _, both := inURI[key]; !both || !a.dialect.uriWins {
				a.properties[key] = value
			}
		}
	}
	for _, key := range []string{"socketFactory", "authenticationPluginClassName", "defaultAuthenticationPlugin"} {
		if a.properties[key] != "" {
			return nil, fmt.Errorf("the JDBC property %s names a Java class, which paimonfs cannot run", key)
		}
	}
	return a, nil
}

// parseAuthority sets the hosts, and returns any user and password before them.
func (a *address) parseAuthority(authority string) (login map[string]string, err error) {
	login = map[string]string{}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		for i, part := range strings.SplitN(authority[:at], ":", 2) {
			if login[[]string{"user", "password"}[i]], err = url.QueryUnescape(part); err != nil {
				return nil, errURI
			}
		}
		authority = authority[at+1:]
	}
	for host := range strings.SplitSeq(authority, ",") {
		parts := hostPattern.FindStringSubmatch(host)
		if parts == nil {
			return nil, errURI
		}
		a.hosts = append(a.hosts, net.JoinHostPort(cmp.Or(parts[1], parts[2], "localhost"), cmp.Or(parts[3], a.dialect.port)))
	}
	return login, nil
}
