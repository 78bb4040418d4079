//go:build interop

package stores

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

func TestGCSEmulator(t *testing.T) {
	server := harness.GCS(t)
	store := connect(t, server)
	Run(t, store, server.Base)
	t.Run("paging", func(t *testing.T) { checkPaging(t, store, server.Base+"/many") })
	_, err := store.Stat(t.Context(), "gs://other/warehouse")
	WantError(t, err, fs.ErrNotExist, `no bucket "other"`)
}

func TestAzurite(t *testing.T) {
	server := harness.Azurite(t)
	store := connect(t, server)
	Run(t, store, server.Base)
	t.Run("paging", func(t *testing.T) { checkPaging(t, store, server.Base+"/many") })
	_, authority, _ := storage.Split(server.Base)
	host := strings.TrimPrefix(authority, "box@")

	t.Run("shared access signatures", func(t *testing.T) {
		key, err := azblob.NewSharedKeyCredential("account", server.Options["hadoop.fs.azure.account.key."+host])
		must.Succeed(t, err)
		sign := func(permissions string, lifetime time.Duration) []string {
			query, err := sas.BlobSignatureValues{ContainerName: "box", Permissions: permissions, ExpiryTime: time.Now().Add(lifetime)}.SignWithSharedKey(key)
			must.Succeed(t, err)
			return []string{"fs.azure.account.key." + host, "", "fs.azure.sas.box." + host, query.Encode()}
		}
		file, data := server.Base+"/signed", Bytes(9<<20)
		Put(t, connect(t, server, sign("rwdl", time.Hour)...), file, data)
		must.Succeed(t, connect(t, server, sign("rwdl", time.Hour)...).Publish(t.Context(), file+"2", nil))
		reader := connect(t, server, sign("rl", time.Hour)...)
		WantContent(t, reader, file, data)
		WantError(t, reader.Publish(t.Context(), file+"3", nil), fs.ErrPermission, "fs.azure.sas")
		_, err = connect(t, server, sign("rl", -time.Hour)...).Stat(t.Context(), file)
		WantError(t, err, fs.ErrPermission, "fs.azure.sas")
	})
	t.Run("wrong settings", func(t *testing.T) {
		_, err := connect(t, server, "fs.azure.account.key."+host, "d3Jvbmc=").Stat(t.Context(), server.Base)
		WantError(t, err, fs.ErrPermission, "fs.azure.account.key")
		_, err = store.Stat(t.Context(), strings.Replace(server.Base, "box", "other", 1))
		WantError(t, err, fs.ErrNotExist, `no container "other"`)
	})
}
