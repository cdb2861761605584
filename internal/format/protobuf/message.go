package protobuf

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"lakehouse.example/ingest/internal/report/suggest"
)

// Message is one type of message.
type Message struct {
	descriptor protoreflect.MessageDescriptor
	file       *File
}

// Name returns the message's full name.
func (m Message) Name() string { return string(m.descriptor.FullName()) }

// GoesBy reports whether name is the message's full name, or the end of it.
func (m Message) GoesBy(name string) bool { return strings.HasSuffix("."+m.Name(), "."+name) }

// Named finds a message by its full name or the end of it. With no name, the file must have just one.
func (f *File) Named(name string) (Message, error) {
	if name == "" && f.root.Messages().Len() == 1 {
		return Message{f.root.Messages().Get(0), f}, nil
	}
	var all, matches []Message
	for file := range f.files.RangeFiles {
		if builtIn(file.Path()) == nil {
			all = f.appendMessages(all, file.Messages())
		}
	}
	var names []string
	for _, m := range all {
		if m.Name() == name {
			return m, nil
		}
		if m.GoesBy(name) {
			matches = append(matches, m)
		}
		names = append(names, m.Name())
	}
	slices.Sort(names)
	switch {
	case len(all) == 0:
		return Message{}, errors.New("the schema defines no message; check that it is the records' own")
	case len(matches) == 1:
		return matches[0], nil
	case name == "" || len(matches) > 1:
		return Message{}, fmt.Errorf("set message to the full name of the records' type, one of %s",
			strings.Join(names, ", "))
	default:
		return Message{}, fmt.Errorf("the schema has no message %q%s", name, suggest.Hint(name, names))
	}
}

func (f *File) appendMessages(all []Message, messages protoreflect.MessageDescriptors) []Message {
	for i := range messages.Len() {
		message := messages.Get(i)
		if !message.IsMapEntry() && !f.spelledEntries[message.FullName()] {
			all = f.appendMessages(append(all, Message{message, f}), message.Messages())
		}
	}
	return all
}

// At returns the messages that a record's indexes may stand for, the likelier first: its place in the file, and
// then in each message around it. There can be two, since serializers disagree. Java's counts the messages of
// the registered text. Python's counts those of the descriptor, which has a hidden one for each map.
func (f *File) At(indexes []int) (found []Message) {
	if len(indexes) == 0 {
		indexes = []int{0}
	}
	for _, countsEntries := range []bool{f.fromDescriptor, !f.fromDescriptor} {
		message := messageAt(f.root.Messages(), indexes, countsEntries)
		if message != nil && (found == nil || found[0].descriptor != message) {
			found = append(found, Message{message, f})
		}
	}
	return found
}

func messageAt(
	among protoreflect.MessageDescriptors, indexes []int, countsEntries bool,
) protoreflect.MessageDescriptor {
	place := -1
	for i := range among.Len() {
		message := among.Get(i)
		if countsEntries || !message.IsMapEntry() {
			place++
		}
		switch {
		case place != indexes[0] || message.IsMapEntry():
		case len(indexes) == 1:
			return message
		default:
			return messageAt(message.Messages(), indexes[1:], countsEntries)
		}
	}
	return nil
}

// DescriptorSet returns the message's file after all that it imports, as protoc --include_imports writes them.
func (m Message) DescriptorSet() []byte {
	var set descriptorpb.FileDescriptorSet
	added := map[string]bool{}
	var add func(file protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if added[file.Path()] {
			return
		}
		added[file.Path()] = true
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i))
		}
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	add(m.descriptor.ParentFile())
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&set) // The descriptors have been checked.
	return encoded
}
