package cloud

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/cloud/awskeys"
)

type s3Bucket struct {
	client       minio.Core
	keys         *credentials.Credentials
	name, prefix string
}

const (
	// conflictAttempts bounds the tries of a create that S3 answers with 409, because another is under way.
	conflictAttempts = 6
	conflictPause    = 50 * time.Millisecond
)

func openS3(name, prefix string, google bool, getenv func(string) string) (*s3Bucket, error) {
	if strings.HasSuffix(name, "--x-s3") || strings.HasSuffix(name, "--xa-s3") {
		return nil, errors.New("a directory bucket cannot list objects in order, which the commit log needs; use a general purpose bucket")
	}
	id, secret := getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY")
	if (id == "") != (secret == "") || google && id == "" {
		return nil, errors.New("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	service := "https://s3.amazonaws.com"
	if google {
		service = "https://storage.googleapis.com"
	}
	endpoint, err := url.Parse(cmp.Or(getenv("AWS_ENDPOINT_URL"), service))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("AWS_ENDPOINT_URL must start with http:// or https://")
	}
	options := &minio.Options{
		Creds:      awskeys.Find(getenv),
		Region:     cmp.Or(getenv("AWS_REGION"), "us-east-1"),
		Secure:     endpoint.Scheme == "https",
		MaxRetries: attempts,
	}
	transport, err := minio.DefaultTransport(options.Secure)
	if err != nil {
		return nil, err
	}
	options.Transport = withRoomForReads(transport)
	if google {
		options.Transport = &googleTransport{next: options.Transport, id: id, secret: secret}
	}
	client, err := minio.New(endpoint.Host, options)
	return &s3Bucket{client: minio.Core{Client: client}, keys: options.Creds, name: name, prefix: prefix}, err
}

func (b *s3Bucket) Create(name string, data []byte) error {
	ctx, cancel := timeoutFor(len(data))
	defer cancel()
	// A multipart upload would ignore the condition. The MD5 protects the unsigned body.
	options := minio.PutObjectOptions{DisableMultipart: true, DisableContentSha256: true, SendContentMd5: true}
	options.SetMatchETagExcept("*")
	for attempt := 1; ; attempt++ {
		_, err := b.client.Client.PutObject(ctx, b.name, b.prefix+name, bytes.NewReader(data), int64(len(data)), options)
		if minio.ToErrorResponse(err).StatusCode != http.StatusConflict || attempt == conflictAttempts {
			return b.explain(name, err)
		}
		time.Sleep(rand.N(conflictPause << attempt))
	}
}

func (b *s3Bucket) Get(name string) ([]byte, error) {
	return b.read(name, minio.GetObjectOptions{}, -1)
}

func (b *s3Bucket) ReadAt(name string, offset int64, size int) ([]byte, error) {
	if size == 0 {
		return nil, nil // HTTP has no empty range
	}
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+int64(size)-1))
	return b.read(name, options, size)
}

func (b *s3Bucket) read(name string, options minio.GetObjectOptions, size int) ([]byte, error) {
	ctx, cancel := timeoutFor(expectedBytes(size))
	defer cancel()
	body, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, options)
	if err != nil {
		return nil, b.explain(name, err)
	}
	data, err := readBody(body, size)
	return data, objectError(name, err)
}

func (b *s3Bucket) List(prefix, after string) ([]string, error) {
	ctx, cancel := timeoutFor(wholeObjectBytes)
	defer cancel()
	options := minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}
	if after > prefix {
		options.StartAfter = b.prefix + after
	}
	var names []string
	for object := range b.client.ListObjectsIter(ctx, b.name, options) {
		if object.Err != nil {
			return nil, b.explain(prefix, object.Err)
		}
		if name := strings.TrimPrefix(object.Key, b.prefix); name > after {
			names = append(names, name)
		}
	}
	// The iterator ends without an error when time runs out.
	return names, objectError(prefix, ctx.Err())
}

func (b *s3Bucket) Delete(name string) error {
	ctx, cancel := timeoutFor(0)
	defer cancel()
	err := b.explain(name, b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	}
	return err
}

// explain gives an error the meaning that it has for a Bucket.
func (b *s3Bucket) explain(name string, err error) error {
	switch response := minio.ToErrorResponse(err); {
	case response.StatusCode == http.StatusPreconditionFailed:
		err = storage.ErrExists
	case response.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		err = storage.ErrDamaged
	case response.Code == minio.NoSuchKey:
		err = storage.ErrNotFound
	case response.Code == "ExpiredToken":
		b.keys.Expire() // so that the caller's next try has new keys
	}
	return objectError(name, err)
}
