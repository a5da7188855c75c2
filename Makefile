# Go, make and a C compiler are all that build, run and test need.

VERSION ?= $(shell git describe --tags --dirty 2>/dev/null || echo 0.1.0-dev)
CORPUS  ?= ../shared/conformance
TOOLS   ?= $(HOME)/.cache/freshet-tools
EVENTS  ?= 2000000
SEEDS   ?= 1..200

export PATH := $(PATH):$(TOOLS)/bin

.PHONY: build run demo test lint sim sim-mutants conformance integration bench clean

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/freshet ./cmd/freshet

run: build
	bin/freshet start

demo: build
	bin/freshet demo

test:
	go test ./...

lint:
	.ci/install $(TOOLS) lint
	go vet -tags integration ./...
	go run ./sim/determinism/check ./...
	golangci-lint run

sim: build
	bin/freshet sim --seeds $(SEEDS)

sim-mutants:
	go run ./sim/mutants

conformance: build
	.ci/conformance $(CORPUS)

integration: build
	.ci/install $(TOOLS) stores clients
	FRESHET=$(CURDIR)/bin/freshet FRESHET_TOOLS=$(TOOLS) go test -tags integration -p 1 -count 1 -timeout 30m ./cmd/freshet/... ./storage/cloud/...

bench: build
	.ci/install $(TOOLS) flink
	go build -o bin/nexmark ./cmd/nexmark
	bin/nexmark bench --events $(EVENTS) --python $(TOOLS)/flink/bin/python

clean:
	rm -rf bin
