package s3

import (
	"bytes"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"net/netip"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage"
)

// checksum has one of its members, as the header spells it.
type checksum struct{ md5, crc32 *string }

// refusesMD5 is true of the directory buckets of S3 Express, which are known by
// their names. Every other server verifies an MD5.
func (s *Store) refusesMD5() bool {
	return strings.HasSuffix(s.bucket, "--x-s3") || strings.HasSuffix(s.bucket, "--xa-s3")
}

func checksumOf(data []byte, useCRC bool) checksum {
	if !useCRC {
		return checksum{md5: contentMD5(data)}
	}
	sum := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))
	return checksum{crc32: aws.String(base64.StdEncoding.EncodeToString(sum))}
}

func contentMD5(data []byte) *string {
	sum := md5.Sum(data)
	return aws.String(base64.StdEncoding.EncodeToString(sum[:]))
}

// signedByChecksum spares both ends a SHA-256 of the body, which the SDK adds over
// plain HTTP only. The checksum is among the signed headers, and the server checks it.
func signedByChecksum(o *sdk.Options) {
	o.APIOptions = append(o.APIOptions, v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)
}

// mayTryCRC reports whether parts could go with a CRC32, which costs a twentieth of an MD5.
// It finds accidents only, so nobody must be able to change the bytes on their way.
func (s *Store) mayTryCRC() bool {
	endpoint := s.route.Load().endpoint
	if s.service != storeconf.S3 || s.equalParts || s.crcIgnored.Load() {
		return false
	}
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(parsed.Hostname())
	return endpoint == "" || parsed.Scheme == "https" || s.proxy == nil && address.IsLoopback()
}

// begin opens the multipart upload, with CRC32 if the server is seen to verify that.
func (u *upload) begin() error {
	s := u.store
	if s.refusesMD5() || s.crcVerified.Load() {
		_, err := u.create(true)
		return err
	}
	if s.mayTryCRC() {
		confirmed, err := u.create(true)
		if errors.Is(err, storage.ErrUnavailable) {
			return err
		}
		if confirmed && u.refusesWrongCRC() {
			s.crcVerified.Store(true)
			return nil
		}
		u.discard()
	}
	_, err := u.create(false)
	if err == nil {
		s.crcIgnored.Store(true)
	}
	return err
}

// create reports whether the server says that the upload has CRC32 checksums.
func (u *upload) create(useCRC bool) (confirmed bool, err error) {
	s := u.store
	u.mark, u.useCRC = rand.Text(), useCRC
	input := sdk.CreateMultipartUploadInput{Bucket: &s.bucket, Key: &u.key, Metadata: map[string]string{uploadMark: u.mark}}
	if useCRC {
		input.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	}
	out, err := send(u.ctx, s, s.client.CreateMultipartUpload, func() *sdk.CreateMultipartUploadInput { return &input }, repeatStep, s.headers.create)
	if err != nil {
		return false, err
	}
	u.id = out.UploadId
	return out.ChecksumAlgorithm == types.ChecksumAlgorithmCrc32, nil
}

// refusesWrongCRC sends a first part of one byte, with the checksum of another.
func (u *upload) refusesWrongCRC() bool {
	_, err := u.putPart(1, []byte{0}, checksumOf([]byte{1}, true))
	return code(err) == "BadDigest" || code(err) == "XAmzContentChecksumMismatch"
}

func (u *upload) putPart(number int32, data []byte, sum checksum, extra ...option) (*sdk.UploadPartOutput, error) {
	s := u.store
	return send(u.ctx, s, s.client.UploadPart, func() *sdk.UploadPartInput {
		return &sdk.UploadPartInput{
			Bucket: &s.bucket, Key: &u.key, UploadId: u.id, PartNumber: &number,
			Body: bytes.NewReader(data), ContentMD5: sum.md5, ChecksumCRC32: sum.crc32,
		}
	}, append(extra, signedByChecksum, s.headers.customerKey.add)...)
}
