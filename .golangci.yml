version: "2"
run:
  build-tags: [interop, corpus, compat, soak, bench]
  timeout: 10m
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, unconvert]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
