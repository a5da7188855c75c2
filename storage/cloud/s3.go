package cloud

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/freshet-db/freshet/storage"
)

type s3Bucket struct {
	client       minio.Core
	name, prefix string
}

type s3Keys struct{ id, secret, token, region string }

func openS3(name, prefix string, google bool, getenv func(string) string) (*s3Bucket, error) {
	keys := s3Keys{
		id:     getenv("AWS_ACCESS_KEY_ID"),
		secret: getenv("AWS_SECRET_ACCESS_KEY"),
		token:  getenv("AWS_SESSION_TOKEN"),
		region: cmp.Or(getenv("AWS_REGION"), "us-east-1"),
	}
	if keys.id == "" || keys.secret == "" {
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
		Creds: credentials.NewStaticV4(keys.id, keys.secret, keys.token), Region: keys.region,
		Secure: endpoint.Scheme == "https", MaxRetries: attempts,
	}
	options.Transport, err = minio.DefaultTransport(options.Secure)
	if err != nil {
		return nil, err
	}
	if google {
		options.Transport = &googleTransport{options.Transport, keys}
	}
	client, err := minio.New(endpoint.Host, options)
	return &s3Bucket{client: minio.Core{Client: client}, name: name, prefix: prefix}, err
}

// googleTransport spells create-if-absent as Google Cloud Storage does. The header must be signed.
type googleTransport struct {
	next http.RoundTripper
	keys s3Keys
}

func (t *googleTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPut && request.Header.Get("If-None-Match") == "*" {
		request = request.Clone(request.Context())
		request.Header.Del("If-None-Match")
		request.Header.Set("X-Goog-If-Generation-Match", "0")
		request = signer.SignV4(*request, t.keys.id, t.keys.secret, t.keys.token, t.keys.region)
	}
	return t.next.RoundTrip(request)
}

func (b *s3Bucket) Create(name string, data []byte) error {
	ctx, cancel := timeoutFor(len(data))
	defer cancel()
	// A multipart upload would ignore the condition. The MD5 protects the unsigned body.
	options := minio.PutObjectOptions{DisableMultipart: true, DisableContentSha256: true, SendContentMd5: true}
	options.SetMatchETagExcept("*")
	_, err := b.client.Client.PutObject(ctx, b.name, b.prefix+name, bytes.NewReader(data), int64(len(data)), options)
	return s3Error(name, err)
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
		return nil, s3Error(name, err)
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
			return nil, s3Error(prefix, object.Err)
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
	err := s3Error(name, b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	}
	return err
}

func s3Error(name string, err error) error {
	switch response := minio.ToErrorResponse(err); {
	case response.StatusCode == http.StatusPreconditionFailed:
		err = storage.ErrExists
	case response.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		err = storage.ErrDamaged
	case response.Code == minio.NoSuchKey:
		err = storage.ErrNotFound
	}
	return objectError(name, err)
}
