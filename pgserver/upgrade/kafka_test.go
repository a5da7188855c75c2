package upgrade_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/kafka"
	kafkalive "github.com/freshet-db/freshet/db/connector/kafka/live"
	"github.com/freshet-db/freshet/db/env"
)

// A recordedTopic is a topic that the killed store was reading or writing.
type recordedTopic struct {
	Name       string
	Partitions int32
	// Version is the hash of the topic's id, which a source stores with its offsets.
	Version int64
	// Group is set if a sink wrote the topic. It is the consumer group that has the sink's Position.
	Group    string
	Position int64
	Messages []struct {
		Partition  int32
		Key, Value *string
		// Via is the value of the header of that name, if there is one.
		Via string
	}
}

// broker is a kfake on a free loopback port that has the recorded topics.
type broker struct {
	t        *testing.T
	address  []string
	client   *kgo.Client
	versions map[string]int64
}

func startBroker(t *testing.T, topics []recordedTopic) *broker {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	check(t, err)
	t.Cleanup(cluster.Close)
	b := &broker{t: t, address: cluster.ListenAddrs(), versions: map[string]int64{}}

	requests := kversion.Stable()
	requests.SetMaxKeyVersion(int16(kmsg.OffsetCommit), 8) // later versions give a topic by its id
	b.client, err = kgo.NewClient(kgo.SeedBrokers(b.address...), kgo.MaxVersions(requests), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(t, err)
	t.Cleanup(b.client.Close)

	for _, topic := range topics {
		check(t, cluster.CreateTopic(topic.Name, topic.Partitions, nil))
	}
	for _, topic := range topics {
		b.versions[topic.Name] = topic.Version
		b.fill(topic)
		if topic.Group != "" {
			b.commitPosition(topic)
		}
	}
	return b
}

func (b *broker) fill(topic recordedTopic) {
	var records []*kgo.Record
	for _, m := range topic.Messages {
		record := &kgo.Record{Topic: topic.Name, Partition: m.Partition, Key: bytesOrNil(m.Key), Value: bytesOrNil(m.Value)}
		if m.Via != "" {
			record.Headers = []kgo.RecordHeader{{Key: "via", Value: []byte(m.Via)}}
		}
		records = append(records, record)
	}
	check(b.t, b.client.ProduceSync(b.t.Context(), records...).FirstErr())
}

func (b *broker) commitPosition(topic recordedTopic) {
	partition := kmsg.NewOffsetCommitRequestTopicPartition()
	partition.Offset = topic.Position
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = topic.Group
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{partition}}}
	response, err := request.RequestWith(b.t.Context(), b.client)
	check(b.t, err)
	check(b.t, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

// definition is the real Kafka connector, except that it dials this broker whatever address is stored.
func (b *broker) definition() connector.Definition {
	dialConsumer := func(e env.Env, cancel *env.Cancel, c kafka.Connection, config kafka.ConsumerConfig) (kafka.Consumer, error) {
		c.Brokers = b.address
		consumer, err := kafkalive.DialConsumer(e, cancel, c, config)
		if err != nil {
			return nil, err
		}
		return sameTopic{Consumer: consumer, version: b.versions[c.Topic]}, nil
	}
	dialProducer := func(e env.Env, cancel *env.Cancel, c kafka.Connection, config kafka.ProducerConfig) (kafka.Producer, error) {
		c.Brokers = b.address
		return kafkalive.DialProducer(e, cancel, c, config)
	}
	return kafka.Definition(dialConsumer, dialProducer)
}

// sameTopic passes a topic off as the recorded one, since kfake gives each new topic a random id.
type sameTopic struct {
	kafka.Consumer
	version int64
}

func (s sameTopic) Version() int64 { return s.version }

// contents returns, sorted, what a reader makes of the committed messages of a topic with one
// partition: each message that has no key, and "key=value" for each key that has not been deleted.
func (b *broker) contents(topic string) []string {
	const lastKey = "the end"
	check(b.t, b.client.ProduceSync(b.t.Context(), &kgo.Record{Topic: topic, Key: []byte(lastKey)}).FirstErr())
	reader, err := kgo.NewClient(kgo.SeedBrokers(b.address...), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	check(b.t, err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Minute)
	defer cancel()

	var rows []string
	byKey := map[string]string{}
	for ended := false; !ended; {
		fetched := reader.PollFetches(ctx)
		check(b.t, fetched.Err())
		for _, record := range fetched.Records() {
			switch key := string(record.Key); {
			case key == lastKey:
				ended = true
			case record.Key == nil:
				rows = append(rows, string(record.Value))
			case record.Value == nil:
				delete(byKey, key)
			default:
				byKey[key] = string(record.Value)
			}
		}
	}
	for key, value := range byKey {
		rows = append(rows, key+"="+value)
	}
	slices.Sort(rows)
	return rows
}
