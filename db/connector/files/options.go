package files

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/format"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	rootOption        = "posix_fs.root"
	patternOption     = "match_pattern"
	refreshOption     = "refresh.interval.sec"
	compressionOption = "compression_format"
	bucketOption      = "s3.bucket_name"
	regionOption      = "s3.region_name"
	endpointOption    = "s3.endpoint_url"
	accessOption      = "s3.credentials.access"
	secretOption      = "s3.credentials.secret"
	ambientOption     = "enable_config_load"
)

var sharedOptions = option.Table{{Name: patternOption}, {Name: compressionOption, Choices: []string{"gzip", "gz"}}}

// The options of the two connectors. Listing a bucket costs money, so it is done less often.
var (
	DirectoryOptions = slices.Concat(sharedOptions, option.Table{{Name: rootOption, Required: true}, {Name: refreshOption, Default: "1"}})
	BucketOptions    = slices.Concat(sharedOptions, option.Table{
		{Name: bucketOption, Required: true}, {Name: regionOption, Required: true}, {Name: endpointOption, Default: "https://s3.amazonaws.com"},
		{Name: accessOption}, {Name: secretOption}, {Name: ambientOption}, {Name: refreshOption, Default: "60"},
	})
)

// Bucket says how to reach the objects whose keys start with Prefix. With no AccessKey, the
// process's own credentials are used.
type Bucket struct {
	Endpoint             *url.URL
	Region, Name, Prefix string
	AccessKey, SecretKey string
}

// OpenBucket returns a bucket's objects as files under any root. Its calls end when the token fires.
type OpenBucket func(e env.Env, cancel *env.Cancel, b Bucket) (env.Files, error)

// PollInterval returns how often to list the files.
func PollInterval(v *option.Values) time.Duration {
	return v.Duration(refreshOption, time.Second, 10*time.Millisecond, 24*time.Hour)
}

// InDirectory returns the source that DirectoryOptions describe, and leaves any fault in them.
func InDirectory(e env.Env, v *option.Values, f *format.Format) *Source {
	glob := cmp.Or(v.Text(patternOption), "*")
	pattern, err := compileGlob(glob)
	if err != nil {
		v.Refuse(patternOption, "a glob, such as 'logs/*.json'")
	}
	if v.Has(compressionOption) && f.Encode == format.Parquet {
		v.Fail(sqlerr.Unsupported("%s for Parquet, which has compression of its own,", compressionOption))
	}
	s := &Source{env: e, store: e.Files(), glob: glob, pattern: pattern, allGzip: v.Has(compressionOption), format: f}
	if v.Has(rootOption) {
		s.root, s.place = v.Text(rootOption), v.Text(rootOption)
	}
	return s
}

// InBucket returns the source that BucketOptions describe, and leaves any fault in them.
func InBucket(e env.Env, cancel *env.Cancel, open OpenBucket, v *option.Values, f *format.Format) *Source {
	s, glob := InDirectory(e, v, f), v.Text(patternOption)
	b := Bucket{
		Region: v.Text(regionOption), Name: v.Text(bucketOption), Prefix: glob[:strings.IndexAny(glob+"*", "*?[")],
		AccessKey: v.Text(accessOption), SecretKey: v.Text(secretOption),
	}
	var err error
	b.Endpoint, err = connector.ParseOrigin(v.Text(endpointOption))
	if err != nil || b.Endpoint.Path != "" {
		v.Refuse(endpointOption, "http://host:port or https://host:port")
	}
	if !v.Bool(ambientOption) || b.AccessKey+b.SecretKey != "" {
		v.Require(accessOption, secretOption)
	}
	s.place = "s3://" + b.Name
	if v.Err() == nil {
		s.store, err = open(e, cancel, b)
		if err != nil {
			v.Fail(sqlerr.New(sqlerr.InvalidParameterValue, "invalid S3 options: %v", err))
		}
	}
	return s
}
