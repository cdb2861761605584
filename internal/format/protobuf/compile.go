// Package protobuf compiles Protobuf schemas, and writes their messages as JSON.
package protobuf

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// File is a compiled .proto file with its imports. It is safe for concurrent use.
type File struct {
	root  protoreflect.FileDescriptor
	files *protoregistry.Files
	types *dynamicpb.Types
	// spelledEntries are the messages whose text says option map_entry = true, as older serializers register a map.
	spelledEntries map[protoreflect.FullName]bool
	// fromDescriptor is set if the file came compiled, and not as text.
	fromDescriptor bool
}

// definition is a file's text, or else its descriptor.
type definition struct {
	text       string
	descriptor *descriptorpb.FileDescriptorProto
}

// Load reads a .proto file, whose imports start at its folder, or a descriptor
// set, whose last file is the one that counts.
func Load(ctx context.Context, path string) (*File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(filepath.Ext(path), ".proto") {
		return compile(ctx, filepath.Base(path), func(name string) (definition, error) {
			text, err := readText(filepath.Join(filepath.Dir(path), name))
			return definition{text: text}, err
		})
	}
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(data, &set) != nil || len(set.File) == 0 {
		return nil, errors.New("it is neither a .proto file nor a descriptor set " +
			"from protoc --descriptor_set_out --include_imports")
	}
	return compile(ctx, set.File[len(set.File)-1].GetName(), func(name string) (definition, error) {
		for _, file := range set.File {
			if file.GetName() == name {
				return definition{descriptor: file}, nil
			}
		}
		return definition{}, fs.ErrNotExist
	})
}

// lineEnds makes every line end with the only character that ends a comment.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText reads a file in UTF-8, or in UTF-16 with a byte-order mark.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return lineEnds.Replace(string(data)), err
}

// Compile compiles a registered schema, given its imports by name. Each is a .proto file, or its descriptor in base64.
func Compile(ctx context.Context, text string, imports map[string]string) (*File, error) {
	const root = "(registered).proto"
	texts := map[string]string{root: text}
	maps.Copy(texts, imports)
	return compile(ctx, root, func(name string) (definition, error) {
		text, found := texts[name]
		if !found {
			return definition{}, fs.ErrNotExist
		}
		descriptor := new(descriptorpb.FileDescriptorProto)
		encoded, err := base64.StdEncoding.DecodeString(text)
		if err == nil && proto.Unmarshal(encoded, descriptor) == nil {
			descriptor.Name = &name
			return definition{descriptor: descriptor}, nil
		}
		return definition{text: text}, nil
	})
}

// compilation finds the files that the compiler asks for, which it does from several goroutines.
type compilation struct {
	mutex   sync.Mutex
	file    *File
	root    string
	find    func(name string) (definition, error)
	missing []string
}

func compile(ctx context.Context, root string, find func(name string) (definition, error)) (*File, error) {
	f := &File{files: new(protoregistry.Files), spelledEntries: map[protoreflect.FullName]bool{}}
	c := &compilation{file: f, root: root, find: find}
	compiled, err := (&protocompile.Compiler{Resolver: c}).Compile(ctx, root)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err != nil && len(c.missing) > 0 {
		slices.Sort(c.missing)
		return nil, fmt.Errorf("%w; these imports were not found: %s", err, strings.Join(c.missing, ", "))
	}
	if err != nil {
		return nil, err
	}
	f.root, f.types = compiled[0], dynamicpb.NewTypes(f.files)
	return f, f.register(f.root)
}

func (c *compilation) FindFileByPath(name string) (protocompile.SearchResult, error) {
	if file := builtIn(name); file != nil {
		return protocompile.SearchResult{Desc: file}, nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, err := c.find(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && confluentFiles[name] != "":
		found.text = confluentFiles[name]
	case errors.Is(err, fs.ErrNotExist):
		// An empty file stands in, since many imports only define options. A type from one is still an error.
		c.missing = append(c.missing, name)
	case err != nil:
		return protocompile.SearchResult{}, err
	case found.descriptor != nil:
		c.file.fromDescriptor = c.file.fromDescriptor || name == c.root
		return protocompile.SearchResult{Proto: found.descriptor}, nil
	}
	parsed, err := c.parse(name, found.text)
	return protocompile.SearchResult{ParseResult: parsed}, err
}

func (c *compilation) parse(name, text string) (parser.Result, error) {
	faults := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(text), faults)
	if err != nil {
		return nil, err
	}
	const validate = false // It would refuse a map's entry that is spelled out.
	parsed, err := parser.ResultFromAST(tree, validate, faults)
	if err != nil {
		return nil, err
	}
	file := parsed.FileDescriptorProto()
	c.noteEntries(protoreflect.FullName(file.GetPackage()), file.MessageType)
	dropOptions(file.ProtoReflect())
	return parsed, nil
}

func (c *compilation) noteEntries(scope protoreflect.FullName, messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		name := scope.Append(protoreflect.Name(message.GetName()))
		for _, option := range message.GetOptions().GetUninterpretedOption() {
			if option.Name[0].GetNamePart() == "map_entry" && option.GetIdentifierValue() == "true" {
				c.file.spelledEntries[name] = true
			}
		}
		c.noteEntries(name, message.NestedType)
	}
}

// dropOptions removes, at any depth, the options that have no bearing on how a message is read.
// They are what registries' schemas most often fail to compile for.
func dropOptions(part protoreflect.Message) {
	part.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.Name() == "uninterpreted_option":
			keepBearing(value.List())
		case field.IsList():
			for i := range value.List().Len() {
				dropOptions(value.List().Get(i).Message())
			}
		default:
			dropOptions(value.Message())
		}
		return true
	})
}

func keepBearing(options protoreflect.List) {
	bearing := []string{"default", "features", "allow_alias", "json_name"}
	kept := 0
	for i := range options.Len() {
		option := options.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption)
		isCustom := slices.ContainsFunc(option.Name, (*descriptorpb.UninterpretedOption_NamePart).GetIsExtension)
		if !isCustom && slices.Contains(bearing, option.Name[0].GetNamePart()) {
			options.Set(kept, options.Get(i))
			kept++
		}
	}
	options.Truncate(kept)
}

func (f *File) register(file protoreflect.FileDescriptor) error {
	if _, err := f.files.FindFileByPath(file.Path()); err == nil {
		return nil
	}
	for i := range file.Imports().Len() {
		if err := f.register(file.Imports().Get(i).FileDescriptor); err != nil {
			return err
		}
	}
	return f.files.RegisterFile(file)
}
