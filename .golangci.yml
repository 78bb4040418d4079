version: "2"
run:
  build-tags: [interop, corpus, compat, soak, bench, flink, nfskernel]
  timeout: 10m
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, unconvert]
  settings:
    depguard:
      # Each folder lists what it may import of this module; docs/architecture.md has the diagram. $ ends a path.
      rules:
        base:
          list-mode: lax
          files: ["${config-path}/internal/base/**", "${config-path}/spec/**", "${config-path}/blob/**", "!$test"]
          deny: &module [{pkg: github.com/paimonfs/paimonfs/, desc: "imports point down the diagram in docs/architecture.md"}]
          allow:
            - github.com/paimonfs/paimonfs/internal/base/
        storage:
          list-mode: lax
          files: ["${config-path}/storage/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/storage
        credential:
          list-mode: lax
          files: ["${config-path}/internal/credential/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/storage$
        cache:
          list-mode: lax
          files: ["${config-path}/cache/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/storage$
        data:
          list-mode: lax
          files: ["${config-path}/internal/data/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/internal/data/
            - github.com/paimonfs/paimonfs/spec
        format:
          list-mode: lax
          files: ["${config-path}/internal/format/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/internal/data/
            - github.com/paimonfs/paimonfs/internal/format
            - github.com/paimonfs/paimonfs/spec
        table:
          list-mode: lax
          files: ["${config-path}/internal/table/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/cache
            - github.com/paimonfs/paimonfs/catalog$
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/internal/data/
            - github.com/paimonfs/paimonfs/internal/format
            - github.com/paimonfs/paimonfs/internal/table/
            - github.com/paimonfs/paimonfs/spec
            - github.com/paimonfs/paimonfs/storage$
        catalog:
          list-mode: lax
          files: ["${config-path}/catalog/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/cache
            - github.com/paimonfs/paimonfs/catalog
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/internal/credential
            - github.com/paimonfs/paimonfs/internal/table/
            - github.com/paimonfs/paimonfs/spec
            - github.com/paimonfs/paimonfs/storage$
        write:
          list-mode: lax
          files: ["${config-path}/internal/write/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/blob
            - github.com/paimonfs/paimonfs/catalog$
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/internal/data/
            - github.com/paimonfs/paimonfs/internal/format
            - github.com/paimonfs/paimonfs/internal/table/
            - github.com/paimonfs/paimonfs/internal/write/
            - github.com/paimonfs/paimonfs/spec
            - github.com/paimonfs/paimonfs/storage$
        rows:
          list-mode: lax
          files: ["${config-path}/internal/rows/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/cache
            - github.com/paimonfs/paimonfs/catalog$
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/internal/blobs/index
            - github.com/paimonfs/paimonfs/internal/data/
            - github.com/paimonfs/paimonfs/internal/format
            - github.com/paimonfs/paimonfs/internal/rows/
            - github.com/paimonfs/paimonfs/internal/table/
            - github.com/paimonfs/paimonfs/internal/tree/node
            - github.com/paimonfs/paimonfs/internal/write/
            - github.com/paimonfs/paimonfs/spec
        blobs:
          list-mode: lax
          files: ["${config-path}/internal/blobs/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/blob
            - github.com/paimonfs/paimonfs/cache
            - github.com/paimonfs/paimonfs/catalog$
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/internal/blobs/
            - github.com/paimonfs/paimonfs/internal/data/
            - github.com/paimonfs/paimonfs/internal/table/
            - github.com/paimonfs/paimonfs/internal/tree/node
            - github.com/paimonfs/paimonfs/internal/write/
            - github.com/paimonfs/paimonfs/spec
            - github.com/paimonfs/paimonfs/storage$
        tree:
          list-mode: lax
          files: ["${config-path}/internal/tree/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/cache
            - github.com/paimonfs/paimonfs/catalog$
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/internal/blobs/
            - github.com/paimonfs/paimonfs/internal/data/
            - github.com/paimonfs/paimonfs/internal/format
            - github.com/paimonfs/paimonfs/internal/rows/
            - github.com/paimonfs/paimonfs/internal/table/
            - github.com/paimonfs/paimonfs/internal/tree
            - github.com/paimonfs/paimonfs/internal/write/
            - github.com/paimonfs/paimonfs/spec
            - github.com/paimonfs/paimonfs/storage$
        fs:
          list-mode: lax
          files: ["${config-path}/fs/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/cache
            - github.com/paimonfs/paimonfs/catalog$
            - github.com/paimonfs/paimonfs/internal/app/mountpoint
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/internal/tree
        nfs:
          list-mode: lax
          files: ["${config-path}/internal/nfs/**", "!$test"]
          deny: *module
          allow:
            - github.com/paimonfs/paimonfs/cache
            - github.com/paimonfs/paimonfs/internal/app/mountpoint
            - github.com/paimonfs/paimonfs/internal/base/
            - github.com/paimonfs/paimonfs/internal/tree
        app:
          files: ["${config-path}/internal/app/**", "!$test"]
          deny:
            - {pkg: github.com/paimonfs/paimonfs/fs, desc: "the wiring serves every front end"}
            - {pkg: github.com/paimonfs/paimonfs/internal/nfs, desc: "the wiring serves every front end"}
            - {pkg: github.com/urfave/cli, desc: "flags belong to cmd/paimonfs"}
        fuse:
          files: [$all, "!${config-path}/fs/**", "!${config-path}/integration/bench/**"]
          deny: [{pkg: github.com/hanwen/go-fuse, desc: "only fs/ knows FUSE"}]
        testkit:
          files: [$all, "!$test", "!${config-path}/internal/testkit/**"]
          deny: [{pkg: github.com/paimonfs/paimonfs/internal/testkit, desc: "it is for tests"}]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
