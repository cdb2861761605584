name: peek
source: {type: files, path: in, format: csv, schema: "id INT, note STRING"}
sink: {type: console}
checkpoint: checkpoint
trigger: once
