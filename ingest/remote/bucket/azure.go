package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

var azure = provider{
	open:        openAzure,
	parameters:  []string{"storage_account"},
	endpoint:    "AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING",
	credentials: "AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_CONNECTION_STRING, or az login",
	rights:      "the role Storage Blob Data Reader, or a SAS token that may read and list",
}

type azureService struct{ client *container.Client }

var accountName = regexp.MustCompile(`^[A-Za-z0-9]+$`)

func openAzure(_ context.Context, name string, params url.Values, t *transport) (service, error) {
	options := &container.ClientOptions{}
	options.Transport, options.Retry.MaxRetries, options.Telemetry.Disabled = t, -1, true
	account := cmp.Or(params.Get("storage_account"), os.Getenv("AZURE_STORAGE_ACCOUNT"))
	key, token, connection := os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_SAS_TOKEN"), os.Getenv("AZURE_STORAGE_CONNECTION_STRING")
	var s azureService
	var err error
	switch address := azureServer(account) + "/" + name; {
	case connection != "" && (account == "" || key+token == "" && strings.Contains(connection, account)):
		if s.client, err = container.NewClientFromConnectionString(connection, name, options); err != nil {
			return nil, errors.New("AZURE_STORAGE_CONNECTION_STRING is not a connection string; copy it again from the account's access keys")
		}
	case account == "":
		return nil, errors.New("no storage account is named; set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING")
	case !accountName.MatchString(account):
		return nil, errors.New("the storage account's name may have only letters and digits; check AZURE_STORAGE_ACCOUNT")
	case key != "":
		shared, keyErr := container.NewSharedKeyCredential(account, key)
		if keyErr != nil {
			return nil, errors.New("AZURE_STORAGE_KEY is not in base64; copy it again from the account's access keys")
		}
		s.client, err = container.NewClientWithSharedKeyCredential(address, shared, options)
	case token != "":
		s.client, err = container.NewClientWithNoCredential(address+"?"+strings.TrimPrefix(token, "?"), options)
	default:
		var identity *azidentity.DefaultAzureCredential
		if identity, err = azidentity.NewDefaultAzureCredential(nil); err == nil {
			s.client, err = container.NewClient(address, identity, options)
		}
	}
	if err != nil {
		return nil, errors.New("found no Azure credentials that work; set AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or run az login")
	}
	return s, nil
}

// azureServer is the URL of an account. An emulator has the account in its path, and no TLS.
func azureServer(account string) string {
	domain := os.Getenv("AZURE_STORAGE_DOMAIN")
	if local, _ := strconv.ParseBool(os.Getenv("AZURE_STORAGE_IS_LOCAL_EMULATOR")); local {
		return fmt.Sprintf("http://%s/%s", cmp.Or(domain, "127.0.0.1:10000"), account)
	}
	return fmt.Sprintf("https://%s.%s", account, cmp.Or(domain, "blob.core.windows.net"))
}

func (s azureService) list(ctx context.Context, folder, token string) (Page, error) {
	options := &container.ListBlobsHierarchyOptions{Prefix: &folder}
	if token != "" {
		options.Marker = &token
	}
	out, err := s.client.NewListBlobsHierarchyPager("/", options).NextPage(ctx)
	if err != nil {
		return Page{}, err
	}
	if out.Segment == nil {
		return Page{}, errors.New("not a listing")
	}
	page := Page{next: valueOf(out.NextMarker)}
	for _, o := range out.Segment.BlobItems {
		p := valueOf(o.Properties)
		page.Objects = append(page.Objects, Object{valueOf(o.Name), valueOf(p.ContentLength), valueOf(p.LastModified), string(valueOf(p.ETag))})
	}
	for _, p := range out.Segment.BlobPrefixes {
		page.Folders = append(page.Folders, valueOf(p.Name))
	}
	return page, nil
}

func (s azureService) stat(ctx context.Context, key string) (Object, error) {
	p, err := s.client.NewBlobClient(key).GetProperties(ctx, nil)
	return Object{key, valueOf(p.ContentLength), valueOf(p.LastModified), string(valueOf(p.ETag))}, err
}

func (s azureService) get(ctx context.Context, key string, offset int64) (io.ReadCloser, error) {
	out, err := s.client.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset}})
	return out.Body, err
}

func (azureService) code(err error) string {
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return refusal.ErrorCode
	}
	return ""
}
