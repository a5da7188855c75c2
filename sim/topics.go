package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	maxPartitions = 4
	upsertKeys    = 4
	// brokenIDs is the first id of the messages that must be repaired.
	brokenIDs = maxPartitions * fileIDs

	topicOptions = "WITH (connector = 'kafka', topic = '%s', properties.bootstrap.server = 'topics:9092', properties.security.protocol = 'SASL_PLAINTEXT', " +
		"properties.sasl.mechanism = 'PLAIN', properties.sasl.username = 'reader', properties.sasl.password = SECRET topic_password) FORMAT %s ENCODE JSON"
	replayStatement = `ALTER MATERIALIZED VIEW topic_rows REPLAY REJECTED ROWS USING replace(convert_from(payload, 'utf8'), '"broken"', '0')`
)

// topics is the workload of Kafka sources and tables. Transactions abort, partitions appear, the
// password rotates, broken messages are repaired, and clients update the rows that a topic upserts.
type topics struct {
	*broker
	// good holds each partition's committed rows in order.
	good   []bag
	broken int
	// latest has each live key's last version, which its row has as v.
	latest   map[value]value
	versions value
	taken    map[string]int
	// told is the password that the cluster is known to have.
	told string
}

func newTopics(s *simulation) *topics {
	t := &topics{broker: newBroker(s.World, "the broker"), latest: map[value]value{}, taken: map[string]int{}}
	s.cluster.outside.Kafka, t.password = t.dialConsumer, "first"
	t.addPartition("latest")
	t.addPartition("latest")
	t.produceRows(nil, false)
	return t
}

func (t *topics) schema() []string {
	return []string{
		"CREATE SECRET topic_password WITH (backend = 'meta') AS 'first'",
		fmt.Sprintf("CREATE SOURCE topic (%s) "+topicOptions, rowColumns, "rows", "PLAIN"),
		"CREATE MATERIALIZED VIEW topic_rows AS SELECT * FROM topic",
		fmt.Sprintf("CREATE TABLE topic_log (%s) "+topicOptions, rowColumns, "rows", "PLAIN"),
		fmt.Sprintf("CREATE TABLE topic_latest (%s, PRIMARY KEY (key)) INCLUDE key AS key "+topicOptions, rowColumns, "latest", "UPSERT"),
	}
}

func (t *topics) relations() []*relation { return []*relation{{name: "topic_log", final: t.allGood}} }

func (t *topics) allGood() bag { return slices.Concat(t.good...) }

func (t *topics) activities() []activity {
	// A foreground CREATE has returned only after taking what the topic held.
	t.taken["topic_rows"], t.taken["topic_log"] = len(t.allGood()), len(t.allGood())
	return []activity{
		t.upsets(),
		{"publisher", 3 * time.Second, t.publish},
		{"upserter", 2 * time.Second, t.upsert},
		{"keeper", 10 * time.Second, t.maintain},
		{"subscriber", 4 * time.Second, func(c *client) error { return t.check(c, pick(t.World, "topic_rows", "topic_log"), false) }},
	}
}

func (t *topics) publish(c *client) error {
	if t.Chance(0.6) {
		t.produceRows(nil, false)
		return nil
	}
	transaction, abort := &brokerTransaction{}, t.Chance(0.5)
	t.produceRows(transaction, abort)
	c.driver.Sleep(t.Between(0, 500*time.Millisecond))
	t.end(transaction, abort)
	return nil
}

func (t *topics) produceRows(within *brokerTransaction, doomed bool) {
	for range pick(t.World, 1, 2, 6) {
		number := t.Rand.IntN(min(len(t.good)+1, maxPartitions))
		if number == len(t.good) {
			t.good = append(t.good, nil)
			t.addPartition("rows")
		}
		r := drawRow(t.World, value(number*fileIDs+len(t.good[number])))
		message := strings.ToLower(fmt.Sprintf(`{"id": %v, "k": %v, "v": %v}`, r.id, r.k, r.v))
		switch {
		case doomed:
		case t.Chance(0.15):
			message = fmt.Sprintf(`{"id": %d, "k": "broken"}`, brokenIDs+t.broken)
			t.broken++
		default:
			t.good[number] = append(t.good[number], r)
		}
		t.produce(t.topics["rows"][number], nil, []byte(message), within)
	}
}

// upsert races a client's UPDATE with a message for the same row. The update must not bring back an old version.
func (t *topics) upsert(c *client) error {
	id := value(t.Rand.IntN(upsertKeys))
	var message []byte
	delete(t.latest, id)
	if t.Chance(0.8) {
		t.versions++
		t.latest[id], message = t.versions, fmt.Appendf(nil, `{"id": %v, "k": 0, "v": %v}`, id, t.versions)
	}
	t.produce(t.topics["latest"][id%2], []byte(id.String()), message, nil)
	c.driver.Sleep(t.Between(0, 30*time.Millisecond))
	_, err := c.query(fmt.Sprintf("UPDATE topic_latest SET k = k + 1 WHERE id = %v", id))
	return err
}

func (t *topics) maintain(c *client) error {
	if t.Chance(0.5) {
		if _, err := c.query(replayStatement); !hasCode(err, sqlerr.ObjectInUse) {
			return err
		}
		return nil
	}
	t.password = fmt.Sprint("password-", t.Rand.Uint32())
	c.driver.Sleep(t.Between(0, time.Second))
	return t.tellPassword(c)
}

func (t *topics) tellPassword(c *client) error {
	_, err := c.query(fmt.Sprintf("ALTER SECRET topic_password AS '%s'", t.password))
	if err == nil {
		t.told = t.password
	}
	return err
}

func (t *topics) verify(c *client) error {
	if t.told != t.password {
		if err := t.tellPassword(c); err != nil {
			return err
		}
	}
	for _, job := range []string{"topic_rows", "topic_log"} {
		if err := t.check(c, job, true); err != nil {
			return err
		}
	}
	var want bag
	for _, id := range slices.Sorted(maps.Keys(t.latest)) {
		want = append(want, row{id: id, v: t.latest[id]})
	}
	got, err := c.readTogether("(SELECT id, 0::bigint AS k, v FROM topic_latest) AS latest")
	if err == nil && !got[0].equal(want) {
		return noLostUpdate.violated("topic_latest has %w: %s", errBehind, got[0].differenceFrom(want))
	}
	return err
}

// check looks at what one job has taken. If complete, that must be everything, and each broken
// message must be either repaired or rejected.
func (t *topics) check(c *client, job string, complete bool) error {
	floor := t.taken[job]
	bags, err := c.readTogether(job)
	if err != nil {
		return err
	}
	got, prefixes := bags[0].where(func(r row) bool { return r.id < brokenIDs }), bag(nil)
	for number, good := range t.good {
		count := len(got.where(func(r row) bool { return int(r.id)/fileIDs == number }))
		prefixes = append(prefixes, good[:min(count, len(good))]...)
	}
	t.taken[job] = max(t.taken[job], len(got))
	switch {
	case !got.equal(prefixes):
		return sourcesCountOnce.violated("%s is not a prefix of each partition: %s", job, got.differenceFrom(prefixes))
	case len(got) < floor:
		return readsAreCurrent.violated("%s has %d rows, after having had %d", job, len(got), floor)
	case !complete:
		return nil
	case len(got) < len(t.allGood()):
		return sourcesCountOnce.violated("%s has %w: %s", job, errBehind, got.differenceFrom(t.allGood()))
	}
	return t.checkBroken(c, job)
}

func (t *topics) checkBroken(c *client, job string) error {
	a, err := c.query(fmt.Sprintf(`SELECT id FROM %s WHERE id >= %d UNION ALL
		SELECT (convert_from(payload, 'utf8')::jsonb ->> 'id')::int FROM freshet.rejected_rows WHERE job = '%[1]s' ORDER BY 1`, job, brokenIDs))
	if err != nil {
		return err
	}
	var want [][]string
	for i := range t.broken {
		want = append(want, []string{fmt.Sprint(brokenIDs + i)})
	}
	if !slices.EqualFunc(a.rows, want, slices.Equal) {
		return nothingVanishes.violated("%s has %w: of %d broken messages it has repaired or rejected %v", job, errBehind, t.broken, a.rows)
	}
	return nil
}
