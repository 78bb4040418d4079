PREFIX  ?= /usr/local
DEMO    ?= /tmp/paimonfs-demo
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null || echo v0.1.0)
LDFLAGS := -X github.com/paimonfs/paimonfs/internal/base/version.release=$(VERSION)
TAGS    := interop,corpus,compat,soak,bench,flink,nfskernel

LINT := .tools/lint/bin/golangci-lint
VENV := .tools/venv/bin

export AWS_EC2_METADATA_DISABLED := true

.PHONY: build demo selftest test vet lint interop corpus compat soak bench flink nfs-kernel cross install uninstall dist tools servers clean

# All but `test` compile as a release does, and so share one build of the libraries.
build vet lint interop corpus compat soak bench flink nfs-kernel cross: export CGO_ENABLED := 0
build vet lint interop corpus compat soak bench flink nfs-kernel cross: export GOFLAGS += -trimpath

build:
	go build -ldflags '$(LDFLAGS)' -o bin/paimonfs ./cmd/paimonfs

demo: build
	@bin/paimonfs unmount '$(DEMO)' 2>/dev/null || true
	@bin/paimonfs demo --daemon --log-level warn '$(DEMO)'

selftest: build
	packaging/selftest.sh bin/paimonfs

# The race detector needs a C compiler; without one the tests run all the same.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED 2>/dev/null)),-race)

test:
	go test $(RACE) -count=1 -parallel 4 -timeout 25m ./...

tools:
	internal/testkit/harness/setup.sh

# The tests install these when they first need them; this does it sooner.
servers: tools
	internal/testkit/harness/setup.sh minio
	internal/testkit/harness/setup.sh mc
	internal/testkit/harness/setup.sh hadoop
	internal/testkit/harness/setup.sh azurite
	internal/testkit/harness/setup.sh gcs
	internal/testkit/harness/setup.sh connectors
	internal/testkit/harness/setup.sh nginx
	internal/testkit/harness/setup.sh postgres
	internal/testkit/harness/setup.sh hive
	internal/testkit/harness/setup.sh metastores

PYTHON_SOURCES = $(shell git ls-files '*.py')

vet:
	GOGC=400 go vet -tags $(TAGS) ./...

# The linter's cache holds absolute paths, so a cache shared with another checkout reports that one's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: vet tools
	internal/testkit/harness/setup.sh lint
	GOGC=400 $(LINT) run ./...
	$(VENV)/ruff check $(PYTHON_SOURCES)
	$(VENV)/mypy --strict --ignore-missing-imports --follow-imports=skip --scripts-are-modules $(PYTHON_SOURCES)

# The test files under a build tag, their packages, and a pattern for their tests, so that no others run again.
files-with    = $(shell grep -rlE '^//go:build .*\b$(1)\b' --include='*_test.go' --exclude-dir=.tools .)
packages-with = $(sort $(dir $(call files-with,$(1))))
tests-with    = '^($(shell grep -ho '^func Test[A-Za-z0-9_]*' $(call files-with,$(1)) | cut -c6- | sort -u | paste -sd'|' -))$$'

interop: tools
	go test -tags interop -count=1 -timeout 30m -run $(call tests-with,interop) $(call packages-with,interop)

PAIMONFS_ENGINES ?= $(PAIMONFS_CORPUS)/../engines

corpus:
	@test -d '$(PAIMONFS_CORPUS)' || { echo 'set PAIMONFS_CORPUS to the conformance corpus; see CONTRIBUTING.md' >&2; exit 1; }
	@test -d '$(PAIMONFS_ENGINES)' || { echo 'set PAIMONFS_ENGINES to the tables that engines wrote; see CONTRIBUTING.md' >&2; exit 1; }
	PAIMONFS_CORPUS='$(abspath $(PAIMONFS_CORPUS))' PAIMONFS_ENGINES='$(abspath $(PAIMONFS_ENGINES))' \
		go test -tags corpus,interop -count=1 -run Corpus -timeout 15m $(call packages-with,corpus)

compat: tools
	go test -tags compat,interop -count=1 -timeout 15m ./integration/compat/

nfs-kernel:
	@test -d '$(PAIMONFS_CORPUS)' || { echo 'set PAIMONFS_CORPUS to the conformance corpus; see CONTRIBUTING.md' >&2; exit 1; }
	integration/nfs/kernel/boot.sh '$(PAIMONFS_CORPUS)' $(NFSFLAGS)

soak:
	go test -tags soak -count=1 -v -timeout 60m ./integration/soak/ $(SOAKFLAGS)

bench: tools
	go test -tags bench,interop -count=1 -v -timeout 90m ./integration/bench/ $(BENCHFLAGS)

flink: tools
	go test -tags flink,interop -count=1 -v -timeout 30m -run Flink ./integration/loads/

# The program is thrown away, and compiles in half the time without optimisation.
FOR_MACOS := GOOS=darwin GOARCH=arm64 GOGC=400
UNOPTIMISED := -gcflags='all=-N -l -dwarf=false'

cross:
	$(FOR_MACOS) go build $(UNOPTIMISED) -o /dev/null ./cmd/paimonfs
	$(FOR_MACOS) go vet $(UNOPTIMISED) ./...

install: build
	packaging/install.sh bin/paimonfs bin/paimonfs '$(DESTDIR)' '$(PREFIX)'

uninstall:
	packaging/install.sh --remove '$(DESTDIR)' '$(PREFIX)'

dist: build
	packaging/dist.sh '$(VERSION)' '$(LDFLAGS)' $(PLATFORMS)

clean:
	rm -rf bin dist
