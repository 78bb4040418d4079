package storetest

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// FakeKMS starts Hadoop's key management server, whose address for a cluster is
// Base. It has the keys "128" and "256", of so many bits, and wraps no data key.
func FakeKMS(t testing.TB) *Server {
	t.Helper()
	answer := func(w http.ResponseWriter, value any) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("OPTIONS /", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /kms/v1/key/{name}/_metadata", func(w http.ResponseWriter, r *http.Request) {
		bits, _ := strconv.Atoi(r.PathValue("name"))
		answer(w, object{"name": r.PathValue("name"), "cipher": "AES/CTR/NoPadding", "length": bits, "created": int64(1) << 40, "versions": 1})
	})
	mux.HandleFunc("GET /kms/v1/key/{name}/_eek", func(w http.ResponseWriter, r *http.Request) {
		bits, _ := strconv.Atoi(r.PathValue("name"))
		count, _ := strconv.Atoi(r.FormValue("num_keys"))
		keys := make([]object, count)
		for i := range keys {
			random := Bytes(48 + i)
			keys[i] = object{
				"versionName": r.PathValue("name") + "@0", "iv": base64.RawURLEncoding.EncodeToString(random[:16]),
				"encryptedKeyVersion": object{"versionName": "EEK", "material": base64.RawURLEncoding.EncodeToString(random[16 : 16+bits/8])},
			}
		}
		answer(w, keys)
	})
	mux.HandleFunc("POST /kms/v1/keyversion/{version}/_eek", func(w http.ResponseWriter, r *http.Request) {
		var key struct{ Name, Material string }
		_ = json.NewDecoder(r.Body).Decode(&key)
		// Clients send either alphabet; the answer is in the one for URLs.
		answer(w, object{"name": key.Name, "versionName": "EK", "material": strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(key.Material)})
	})
	s := &Server{}
	s.URL = s.listen(t, mux)
	s.Base = strings.Replace(s.URL, "http://", "kms://http@", 1) + "/kms"
	return s
}
