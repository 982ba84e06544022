package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

const s3Credentials = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"

var amazon = provider{
	open:        openS3,
	parameters:  []string{"region", "endpoint", "profile", "use_path_style", "anonymous"},
	endpoint:    "AWS_ENDPOINT_URL",
	credentials: s3Credentials,
	rights:      "s3:ListBucket and s3:GetObject, and kms:Decrypt for a KMS key",
}

type s3Service struct {
	client *s3.Client
	bucket *string
	region atomic.Pointer[string] // the bucket's, once the service has named another
}

func openS3(ctx context.Context, bucket string, params url.Values, t *transport) (service, error) {
	cfg, err := s3Config(ctx, params)
	if err != nil {
		return nil, err
	}
	if own, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		t.TLSClientConfig = own.GetTransport().TLSClientConfig // it has AWS_CA_BUNDLE
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.HTTPClient, o.Retryer, o.Region = t, aws.NopRetryer{}, cmp.Or(o.Region, "us-east-1")
		o.RetryMaxAttempts, o.ResponseChecksumValidation = 0, aws.ResponseChecksumValidationWhenRequired
		if params.Has("endpoint") {
			o.BaseEndpoint = new(params.Get("endpoint"))
		}
		// One's own server seldom has a host name for each bucket.
		o.UsePathStyle, err = boolean(params, "use_path_style", o.BaseEndpoint != nil)
	})
	if endpoint := client.Options().BaseEndpoint; endpoint != nil {
		if u, err := url.Parse(*endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" {
			return nil, errors.New("the endpoint is not a URL such as http://localhost:9000; check AWS_ENDPOINT_URL")
		}
	}
	return &s3Service{client: client, bucket: &bucket}, err
}

func s3Config(ctx context.Context, params url.Values) (cfg aws.Config, err error) {
	anonymous, err := boolean(params, "anonymous", false)
	if err != nil {
		return cfg, err
	}
	cfg, err = config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}),
		config.WithRegion(params.Get("region")), config.WithSharedConfigProfile(params.Get("profile")))
	if err != nil {
		return cfg, fmt.Errorf("%w; check AWS_PROFILE and ~/.aws/config", err)
	}
	if anonymous {
		cfg.Credentials = aws.AnonymousCredentials{}
	} else if _, err := cfg.Credentials.Retrieve(ctx); err != nil { // its text may quote what a credential_process printed
		return cfg, errors.New("found no AWS credentials that work; set " + s3Credentials + ", run aws sso login, or add anonymous=true to the URL's parameters for a public bucket")
	}
	return cfg, nil
}

// inRegion makes a request, and makes it again if the answer is that the bucket is in another region.
func inRegion[In, Out any](ctx context.Context, s *s3Service, call func(context.Context, In, ...func(*s3.Options)) (Out, error), in In) (Out, error) {
	var used string
	place := func(o *s3.Options) {
		used = cmp.Or(valueOf(s.region.Load()), o.Region)
		o.Region = used
	}
	out, err := call(ctx, in, place)
	if refusal, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		if region := refusal.Response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != used {
			s.region.Store(&region)
			return call(ctx, in, place)
		}
	}
	return out, err
}

func (s *s3Service) list(ctx context.Context, folder, token string) (Page, error) {
	// XML cannot hold every character that a key can.
	in := &s3.ListObjectsV2Input{Bucket: s.bucket, Prefix: &folder, Delimiter: new("/"), EncodingType: types.EncodingTypeUrl}
	if token != "" {
		in.ContinuationToken = &token
	}
	out, err := inRegion(ctx, s, s.client.ListObjectsV2, in)
	if err != nil {
		return Page{}, err
	}
	if out.Name == nil && out.IsTruncated == nil && len(out.Contents)+len(out.CommonPrefixes) == 0 {
		return Page{}, errors.New("not a listing")
	}
	decoded := func(key *string) string {
		if plain, err := url.QueryUnescape(valueOf(key)); err == nil && out.EncodingType == types.EncodingTypeUrl {
			return plain
		}
		return valueOf(key)
	}
	page := Page{next: valueOf(out.NextContinuationToken)}
	if valueOf(out.IsTruncated) && page.next == "" {
		return Page{}, plainError{errors.New("the server lists only a part of it, and no way to the rest; it must support ListObjectsV2")}
	}
	for _, o := range out.Contents {
		page.Objects = append(page.Objects, Object{decoded(o.Key), valueOf(o.Size), valueOf(o.LastModified), valueOf(o.ETag)})
	}
	for _, p := range out.CommonPrefixes {
		page.Folders = append(page.Folders, decoded(p.Prefix))
	}
	return page, nil
}

func (s *s3Service) stat(ctx context.Context, key string) (Object, error) {
	out, err := inRegion(ctx, s, s.client.HeadObject, &s3.HeadObjectInput{Bucket: s.bucket, Key: &key})
	if err != nil {
		return Object{}, err
	}
	return Object{key, valueOf(out.ContentLength), valueOf(out.LastModified), valueOf(out.ETag)}, nil
}

func (s *s3Service) get(ctx context.Context, key string, offset int64) (io.ReadCloser, error) {
	in := &s3.GetObjectInput{Bucket: s.bucket, Key: &key}
	if offset > 0 {
		in.Range = new(rangeFrom(offset))
	}
	out, err := inRegion(ctx, s, s.client.GetObject, in)
	if err != nil {
		return nil, err
	}
	return out.Body, nil
}

func (*s3Service) code(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}
