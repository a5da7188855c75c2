package cloud

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/freshet-db/freshet/storage"
)

type azureBucket struct {
	client *container.Client
	prefix string
}

func openAzure(name, prefix string, getenv func(string) string) (*azureBucket, error) {
	connection := getenv("AZURE_STORAGE_CONNECTION_STRING")
	if connection == "" {
		return nil, errors.New("set AZURE_STORAGE_CONNECTION_STRING")
	}
	options := &container.ClientOptions{}
	options.Retry = policy.RetryOptions{MaxRetries: attempts - 1, RetryDelay: 200 * time.Millisecond}
	options.Transport = &http.Client{Transport: withRoomForReads(http.DefaultTransport.(*http.Transport).Clone())}
	client, err := container.NewClientFromConnectionString(connection, name, options)
	return &azureBucket{client: client, prefix: prefix}, err
}

func (b *azureBucket) Create(name string, data []byte) error {
	ctx, cancel := timeoutFor(len(data))
	defer cancel()
	absent := &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	_, err := b.client.NewBlockBlobClient(b.prefix+name).
		Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), &blockblob.UploadOptions{AccessConditions: absent})
	return azureError(name, err)
}

func (b *azureBucket) Get(name string) ([]byte, error) { return b.read(name, blob.HTTPRange{}, -1) }

func (b *azureBucket) ReadAt(name string, offset int64, size int) ([]byte, error) {
	if size == 0 {
		return nil, nil // a count of 0 would mean the rest of the object
	}
	return b.read(name, blob.HTTPRange{Offset: offset, Count: int64(size)}, size)
}

func (b *azureBucket) read(name string, part blob.HTTPRange, size int) ([]byte, error) {
	ctx, cancel := timeoutFor(expectedBytes(size))
	defer cancel()
	response, err := b.client.NewBlobClient(b.prefix+name).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: part})
	if err != nil {
		return nil, azureError(name, err)
	}
	data, err := readBody(response.Body, size)
	return data, objectError(name, err)
}

func (b *azureBucket) List(prefix, after string) ([]string, error) {
	ctx, cancel := timeoutFor(wholeObjectBytes)
	defer cancel()
	var names []string
	for pages := b.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new(b.prefix + prefix)}); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, azureError(prefix, err)
		}
		for _, item := range page.Segment.BlobItems {
			if name := strings.TrimPrefix(*item.Name, b.prefix); name > after {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

func (b *azureBucket) Delete(name string) error {
	ctx, cancel := timeoutFor(0)
	defer cancel()
	_, err := b.client.NewBlobClient(b.prefix+name).Delete(ctx, nil)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return nil
	}
	return azureError(name, err)
}

func azureError(name string, err error) error {
	switch {
	case bloberror.HasCode(err, bloberror.BlobAlreadyExists, bloberror.ConditionNotMet):
		err = storage.ErrExists
	case bloberror.HasCode(err, bloberror.InvalidRange):
		err = storage.ErrDamaged
	case bloberror.HasCode(err, bloberror.BlobNotFound):
		err = storage.ErrNotFound
	}
	return objectError(name, err)
}
