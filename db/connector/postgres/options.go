package postgres

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	rootCertificateOption = "ssl.root.cert"
	defaultPort           = 5432
)

var (
	// sslModes has libpq's spellings, and after them MySQL's for the first three.
	sslModes = []string{"disable", "prefer", "require", "verify-ca", "verify-full", "disabled", "preferred", "required"}
	slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)
)

var sourceOptions = option.Table{
	{Name: "hostname", Required: true},
	{Name: "port"},
	{Name: "username", Required: true},
	{Name: "password"},
	{Name: "database.name", Required: true},
	{Name: "schema.name", Default: "public"},
	{Name: "slot.name"},
	{Name: "publication.name", Default: "rw_publication"},
	{Name: "publication.create.enable", Default: "true"},
	{Name: "transactional", Default: "true"},
	{Name: "auto.schema.change"},
	{Name: "ssl.mode", Default: "prefer", Choices: sslModes},
	{Name: rootCertificateOption},
}

// Source is what a CDC source declares.
type Source struct {
	Connection
	// Schema is that of the tables that are named without one.
	Schema      string
	Slot        string
	Publication Publication
}

// ReadSource reads a CDC source's options from its connector, in which the secrets are revealed.
func ReadSource(files env.Files, r *catalog.Relation, c *catalog.Connector) (Source, error) {
	v := sourceOptions.Read(catalog.CDCConnector, c.Options)
	s := Source{
		Connection: Connection{
			Host: v.Text("hostname"), Port: port(v), User: v.Text("username"), Password: v.Text("password"), Database: v.Text("database.name"),
		},
		Schema: v.Text("schema.name"), Slot: cmp.Or(v.Text("slot.name"), r.Identity()),
		Publication: Publication{Name: v.Text("publication.name"), Managed: v.Bool("publication.create.enable")},
	}
	s.secure(v, files, v.Choice("ssl.mode"))
	if !slotName.MatchString(s.Slot) {
		v.Refuse("slot.name", "up to 63 lower-case letters, digits and underscores")
	}
	if name := s.Publication.Name; name == "" || len(name) > 63 {
		v.Refuse("publication.name", "a name of 1 to 63 bytes")
	}
	v.Bool("transactional") // false only allows what never happens
	if v.Bool("auto.schema.change") {
		v.Fail(sqlerr.Unsupported("auto.schema.change").WithHint("Follow an upstream change with ALTER TABLE ... ADD COLUMN or DROP COLUMN."))
	}
	return s, v.Err()
}

func port(v *option.Values) int { return cmp.Or(int(v.Int("port", 1, 65535)), defaultPort) }

func (c *Connection) secure(v *option.Values, files env.Files, mode string) {
	c.SSLMode, c.RootCertificate = sslModes[max(slices.Index(sslModes, mode), 0)%5], v.File(rootCertificateOption, files)
	if c.RootCertificate != nil && !strings.HasPrefix(c.SSLMode, "verify") {
		v.Fail(sqlerr.New(sqlerr.InvalidParameterValue, "the option %s needs the SSL mode verify-ca or verify-full", rootCertificateOption))
	}
}

var sinkOptions = option.Table{
	{Name: "password"},
	{Name: rootCertificateOption},
	{Name: "max_batch_rows", Default: "1024"},
}

// SinkOptions has the options of each spelling of the sink's connector, but for those of any sink.
var SinkOptions = map[string]option.Table{
	"postgres": slices.Concat(sinkOptions, option.Table{
		{Name: "host", Required: true}, {Name: "port"}, {Name: "user", Required: true}, {Name: "database", Required: true},
		{Name: "table", Required: true}, {Name: "schema", Default: "public"}, {Name: "ssl_mode", Default: "prefer", Choices: sslModes},
	}),
	"jdbc": slices.Concat(sinkOptions, option.Table{
		{Name: "jdbc.url", Required: true}, {Name: "user"}, {Name: "table.name", Required: true}, {Name: "schema.name", Default: "public"},
	}),
}

// ReadSink reads a sink's SinkOptions, and leaves any fault in the values.
func ReadSink(files env.Files, r *catalog.Relation, v *option.Values) (Connection, Destination) {
	c := Connection{User: v.Text("user"), Password: v.Text("password")}
	d := Destination{Sink: r.Identity(), Columns: r.Columns, Key: r.Delivery.Key, StatementRows: int(v.Int("max_batch_rows", 1, 1<<20))}
	if r.Connector.Name == "jdbc" {
		d.Table = TableName{v.Text("schema.name"), v.Text("table.name")}
		c.readURL(v, files)
	} else {
		d.Table = TableName{v.Text("schema"), v.Text("table")}
		c.Host, c.Port, c.Database = v.Text("host"), port(v), v.Text("database")
		c.secure(v, files, v.Choice("ssl_mode"))
	}
	return c, d
}

func (c *Connection) readURL(v *option.Values, files env.Files) {
	const accepted = "jdbc:postgresql://host:port/database, with any of the parameters user, password and sslmode"
	u, err := url.Parse(strings.TrimPrefix(v.Text("jdbc.url"), "jdbc:"))
	if err != nil || u.Scheme != "postgresql" || u.Hostname() == "" || u.User != nil {
		v.Refuse("jdbc.url", accepted)
		return
	}
	parameters := u.Query()
	take := func(name string) string {
		defer parameters.Del(name)
		return parameters.Get(name)
	}
	c.Host, c.Database = u.Hostname(), strings.TrimPrefix(u.Path, "/")
	c.User, c.Password = cmp.Or(c.User, take("user")), cmp.Or(c.Password, take("password"))
	mode := cmp.Or(take("sslmode"), "prefer")
	c.Port, err = strconv.Atoi(cmp.Or(u.Port(), strconv.Itoa(defaultPort)))
	if err != nil || c.Database == "" || len(parameters) > 0 || !slices.Contains(sslModes, mode) {
		v.Refuse("jdbc.url", accepted)
	}
	c.secure(v, files, mode)
	if c.User == "" {
		v.Require("user")
	}
}
