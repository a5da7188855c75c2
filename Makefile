# Go, make and a C compiler are all that build, run and test need.

VERSION ?= $(shell git describe --tags --dirty 2>/dev/null || echo 0.1.0-dev)
CORPUS  ?= ../shared/conformance
TOOLS   ?= $(HOME)/.cache/freshet-tools
EVENTS  ?= 10000000
SEEDS   ?= 1..200
SEED    ?= 1
DURATION ?= 10m
FUZZTIME ?= 3m
RACE_LOAD ?= 30s
PREFIX  ?= /usr/local
DIST    ?= dist

RELEASE = freshet-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)
ROOT    = $(DESTDIR)$(PREFIX)

export PATH := $(PATH):$(TOOLS)/bin

.PHONY: build install dist run demo test test-race lint sim sim-mutants fuzz fuzz-pipelines conformance integration integration-race bench bench-flink bench-scale bench-server bench-costs bench-bucket bench-steady clean

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/freshet ./cmd/freshet

install: build
	mkdir -p "$(ROOT)"/bin "$(ROOT)"/share/doc/freshet "$(ROOT)"/share/bash-completion/completions \
		"$(ROOT)"/share/zsh/site-functions "$(ROOT)"/share/fish/vendor_completions.d
	install -m 755 bin/freshet "$(ROOT)"/bin/freshet
	cp -R README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs examples "$(ROOT)"/share/doc/freshet
	.ci/licenses > "$(ROOT)"/share/doc/freshet/THIRD_PARTY_LICENSES
	bin/freshet completion bash > "$(ROOT)"/share/bash-completion/completions/freshet
	bin/freshet completion zsh > "$(ROOT)"/share/zsh/site-functions/_freshet
	bin/freshet completion fish > "$(ROOT)"/share/fish/vendor_completions.d/freshet.fish

dist:
	rm -rf "$(DIST)/$(RELEASE)"
	$(MAKE) install DESTDIR= PREFIX="$(DIST)/$(RELEASE)"
	tar -C "$(DIST)" -czf "$(DIST)/$(RELEASE).tar.gz" "$(RELEASE)"
	rm -rf "$(DIST)/$(RELEASE)"

run: build
	bin/freshet start

demo: build
	bin/freshet demo

test:
	go test ./...

# The simulator runs one task at a time, so the race detector has nothing to find in its packages.
test-race:
	go test -race -timeout 20m $$(go list ./... | grep -Ev '/sim(/|$$)')

# The linter's cache holds file paths, so each checkout needs its own.
lint:
	.ci/install $(TOOLS) lint
	go vet -tags integration ./...
	go run ./sim/determinism/check ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache golangci-lint run
	actionlint .github/workflows/*.yml

sim: build
	bin/freshet sim --seeds $(SEEDS)

sim-mutants:
	go run ./sim/mutants

fuzz: build
	.ci/fuzz $(DURATION) $(FUZZTIME) '$(POSTGRES)'

fuzz-pipelines: build
	.ci/install $(TOOLS) clients
	FRESHET=$(CURDIR)/bin/freshet FRESHET_TOOLS=$(TOOLS) go test -tags integration -count 1 -timeout 0 -v -run TestPipelineFuzz ./cmd/freshet \
		-pipelines-for $(DURATION) -pipelines-seed $(SEED)

conformance: build
	.ci/conformance $(CORPUS)

integration: build
	.ci/install $(TOOLS) stores clients applications parquet
	FRESHET=$(CURDIR)/bin/freshet FRESHET_TOOLS=$(TOOLS) go test -tags integration -p 1 -count 1 -timeout 30m ./cmd/freshet/... ./storage/cloud/...

# Puts a server with the race detector under concurrent load: as one process, and then as a cluster.
integration-race:
	go build -race -o bin/freshet-race ./cmd/freshet
	FRESHET=$(CURDIR)/bin/freshet-race go test -tags integration -count 1 -run TestConcurrentUse ./cmd/freshet -require-race -concurrent-for $(RACE_LOAD)

# Each part can be run alone. Together they take a little over an hour.
bench: bench-flink bench-scale bench-server bench-costs bench-bucket bench-steady

bin/nexmark: build
	go build -o bin/nexmark ./cmd/nexmark

bench-flink: bin/nexmark
	.ci/install $(TOOLS) flink
	bin/nexmark bench --events $(EVENTS) --python $(TOOLS)/flink/bin/python

bench-scale: bin/nexmark
	bin/nexmark cores --events $(EVENTS)
	bin/nexmark growth --events 20000000
	bin/nexmark memory --events 20000000
	bin/nexmark state

BENCHMARK = FRESHET=$(CURDIR)/bin/freshet FRESHET_TOOLS=$(TOOLS) go test -tags integration -run '^$$' -timeout 1h ./cmd/freshet

bench-server: build
	.ci/install $(TOOLS) stores clients parquet
	$(BENCHMARK) -bench . -skip 'SteadyUpdates|$(COSTS)|$(BUCKET)'

COSTS = ChangeCosts|IdleTables|LargeCopy
BUCKET = SlowBucket|PastMemory

bench-costs: build
	$(BENCHMARK) -bench '$(COSTS)'

bench-bucket: bin/nexmark
	.ci/install $(TOOLS) stores
	$(BENCHMARK) -bench '$(BUCKET)'

bench-steady: build
	$(BENCHMARK) -bench SteadyUpdates

clean:
	rm -rf bin dist
