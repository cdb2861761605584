"""Makes up a writer's and a reader's Avro schema, and has fastavro resolve records of one against the other.

Usage: avro_pairs.py FOLDER SEED. Each field of the top record is a pair of types of its own. FOLDER gets
a.avro with the records, and a newer b.avro with the reader's schema and none. What fastavro reads is
printed as the rows of a table, in JSON lines.
"""

import base64
import itertools
import json
import os
import random
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import fastavro

PAIRS, RECORDS, DEPTH = 60, 10, 3
READ_AS = {
    "boolean": ["boolean"],
    "int": ["int", "long", "float", "double"],
    "long": ["long", "float", "double"],
    "float": ["float", "double"],
    "double": ["double"],
    "string": ["string", "bytes"],
    "bytes": ["bytes", "string"],
}
NAMES = (f"n{number}" for number in itertools.count())


@dataclass
class Type:
    kind: str
    name: str = ""
    aliases: list[str] = field(default_factory=list)
    # The items of an array or a map, or the branches of a union.
    parts: list["Type"] = field(default_factory=list)
    fields: list["Field"] = field(default_factory=list)
    symbols: list[str] = field(default_factory=list)


@dataclass
class Field:
    name: str
    type: Type
    aliases: list[str] = field(default_factory=list)
    has_default: bool = False


Pair = tuple[Type, Type]


def any_pair(depth: int) -> Pair:
    return union_pair(depth) if depth > 0 and random.random() < 0.3 else plain_pair(depth)


def plain_pair(depth: int) -> Pair:
    kind = random.choice([*READ_AS, "enum", "fixed"] + ["record", "record", "array", "map"] * depth)
    match kind:
        case "record":
            return record_pair(random.randint(1, 3), depth - 1)
        case "array" | "map":
            written, wanted = any_pair(depth - 1)
            return Type(kind, parts=[written]), Type(kind, parts=[wanted])
        case "enum":
            written = Type(kind, next(NAMES), symbols=list("ABCD"))
            return written, replace(renamed(written), symbols=random.sample("ABCDE", 3))
        case "fixed":
            written = Type(kind, next(NAMES))
            return written, renamed(written)
        case _:
            return Type(kind), Type(random.choice(READ_AS[kind]))


def renamed(named: Type) -> Type:
    return replace(named, name=next(NAMES), aliases=[named.name]) if random.random() < 0.3 else named


def record_pair(size: int, depth: int) -> Pair:
    """The first field stays. Others may also be renamed, added or removed."""
    record = Type("record", next(NAMES))
    fields = []
    for change in ["keep", *random.choices(["keep", "rename", "add", "remove"], [3, 2, 2, 1], k=size - 1)]:
        name, (written, wanted) = next(NAMES), any_pair(depth)
        if change != "add":
            record.fields.append(Field(name, written))
        if change == "rename":
            fields.append(Field(next(NAMES), wanted, [name]))
        elif change != "remove":
            fields.append(Field(name, wanted, has_default=change == "add" or random.random() < 0.3))
    return record, replace(renamed(record), fields=random.sample(fields, len(fields)))


def union_pair(depth: int) -> Pair:
    """No two branches give the same type in Python, so a value that fastavro returns tells its branch."""
    pairs = {python_type(pair[1]): pair for pair in (plain_pair(depth - 1) for _ in range(random.randint(1, 3)))}
    branches = [pair for key, pair in pairs.items() if key not in rivals(pairs)]
    if random.random() < 0.6:
        branches.append((Type("null"), Type("null")))
    written = [pair[0] for pair in random.sample(branches, random.randint(1, len(branches)))]
    wanted = Type("union", parts=[pair[1] for pair in random.sample(branches, len(branches))])
    return written[0] if len(written) == 1 else Type("union", parts=written), wanted


def rivals(pairs: dict[type, Pair]) -> set[type]:
    """Returns the branches to leave out, since a value could be promoted to them and to another."""
    return {later for earlier, later in [(int, float), (str, bytes)] if earlier in pairs}


def python_type(of: Type) -> type:
    kinds: dict[type, list[str]] = {
        bool: ["boolean"],
        int: ["int", "long"],
        float: ["float", "double"],
        str: ["string", "enum"],
        bytes: ["bytes", "fixed"],
        list: ["array"],
        dict: ["map", "record"],
    }
    return next(key for key, names in kinds.items() if of.kind in names)


def definition(of: Type) -> object:
    named = {"type": of.kind, "name": of.name, "aliases": of.aliases}
    match of.kind:
        case "record":
            return {**named, "fields": [field_definition(member) for member in of.fields]}
        case "enum":
            return {**named, "symbols": of.symbols, "default": of.symbols[-1]}
        case "fixed":
            return {**named, "size": 2}
        case "array" | "map":
            return {"type": of.kind, "items" if of.kind == "array" else "values": definition(of.parts[0])}
        case "union":
            return [definition(branch) for branch in of.parts]
        case _:
            return of.kind


def field_definition(of: Field) -> object:
    default = {"default": make_value(of.type, as_default=True)} if of.has_default else {}
    return {"name": of.name, "type": definition(of.type), "aliases": of.aliases, **default}


class Latin1(str):
    """Bytes as a default spells them."""


def make_value(of: Type, as_default: bool = False) -> object:
    """Numbers fit a float, and bytes are UTF-8, so that every promotion has one right answer."""
    match of.kind:
        case "record":
            return {member.name: make_value(member.type, as_default) for member in of.fields}
        case "array":
            return [make_value(of.parts[0], as_default) for _ in range(random.randrange(3))]
        case "map":
            return {next(NAMES): make_value(of.parts[0], as_default) for _ in range(random.randrange(3))}
        case "union":
            return make_value(of.parts[0] if as_default else random.choice(of.parts), as_default)
        case "enum":
            return random.choice(of.symbols)
        case "bytes" | "fixed":
            data = random.choice(["é", "ab", '"\n']).encode()
            return Latin1(data.decode("latin-1")) if as_default else data
        case "string":
            return random.choice(["", "é", 'a "b"\n', "007"])
        case "int" | "long":
            return random.randint(-(2**20), 2**20)
        case "float" | "double":
            return random.randint(-999, 999) / 8
        case "boolean":
            return random.random() < 0.5
        case _:
            return None


def as_column(value: object, of: Type) -> object:
    """Returns a value as a table shows it."""
    match value:
        case None:
            return None
        case Latin1():
            return as_column(value.encode("latin-1"), of)
        case _ if of.kind == "union":
            members = [branch for branch in of.parts if branch.kind != "null"]
            if len(members) == 1:
                return as_column(value, members[0])
            return {
                f"member{place}": as_column(value, member) if type(value) is python_type(member) else None
                for place, member in enumerate(members)
            }
        case bytes():
            return base64.b64encode(value).decode()
        case list():
            return [as_column(item, of.parts[0]) for item in value]
        case dict() if of.kind == "map":
            return {key: as_column(item, of.parts[0]) for key, item in value.items()}
        case dict():
            return {member.name: as_column(value[member.name], member.type) for member in of.fields}
        case _:
            return value


def main() -> None:
    folder = Path(sys.argv[1])
    random.seed(sys.argv[2])
    written, wanted = record_pair(PAIRS, DEPTH)
    writers, readers = definition(written), definition(wanted)
    assert isinstance(writers, dict) and isinstance(readers, dict)
    with open(folder / "a.avro", "wb") as file:
        fastavro.writer(file, writers, [make_value(written) for _ in range(RECORDS)])
    os.utime(folder / "a.avro", (1e9, 1e9))
    with open(folder / "b.avro", "wb") as file:
        fastavro.writer(file, readers, [])
    with open(folder / "a.avro", "rb") as stored:
        for record in fastavro.reader(stored, readers):
            print(json.dumps(as_column(record, wanted)))


if __name__ == "__main__":
    main()
