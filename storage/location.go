package storage

import "strings"

// Join appends path segments to a location, with one slash between each.
func Join(location string, segments ...string) string {
	for _, segment := range segments {
		if segment != "" {
			location = strings.TrimSuffix(location, "/") + "/" + strings.TrimPrefix(segment, "/")
		}
	}
	return location
}

// Split takes a location apart: "s3://b/k" gives "s3", "b" and "/k". The scheme
// is lower-cased, and empty for a bare path.
func Split(location string) (scheme, authority, path string) {
	scheme, rest, found := strings.Cut(location, ":")
	if !found || !isScheme(scheme) || !strings.HasPrefix(rest, "/") {
		return "", "", location
	}
	scheme = strings.ToLower(scheme)
	rest, hasAuthority := strings.CutPrefix(rest, "//")
	if !hasAuthority {
		return scheme, "", rest
	}
	authority, path, _ = strings.Cut(rest, "/")
	return scheme, authority, "/" + path
}

func isScheme(s string) bool {
	for i, c := range s {
		letter := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
		if !letter && (i == 0 || !strings.ContainsRune("0123456789+-.", c)) {
			return false
		}
	}
	return s != ""
}

// LocalPath gives the path on this machine of a bare path or a file: location.
func LocalPath(location string) (path string, isLocal bool) {
	scheme, authority, path := Split(location)
	if scheme != "" && scheme != "file" || authority != "" {
		return "", false
	}
	return path, true
}
