package spark

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/job"
)

//go:embed python/*.py
var pythonFiles embed.FS

func part(name string) string {
	text, err := pythonFiles.ReadFile("python/" + name + ".py")
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(string(text))
}

// code is Python. Users' text becomes code only through literal.
type code string

func codef(format string, args ...code) code {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg
	}
	return code(fmt.Sprintf(format, values...))
}

// literal quotes text. Python reads every escape that Go writes, and text of several lines keeps them.
func literal(text string) code {
	if !strings.Contains(strings.TrimSpace(text), "\n") {
		return code(strconv.Quote(text))
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		quoted := strconv.Quote(line)
		lines[i] = quoted[1 : len(quoted)-1]
	}
	return code(`"""\` + "\n" + strings.Join(lines, "\n") + `"""`)
}

func number[T int | int64](n T) code { return code(strconv.FormatInt(int64(n), 10)) }

func join(items []code, separator string) code {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return code(strings.Join(texts, separator))
}

func literals(texts []string) []code {
	items := make([]code, len(texts))
	for i, text := range texts {
		items[i] = literal(text)
	}
	return items
}

// enclosed puts items on one line if they are short, and otherwise on a line each, indented past depth.
func enclosed(opening string, items []code, closing string, depth int) code {
	const widest = 70
	if line := join(items, ", "); len(line) <= widest && !strings.Contains(string(line), "\n") {
		return code(opening) + line + code(closing)
	}
	margin := "\n" + strings.Repeat("    ", depth)
	return code(opening+margin+"    ") + join(items, ","+margin+"    ") + code(","+margin+closing)
}

// dict is the entries of a dictionary.
type dict []code

// set adds an entry, unless its value is empty.
func (d *dict) set(key string, value code) {
	if value != "" {
		*d = append(*d, literal(key)+": "+value)
	}
}

func (d dict) at(depth int) code { return enclosed("{", d, "}", depth) }

// template returns text that is put together when the program runs.
func template(parts []job.Part) code {
	items := make([]code, len(parts))
	for i, p := range parts {
		switch {
		case p.Variable == "":
			items[i] = literal(p.Text)
		case p.HasDefault:
			items[i] = codef("env(%s, %s)", literal(p.Variable), literal(p.Text))
		default:
			items[i] = codef("env(%s)", literal(p.Variable))
		}
	}
	return join(items, " + ")
}

var stringsAndComments = regexp.MustCompile(`f?"""(?s:\\.|[^\\])*?"""|f?"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*`)

// names reports whether Python code uses a name outside its plain strings and its comments.
func names(text, name string) bool {
	text = stringsAndComments.ReplaceAllStringFunc(text, func(found string) string {
		if found[0] == 'f' {
			return found
		}
		return ""
	})
	return regexp.MustCompile(`(^|[^.\w])` + regexp.QuoteMeta(name) + `\b`).MatchString(text)
}

// helpersFor returns the functions of helpers.py that text calls. None of them calls another.
func helpersFor(text string) []string {
	return slices.DeleteFunc(strings.Split(part("helpers"), "\n\n\n"), func(function string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(function, "def "), "(")
		return !names(text, name)
	})
}

// imports holds each statement's last word as the name that it brings. An empty one parts the groups.
var imports = []string{
	"import base64", "import contextlib", "import datetime", "import importlib", "import itertools", "import json",
	"import os", "import re", "import runpy", "import signal", "import ssl", "import sys", "import threading",
	"import time", "import urllib.parse", "import urllib.request",
	"from collections.abc import Callable", "from collections.abc import Iterator",
	"from dataclasses import dataclass", "from typing import Protocol", "",
	"import psycopg", "import pyarrow", "import pymysql",
	"from pyspark.errors import AnalysisException, StreamingQueryException",
	"from pyspark.sql import Column", "from pyspark.sql import DataFrame, SparkSession",
	"from pyspark.sql import functions as F", "from pyspark.sql.avro.functions import from_avro",
	"from pyspark.sql.pandas.types import to_arrow_schema", "from pyspark.sql.protobuf.functions import from_protobuf",
	"from pyspark.sql.streaming.listener import StreamingQueryProgress",
	"from pyspark.sql.streaming.query import StreamingQuery",
	"from pyspark.sql.window import Window",
}

func importsFor(text string) string {
	needed := slices.DeleteFunc(slices.Clone(imports), func(statement string) bool {
		return statement != "" && !names(text, statement[strings.LastIndexByte(statement, ' ')+1:])
	})
	joined := strings.NewReplacer("Callable\nfrom collections.abc import", "Callable,",
		"Column\nfrom pyspark.sql import", "Column,")
	return joined.Replace(strings.Join(needed, "\n"))
}
