package storetest

import (
	"net/http"
	"testing"
)

// FakeCOS is FakeS3 under the scheme and the option keys of Tencent COS. It ignores
// If-None-Match on a PUT, and honours x-cos-forbid-overwrite.
func FakeCOS(t testing.TB) *Server {
	t.Helper()
	s3 := newFakeS3(t)
	s := &Server{Base: "cosn://bucket/warehouse"}
	s.URL = s.listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("If-None-Match")
		if r.Header.Get("X-Cos-Forbid-Overwrite") == "true" {
			r.Header.Set("If-None-Match", "*")
		}
		s3.ServeHTTP(w, r)
	}))
	s.Options = map[string]string{
		"fs.cosn.bucket.region":          "ap-guangzhou",
		"fs.cosn.bucket.endpoint_suffix": s.URL,
		"fs.cosn.userinfo.secretId":      "fake-secret-id",
		"fs.cosn.userinfo.secretKey":     "fake-secret-key",
	}
	return s
}

// FakeOBS is FakeS3 under the scheme and the option keys of Huawei OBS.
func FakeOBS(t testing.TB) *Server {
	t.Helper()
	s := FakeS3(t)
	s.Base = "obs://bucket/warehouse"
	s.Options = map[string]string{"fs.obs.endpoint": s.URL, "fs.obs.access.key": "fake-access-key", "fs.obs.secret.key": "fake-secret-key"}
	return s
}
