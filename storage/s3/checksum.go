package s3

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// checksum has one of its members, as the header spells it.
type checksum struct{ md5, crc32 *string }

// checksumAlgorithm is empty for MD5, which every server verifies but the
// directory buckets of S3 Express. Those refuse it, and are known by their names.
func (s *Store) checksumAlgorithm() types.ChecksumAlgorithm {
	if strings.HasSuffix(s.bucket, "--x-s3") || strings.HasSuffix(s.bucket, "--xa-s3") {
		return types.ChecksumAlgorithmCrc32
	}
	return ""
}

func (s *Store) checksum(data []byte) checksum {
	if s.checksumAlgorithm() == "" {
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
