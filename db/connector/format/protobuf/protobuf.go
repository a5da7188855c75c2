// Package protobuf converts Protocol Buffers messages to JSON. The schema is a descriptor set in a
// file, or comes from a registry, whose header is then followed by the path of the message's type.
package protobuf

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/freshet-db/freshet/db/connector/format/schemas"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	messageOption  = "message"
	locationOption = "schema.location"
	mainFile       = "registered.proto"
	maxDepth       = 100
)

// Options are those of ENCODE PROTOBUF, apart from a registry's.
var Options = option.Table{{Name: messageOption, Required: true}, {Name: locationOption}}

var errPath = errors.New("the message names a type that its schema does not have")

// Transcoder converts the messages of one topic, which are all of one type. It belongs to one task.
type Transcoder struct {
	name protoreflect.FullName
	// Either registry or fixed is set.
	registry *schemas.Registry
	known    map[uint32]protoreflect.FileDescriptor
	fixed    protoreflect.MessageDescriptor
}

// New reads the options, and leaves any error in them. The registry may be nil.
func New(registry *schemas.Registry, v *option.Values, files env.Files) *Transcoder {
	t := &Transcoder{name: protoreflect.FullName(v.Text(messageOption)), registry: registry, known: map[uint32]protoreflect.FileDescriptor{}}
	if v.Has(locationOption) == (registry != nil) {
		v.Fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "ENCODE PROTOBUF needs either %s or %s", locationOption, schemas.AddressOption))
	} else if registry == nil {
		v.Fail(t.load(v.File(locationOption, files)))
	}
	return t
}

func (t *Transcoder) load(descriptors []byte) error {
	var set descriptorpb.FileDescriptorSet
	unreadable := proto.Unmarshal(descriptors, &set)
	files, err := protodesc.NewFiles(&set)
	if unreadable != nil || err != nil {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "%s is not a whole descriptor set", locationOption).
			WithHint("Make one with protoc --include_imports --descriptor_set_out.")
	}
	found, _ := files.FindDescriptorByName(t.name)
	t.fixed, _ = found.(protoreflect.MessageDescriptor)
	if t.fixed == nil {
		return t.errNoMessage()
	}
	return nil
}

func (t *Transcoder) errNoMessage() error {
	return sqlerr.New(sqlerr.UndefinedObject, "the schema has no message %q", t.name).WithHint("Give its full name, with the package.")
}

// compile takes the results of a call to the registry, and returns the file that was asked for.
func compile(texts []schemas.Schema, err error) (protoreflect.FileDescriptor, error) {
	if err != nil {
		return nil, err
	}
	sources := map[string]string{}
	for _, text := range texts {
		sources[cmp.Or(text.Name, mainFile)] = text.Text
	}
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver), MaxParallelism: 1}
	files, err := compiler.Compile(context.Background(), mainFile)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "the registry's schema is not valid Protobuf: %.200v", err)
	}
	return files[0], nil
}

// Fields returns the columns of the newest schema.
func (t *Transcoder) Fields() ([]types.Field, error) {
	message := t.fixed
	if t.registry != nil {
		file, err := compile(t.registry.Latest())
		if err != nil {
			return nil, err
		}
		message = t.find(file.Messages())
	}
	if message == nil {
		return nil, t.errNoMessage()
	}
	return fieldsOf(message, nil), nil
}

func (t *Transcoder) find(messages protoreflect.MessageDescriptors) protoreflect.MessageDescriptor {
	for i := range messages.Len() {
		if m := messages.Get(i); m.FullName() == t.name {
			return m
		} else if inner := t.find(m.Messages()); inner != nil {
			return inner
		}
	}
	return nil
}

// AppendJSON adds a message as an object.
func (t *Transcoder) AppendJSON(dst, encoded []byte) (_ []byte, err error) {
	descriptor := t.fixed
	if t.registry != nil {
		descriptor, encoded, err = t.unwrap(encoded)
		if err != nil {
			return dst, err
		}
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := (proto.UnmarshalOptions{RecursionLimit: maxDepth, DiscardUnknown: true}).Unmarshal(encoded, message); err != nil {
		return dst, fmt.Errorf("invalid Protobuf: %w", err)
	}
	return appendFields(dst, message), nil
}

// unwrap splits a message into its type and its body. After the registry's header comes the type's
// path in the schema: a length, and then an index for each level of nesting.
func (t *Transcoder) unwrap(encoded []byte) (protoreflect.MessageDescriptor, []byte, error) {
	id, body, err := schemas.Unwrap(encoded)
	if err != nil {
		return nil, nil, err
	}
	if t.known[id] == nil {
		t.known[id], err = compile(t.registry.ByID(id))
		if err != nil {
			delete(t.known, id)
			return nil, nil, err
		}
	}
	next := func() int64 {
		n, size := binary.Varint(body)
		if size <= 0 {
			return -1
		}
		body = body[size:]
		return n
	}
	// An empty path stands for the first message.
	var message protoreflect.MessageDescriptor
	length := next()
	level := t.known[id].Messages()
	for range max(length, 1) {
		index := length
		if length > 0 {
			index = next()
		}
		if index < 0 || index >= int64(level.Len()) {
			return nil, nil, errPath
		}
		message = level.Get(int(index))
		level = message.Messages()
	}
	if message.FullName() != t.name {
		return nil, nil, fmt.Errorf("the message is a %s, and not a %s", message.FullName(), t.name)
	}
	return message, body, nil
}
