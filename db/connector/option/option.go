// Package option reads a WITH list against a table of what is accepted. No option is ever ignored.
//
// Getters return a value even if the option is invalid, and record the first error. So a caller reads
// all that it needs, and checks once:
//
//	v := table.Read("a webhook table", with)
//	batched, limit := v.Bool("is_batched"), v.Int("limit", 1, 100)
//	if err := v.Err(); err != nil { ... }
package option

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Contents is the prefix of a value that is a file's contents and not its path, as SECRET ... AS FILE gives.
const Contents = "\x00"

const maxFileBytes = 4 << 20

// Spec describes one option.
type Spec struct {
	Name     string
	Required bool
	Default  string
	// Choices, if any, are the accepted values in lower case. They match in any case.
	Choices []string
}

// Table lists the options of a connector or a format.
type Table []Spec

// Values is a checked list. Its getters never fail: Err has the first error that any of them met.
type Values struct {
	table Table
	given map[string]string
	err   error
}

// Read checks that the given options are known, have accepted values and include those required.
// Errors say that they are the options of owner.
func (t Table) Read(owner string, given map[string]string) *Values {
	v := &Values{table: t, given: given}
	var known []string
	for _, spec := range t {
		known = append(known, spec.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, name) {
			v.Fail(sqlerr.New(sqlerr.InvalidParameterValue, "%s has no option %q", owner, name).WithHint("%s", Suggest(name, known)))
		}
	}
	for _, spec := range t {
		if spec.Required {
			v.Require(spec.Name)
		}
		if spec.Choices != nil && v.Has(spec.Name) && !slices.Contains(spec.Choices, v.Choice(spec.Name)) {
			v.Refuse(spec.Name, strings.Join(spec.Choices, ", "))
		}
	}
	return v
}

// Suggest returns a hint for a name that is not among the known ones.
func Suggest(name string, known []string) string {
	if near := settings.Closest(name, known); near != "" {
		return "Perhaps you meant " + strconv.Quote(near) + "."
	}
	return "Accepted: " + cmp.Or(strings.Join(known, ", "), "none") + "."
}

// Err returns the first error.
func (v *Values) Err() error { return v.err }

// Fail records an error, unless it is nil or there has been one.
func (v *Values) Fail(err error) { v.err = cmp.Or(v.err, err) }

// Refuse records that an option's value is not among those accepted.
func (v *Values) Refuse(name, accepted string) {
	shown := v.Text(name)
	if catalog.IsCredential(name, shown) {
		shown = catalog.Redacted
	}
	v.Fail(sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", name, shown).WithHint("Accepted: %s.", accepted))
}

// Require records an error for each of the options that is missing or empty.
func (v *Values) Require(names ...string) {
	for _, name := range names {
		if v.given[name] == "" {
			v.Fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "the option %s is required", name))
		}
	}
}

// Has reports whether an option was given.
func (v *Values) Has(name string) bool {
	_, ok := v.given[name]
	return ok
}

// Text returns an option's value, or its default.
func (v *Values) Text(name string) string {
	value, ok := v.given[name]
	if !ok {
		i := slices.IndexFunc(v.table, func(spec Spec) bool { return spec.Name == name })
		if i < 0 {
			invariant.Failf("option: %q is read, but is not in the table", name)
		}
		return v.table[i].Default
	}
	if strings.HasPrefix(value, Contents) {
		v.Fail(sqlerr.New(sqlerr.InvalidParameterValue, "the option %s is not a path, so its secret cannot be AS FILE", name))
		return ""
	}
	return value
}

// Choice returns an option's value in lower case.
func (v *Values) Choice(name string) string { return strings.ToLower(v.Text(name)) }

// Bool returns a boolean option. With no value and no default it is false.
func (v *Values) Bool(name string) bool {
	value, err := strconv.ParseBool(cmp.Or(v.Choice(name), "false"))
	if err != nil {
		v.Refuse(name, "true, false")
	}
	return value
}

// Int returns an integer within bounds. With no value and no default it is 0.
func (v *Values) Int(name string, least, most int64) int64 {
	if !v.Has(name) && v.Text(name) == "" {
		return 0
	}
	n, err := strconv.ParseInt(v.Text(name), 10, 64)
	if err != nil || n < least || n > most {
		v.Refuse(name, "an integer from "+strconv.FormatInt(least, 10)+" to "+strconv.FormatInt(most, 10))
		return least
	}
	return n
}

// Duration returns a length of time within bounds, written as a number of units or like 1h 30min.
func (v *Values) Duration(name string, unit, least, most time.Duration) time.Duration {
	text := strings.NewReplacer(" ", "", "min", "m", "sec", "s").Replace(v.Choice(name))
	parsed, err := time.ParseDuration(text)
	length := float64(parsed)
	if err != nil {
		length, err = strconv.ParseFloat(text, 64)
		length *= float64(unit)
	}
	within := length >= float64(least) && length <= float64(most) // false for NaN
	if err != nil || !within {
		v.Refuse(name, "a length of time from "+least.String()+" to "+most.String())
		return least
	}
	return time.Duration(length)
}

// File returns the contents of the file that an option names, or nil if it is not given.
func (v *Values) File(name string, files env.Files) []byte {
	value := v.given[name]
	if contents, inline := strings.CutPrefix(value, Contents); inline {
		return []byte(contents)
	}
	if value == "" || v.err != nil {
		return nil
	}
	var contents []byte
	file, err := files.Open(strings.TrimPrefix(value, "file://"))
	if err == nil {
		contents, err = io.ReadAll(io.NewSectionReader(file, 0, maxFileBytes))
		_ = file.Close() // it was only read
	}
	if err != nil {
		v.Fail(sqlerr.New(sqlerr.UndefinedFile, "cannot read the file of %s: %v", name, err))
	}
	return contents
}
