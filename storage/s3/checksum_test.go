package s3_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

func TestPartsHaveAChecksumThatTheServerVerifies(t *testing.T) {
	for _, kind := range []string{"verifies", "ignores", "only echoes", "refuses"} {
		t.Run(kind, func(t *testing.T) {
			server := FakeS3(t)
			var withMD5, withCRC, asked, open atomic.Int32
			var corrupt atomic.Bool
			server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				body, _ := io.ReadAll(r.Body)
				isPart, crc := r.URL.Query().Has("partNumber"), r.Header.Get("X-Amz-Checksum-Crc32")
				if isPart && len(body) > 1 && kind == "verifies" && !corrupt.Swap(true) {
					body[0]++
				}
				r.Body = io.NopCloser(bytes.NewReader(body))
				switch algorithm := r.Header.Get("X-Amz-Checksum-Algorithm"); {
				case r.URL.Query().Has("uploads"):
					if algorithm != "" {
						asked.Add(1)
					}
					if algorithm != "" && kind == "refuses" {
						refuse(w, r, 501, "NotImplemented")
						return
					}
					if open.Add(1); kind != "ignores" {
						w.Header().Set("X-Amz-Checksum-Algorithm", algorithm)
					}
				case !isPart && r.URL.Query().Has("uploadId"):
					open.Add(-1)
				case isPart && kind == "verifies" && crc != base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))):
					refuse(w, r, 400, "XAmzContentChecksumMismatch")
					return
				case isPart && r.Header.Get("Content-MD5") != "":
					withMD5.Add(1)
				case isPart && len(body) > 1:
					withCRC.Add(1)
				}
				next.ServeHTTP(w, r)
			})
			store, data := server.Store(t), Bytes(8<<20+2)
			for _, name := range []string{"/a", "/b"} {
				Put(t, store, server.Base+name, data)
				WantContent(t, store, server.Base+name, data)
			}
			want := [4]int32{4, 0, 1, 0}
			if kind == "verifies" {
				want = [4]int32{0, 4, 2, 0}
			}
			if got := [4]int32{withMD5.Load(), withCRC.Load(), asked.Load(), open.Load()}; got != want {
				t.Errorf("parts with MD5, parts with CRC32, uploads that asked for CRC32, and uploads left open: %v; want %v", got, want)
			}
		})
	}
}
