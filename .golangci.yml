version: "2"
run:
  build-tags: [integration]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, lll, misspell, modernize, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      ignore-rules: [artefact]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [lakehouse.example/ingest]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
