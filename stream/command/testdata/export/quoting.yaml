name: 'it''s """ {a} \n `b` %s'
source:
  type: files
  path: in
  schema: '`a``b` STRING, `c"d` INT, `e.f` STRUCT<at: TIMESTAMP, unread: INT>'
  timestamp_format: epoch_millis
lookups:
  "the `names`": {type: files, path: 'the "names".jsonl', schema: "id STRING, name STRING"}
query: |
  SELECT `a``b` AS `k``"'`, `c"d` AS n, `e.f`.at, name, -- a comment with \ and """
         '"""\\' AS quotes, 'two
  lines\t{x} %s $${HOME} é' AS text, '${SALT}' AS salt
  FROM source JOIN `the ``names``` ON id = `a``b`
sink: {type: delta, path: out/table, key: ["k`\"'"]}
trigger: available_now
