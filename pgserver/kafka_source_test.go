package pgserver_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// topic is a fake broker with one topic, "t", of two partitions.
type topic struct {
	*kfake.Cluster
	t        *testing.T
	options  []kgo.Opt
	producer *kgo.Client
}

func startTopic(t *testing.T, client []kgo.Opt, options ...kfake.Opt) *topic {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(2, "t"))...)
	check(t, err)
	t.Cleanup(cluster.Close)
	k := &topic{Cluster: cluster, t: t}
	k.options = append(client, kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	k.connect()
	return k
}

func (k *topic) connect(options ...kgo.Opt) {
	producer, err := kgo.NewClient(append(options, k.options...)...)
	check(k.t, err)
	k.t.Cleanup(producer.Close)
	k.producer = producer
}

func (k *topic) send(records ...*kgo.Record) {
	k.t.Helper()
	check(k.t, k.producer.ProduceSync(k.t.Context(), records...).FirstErr())
}

func (k *topic) sendNumbers(partition int32, numbers ...int) {
	k.t.Helper()
	for _, n := range numbers {
		k.send(&kgo.Record{Partition: partition, Value: fmt.Appendf(nil, `{"n": %d}`, n)})
	}
}

// with returns the WITH clause of the topic, with more options.
func (k *topic) with(more string) string {
	return fmt.Sprintf(" WITH (connector = 'kafka', topic = 't', properties.bootstrap.server = '%s' %s) ", k.ListenAddrs()[0], more)
}

const plainJSON = "FORMAT PLAIN ENCODE JSON"

func numbersOf(relation string) string { return "SELECT n FROM " + relation + " ORDER BY n" }

func TestKafkaStartModesAndLaterPartitions(t *testing.T) {
	c, k := connectOutside(t), startTopic(t, nil)
	k.send(&kgo.Record{Value: []byte(`{"n": 1}`), Timestamp: time.Now().Add(-time.Hour)})
	k.sendNumbers(0, 2)
	k.sendNumbers(1, 3)
	c.do("CREATE SOURCE s (n int)" + k.with(", scan.startup.mode = 'latest'") + plainJSON)
	c.do("CREATE MATERIALIZED VIEW latest AS SELECT * FROM s")
	c.do("CREATE TABLE earliest (n int)" + k.with("") + plainJSON)
	c.do("CREATE TABLE timed (n int)" + k.with(fmt.Sprint(", scan.startup.timestamp.millis = ", time.Now().Add(-30*time.Minute).UnixMilli())) + plainJSON)
	for relation, want := range map[string]string{"s": "1;2;3", "latest": "", "earliest": "1;2;3", "timed": "2;3"} {
		equal(t, c.ask(numbersOf(relation)), want)
	}

	grow := kmsg.NewPtrCreatePartitionsRequest()
	grow.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 3}}
	_, err := grow.RequestWith(t.Context(), k.producer)
	check(t, err)
	k.connect()
	k.sendNumbers(2, 4)
	k.sendNumbers(0, 5)
	c.await(numbersOf("latest"), "4;5")
	c.await("SELECT split, position, end_position, lag FROM freshet.source_progress WHERE job = 'latest' AND split IS NOT NULL", "0|3|3|0;1|1|1|0;2|1|1|0")
}

func TestKafkaReadsOnlyCommitted(t *testing.T) {
	c, k := connectOutside(t), startTopic(t, nil)
	k.connect(kgo.TransactionalID("producer"))
	for n, ending := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		check(t, k.producer.BeginTransaction())
		k.sendNumbers(0, n)
		check(t, k.producer.EndTransaction(t.Context(), ending))
	}
	check(t, k.producer.BeginTransaction())
	k.sendNumbers(0, 2)
	c.do("CREATE SOURCE s (n int)" + k.with("") + plainJSON)
	c.do("CREATE MATERIALIZED VIEW v AS SELECT * FROM s")
	equal(t, c.ask(numbersOf("s"))+" "+c.ask(numbersOf("v")), "0 0")
	check(t, k.producer.EndTransaction(t.Context(), kgo.TryCommit))
	c.await(numbersOf("v"), "0;2")
}

func TestKafkaDroppedOffsetsStopTheJob(t *testing.T) {
	c, k := connectOutside(t), startTopic(t, nil)
	k.sendNumbers(0, 1)
	k.sendNumbers(1, 2)
	c.do("CREATE TABLE kept (n int)" + k.with("") + plainJSON)
	c.do("ALTER TABLE kept SET source_rate_limit = 0")
	c.do("ALTER TABLE kept CONNECTOR WITH (properties.client.id = 'restarted')")
	k.sendNumbers(0, 3, 4, 5)
	c.await("SELECT sum(lag) FROM rw_kafka_job_lag", "3")
	check(t, k.DeleteRecords("t", 0, 3))
	c.do("ALTER TABLE kept SET source_rate_limit = DEFAULT")
	c.await(`SELECT error FROM freshet.source_progress WHERE split IS NULL`, `partition 0 of topic "t" no longer has offset 1`)

	c.do("ALTER TABLE kept RESET OFFSETS TO RETAINED")
	c.await("SELECT count(error) FROM freshet.source_progress", "0")
	c.await(numbersOf("kept"), "1;2;5")
	c.refuses("ALTER TABLE kept RESET OFFSETS TO (0 = 1)", "22023", "from 3 to 4")
	c.refuses("ALTER TABLE kept CONNECTOR WITH (topic = 'other')", "0A000", "topic")
	c.do("ALTER TABLE kept RESET OFFSETS TO (1 = 0)")
	c.await(numbersOf("kept"), "1;2;2;5")
}

func TestARecreatedTopicStopsTheJob(t *testing.T) {
	t.Parallel()
	k, store := startTopic(t, nil), t.TempDir()
	k.sendNumbers(0, 1)
	s := startOn(t, store, realOutside(nil))
	s.connect().do("CREATE TABLE kept (n int)" + k.with("") + plainJSON)
	s.stop()

	drop, create := kmsg.NewPtrDeleteTopicsRequest(), kmsg.NewPtrCreateTopicsRequest()
	drop.TopicNames, drop.Topics = []string{"t"}, []kmsg.DeleteTopicsRequestTopic{{Topic: new("t")}}
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 2, ReplicationFactor: 1}}
	for _, request := range []kmsg.Request{drop, create} {
		_, err := k.producer.Request(t.Context(), request)
		check(t, err)
	}
	k.connect()
	k.sendNumbers(0, 2, 3)

	c := startOn(t, store, realOutside(nil)).connect()
	c.await("SELECT error FROM freshet.source_progress WHERE split IS NULL", `topic "t" is not the one whose offsets were stored`)
	c.do("ALTER TABLE kept RESET OFFSETS TO EARLIEST")
	c.await("SELECT count(error) FROM freshet.source_progress", "0")
	c.await(numbersOf("kept"), "1;2;3")
}

func TestKafkaOutageStallsNothingElse(t *testing.T) {
	c, k := connectOutside(t), startTopic(t, nil)
	c.do("CREATE TABLE kept (n int)" + k.with("") + plainJSON)
	c.do("CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM kept")
	unreachable := "CREATE SOURCE s (n int)" + k.with("") + plainJSON
	k.Close()
	c.await("SELECT error LIKE 'cannot reach Kafka at %' FROM freshet.source_progress WHERE split IS NULL", "t")
	c.do("INSERT INTO kept VALUES (7)")
	equal(t, c.ask("TABLE total"), "7")
	c.refuses(unreachable, "08006", "connection refused")
	c.do("ALTER TABLE kept DROP CONNECTOR")
	equal(t, c.ask("SELECT count(*), (SELECT n FROM kept) FROM freshet.source_progress"), "0|7")
}

func TestKafkaOverTLSAndSASL(t *testing.T) {
	c, certified := connectOutside(t), httptest.NewTLSServer(nil)
	certified.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})
	ca := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(ca, authority, 0o600))
	k := startTopic(t,
		[]kgo.Opt{kgo.DialTLSConfig(&tls.Config{InsecureSkipVerify: true}), kgo.SASL(plain.Auth{User: "user", Pass: "pass"}.AsMechanism())},
		kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates}), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "user", "pass"), kfake.Superuser("SCRAM-SHA-256", "user", "pass"), kfake.Superuser("SCRAM-SHA-512", "user", "pass"))
	k.sendNumbers(0, 1)
	create := func(name, mechanism, password, more string) string {
		return fmt.Sprintf("CREATE TABLE %s (n int) %s %s", name, k.with(fmt.Sprintf(`, properties.security.protocol = 'SASL_SSL', properties.sasl.mechanism = '%s',
			properties.sasl.username = 'user', properties.sasl.password = %s %s`, mechanism, password, more)), plainJSON)
	}
	trusted := ", properties.ssl.ca.location = '" + ca + "'"
	c.refuses(create("a", "PLAIN", "'pass'", ""), "08006", "cannot trust")
	c.refuses(create("a", "PLAIN", "'wrong'", trusted), "", "password")
	c.refuses(create("a", "GSSAPI", "'pass'", trusted), "0A000", "GSSAPI")
	c.do("CREATE SECRET ca AS '" + string(authority) + "'; CREATE SECRET word AS 'pass'")
	c.do(create("a", "PLAIN", "'pass'", trusted))
	c.do(create("b", "SCRAM-SHA-256", "SECRET word", ", properties.ssl.ca.location = SECRET ca AS FILE, properties.ssl.endpoint.identification.algorithm = 'none'"))
	c.do(create("c", "SCRAM-SHA-512", "'pass'", ", properties.enable.ssl.certificate.verification = false"))
	equal(t, c.ask("SELECT * FROM a, b, c"), "1|1|1")

	troubled := "SELECT DISTINCT job FROM freshet.source_progress WHERE error IS NOT NULL"
	c.do("ALTER SECRET word AS 'wrong'")
	c.await(troubled, "b")
	k.sendNumbers(1, 2)
	c.do("ALTER SECRET word AS 'pass'")
	c.await(numbersOf("b"), "1;2")
	c.await(troubled, "")
}

func TestKafkaDeclarationsAreChecked(t *testing.T) {
	c, k := connectOutside(t), startTopic(t, nil)
	c.do("CREATE SECRET name AS 'hidden-topic'")
	address := "properties.bootstrap.server = '" + k.ListenAddrs()[0] + "'"
	for _, refused := range [][3]string{
		{"SOURCE s (n int) WITH (connector = 'kafka', topic = 'absent', " + address + ")" + plainJSON, "42704", `no topic "absent"`},
		{"SOURCE s (n int) WITH (connector = 'kafka', topic = SECRET name, " + address + ")" + plainJSON, "42704", "no topic [redacted]"},
		{"SOURCE s (n int) WITH (connector = 'kafca')", "0A000", `meant "kafka"`},
		{"SOURCE s (n int)" + k.with(", scan.startup.mod = 'latest'") + plainJSON, "22023", `meant "scan.startup.mode"`},
		{"SOURCE s (n int)" + k.with(", properties.sasl.password = 'p'") + plainJSON, "22023", "properties.security.protocol"},
		{"SOURCE s (n int)" + k.with(""), "42P17", "needs a format"},
		{"SOURCE s" + k.with("") + plainJSON, "42P16", "columns must be listed"},
		{"SOURCE s (n int) INCLUDE file" + k.with("") + plainJSON, "0A000", "INCLUDE file"},
		{"SOURCE s (n int)" + k.with("") + "FORMAT PLAIN ENCODE BYTES", "42P17", "bytea"},
		{"SOURCE s (n int)" + k.with("") + "FORMAT PLAIN ENCODE CSV (delimiter = ',')", "42P17", "without_header"},
		{"SOURCE s (n int)" + k.with("") + "FORMAT DEBEZIUM ENCODE JSON", "42P17", "primary key"},
		{"TABLE s (n int PRIMARY KEY)" + k.with("") + "FORMAT UPSERT ENCODE JSON", "42P17", "INCLUDE key"},
	} {
		c.refuses("CREATE "+refused[0], refused[1], refused[2])
	}
	equal(t, c.ask("SELECT count(*) FROM rw_sources"), "0")
}

func TestTableWatermarkFollowsTheSlowestPartition(t *testing.T) {
	c, k := connectOutside(t), startTopic(t, nil)
	for n := range 10 {
		k.sendNumbers(0, 100+n)
		k.sendNumbers(1, n)
	}
	c.do("SET streaming_parallelism = 1")
	c.do("CREATE TABLE kept (n int, WATERMARK FOR n AS n - 1) APPEND ONLY" + k.with(", source_rate_limit = 20") + plainJSON)
	equal(t, c.ask("SELECT count(*) FROM kept"), "20")
	c.await("SELECT DISTINCT watermark FROM freshet.watermarks", "108")
	k.sendNumbers(1, 50)
	c.await("SELECT split, position, reason FROM freshet.rejected_rows", "1|10|late: n is before the watermark 108")
}
