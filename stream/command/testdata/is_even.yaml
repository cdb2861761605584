name: even
source: {type: files, path: in, format: json, schema: n INT}
query: SELECT n FROM source WHERE is_even(n)
sink: {type: delta, path: out}
tests:
  - {name: odd numbers are dropped, given: {source: [{n: 1}, {n: 2}]}, expect: {output: [{n: 2}]}}
