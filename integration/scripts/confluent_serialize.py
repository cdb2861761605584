"""Serializes records as a producer with Confluent's client does, which registers their schemas.

Usage: confluent_serialize.py REGISTRY_URL TOPIC. Standard input is a JSON list of requests, and standard
output a list of Kafka records, with their bytes in base64.
"""

import ast
import base64
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import schema_registry
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2
from google.protobuf.message import Message
from google.type import date_pb2
from grpc_tools import protoc

IMPORTABLE = [any_pb2, date_pb2, decimal_pb2, descriptor_pb2, meta_pb2, timestamp_pb2]


@dataclass
class Request:
    format: str
    schema: str
    # A Python literal for Avro, text format for Protobuf, or JSON.
    record: str
    message: str = ""
    subject: str = ""
    id_in_header: bool = False


def message_type(text: str, name: str) -> type[Message]:
    files = [descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb) for module in IMPORTABLE]
    with tempfile.TemporaryDirectory() as folder:
        source, imports, compiled = (Path(folder, file) for file in ("record.proto", "imports", "compiled"))
        source.write_text(text)
        imports.write_bytes(descriptor_pb2.FileDescriptorSet(file=files).SerializeToString())
        if protoc.main(["protoc", f"-I{folder}", f"--descriptor_set_in={imports}", f"-o{compiled}", str(source)]):
            sys.exit("the schema does not compile")
        files += descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    found: type[Message] = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
    return found


def serialize(url: str, topic: str, request: Request) -> dict[str, object]:
    client = schema_registry.SchemaRegistryClient({"url": url})
    settings: dict[str, object] = {"subject.name.strategy": lambda *_: request.subject or f"{topic}-value"}
    if request.id_in_header:
        settings["schema.id.serializer"] = schema_registry.header_schema_id_serializer
        # The tests' registry gives a GUID only for a schema that is looked up, so an earlier record must register it.
        settings["auto.register.schemas"] = False
    headers: list[tuple[str, str | bytes | None]] = []
    context = SerializationContext(topic, MessageField.VALUE, headers)
    if request.format == "protobuf":
        kind = message_type(request.schema, request.message)
        value = ProtobufSerializer(kind, client, settings)(text_format.Parse(request.record, kind()), context)
    elif request.format == "avro":
        value = AvroSerializer(client, request.schema, conf=settings)(ast.literal_eval(request.record), context)
    else:
        value = JSONSerializer(request.schema, client, conf=settings)(json.loads(request.record), context)
    return {"Value": encode(value), "Headers": [{"Key": key, "Value": encode(data)} for key, data in headers]}


def encode(data: object) -> str:
    assert isinstance(data, bytes)
    return base64.b64encode(data).decode()


def main() -> None:
    url, topic = sys.argv[1:]
    json.dump([serialize(url, topic, Request(**request)) for request in json.load(sys.stdin)], sys.stdout)


if __name__ == "__main__":
    main()
