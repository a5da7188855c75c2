package pgserver_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/freshet-db/freshet/db/connector/live"
)

func TestSecretsStayHiddenAndNeedTheKey(t *testing.T) {
	t.Parallel()
	const password = "open-sesame"
	k := startTopic(t, []kgo.Opt{kgo.SASL(plain.Auth{User: "user", Pass: password}.AsMechanism())}, kfake.EnableSASL(), kfake.Superuser("PLAIN", "user", password))
	store, keyFile := t.TempDir(), filepath.Join(t.TempDir(), "key")
	outside := realOutside(live.KeyFile(keyFile, true))
	s := startOn(t, store, outside)
	c, watcher := s.connect(), s.connect()
	signIn := ", properties.security.protocol = 'SASL_PLAINTEXT', properties.sasl.mechanism = 'PLAIN', properties.sasl.username = 'user', properties.sasl.password = "
	for _, statement := range []string{
		"CREATE SECRET word WITH (backend = 'meta') AS '" + password + "'",
		"CREATE TABLE named (n int)" + k.with(signIn+"SECRET word") + plainJSON,
		"CREATE TABLE inline (n int)" + k.with(signIn+"'"+password+"'") + plainJSON,
		"ALTER TABLE inline CONNECTOR WITH (properties.sasl.password = $$" + password + "$$)",
		"CREATE TABLE plain (n int)",
	} {
		c.do(statement)
		shown := watcher.ask(`SELECT query FROM pg_stat_activity UNION ALL SELECT s::text FROM rw_sources s UNION ALL SELECT e::text FROM freshet.events e`)
		equal(t, strings.Contains(shown, password), false)
	}
	equal(t, strings.Contains(c.try("CREATE SECRET other '"+password+"'").Error(), password), false)
	equal(t, strings.Contains(c.ask("SHOW CREATE TABLE named"), "password = SECRET word"), true)
	equal(t, c.ask("SHOW SECRETS")+c.ask("SELECT name FROM rw_secrets"), "wordword")
	c.refuses("DROP SECRET word", "2BP01", "table named")
	c.refuses("CREATE SECRET word AS ''", "42710", "exists")
	s.stop()
	check(t, filepath.WalkDir(store, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		equal(t, bytes.Contains(data, []byte(password)), false)
		return err
	}))

	check(t, os.Rename(keyFile, keyFile+".away"))
	k.sendNumbers(0, 1)
	c = startOn(t, store, outside).connect()
	c.await("SELECT job FROM freshet.source_progress WHERE error = 'the key for secrets is not available' ORDER BY 1", "inline;named")
	c.do("INSERT INTO plain VALUES (5)")
	equal(t, c.ask("TABLE plain"), "5")
	check(t, os.Rename(keyFile+".away", keyFile))
	c.await("SELECT count(error) FROM freshet.source_progress", "0")
	c.await("SELECT * FROM named, inline", "1|1")
	c.do("DROP SECRET word CASCADE")
	equal(t, c.ask("SHOW TABLES"), "inline;plain")
}
