# CORPUS is the folder of logs with known truth that the conformance checks read.
CORPUS ?= ../shared
DIST := hindcast-$(shell go env GOOS)-$(shell go env GOARCH)

.PHONY: build test race lint bench live-check pool-check litellm-drill accuracy accuracy-quick recommend-quality recommend-quality-quick conformance litellm portkey servers sources dist clean

build:
	go build -o hindcast ./cmd/hindcast

test:
	go test -timeout 30m ./...

# The live transport must be free of races, and build without cgo.
race:
	go test -race ./routing/live/... ./answer/drill
	CGO_ENABLED=0 go vet ./routing/...

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "not formatted: $$unformatted"; exit 1; }
	golangci-lint run
	go vet -tags conformance,litellm,portkey,quality,sources ./...

# Real databases and an object store, on loopback. SERVERS gets the programs that PATH lacks, through micromamba, apt and npm.
# Postgres does not run as root, and its user cannot enter root's home. ARGS takes go test's flags, such as -run.
SERVERS ?= $(if $(filter 0,$(shell id -u)),/var/cache,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))/hindcast-servers
WITH_SERVERS = PATH="$(abspath $(SERVERS))/bin:$$PATH" CHDB="$(abspath $(SERVERS))"
servers:
	internal/servers/install.sh "$(SERVERS)"

sources: servers
	$(WITH_SERVERS) go test -tags sources -count=1 -timeout 30m ./internal/sourcetest $(ARGS)

# ARGS names sections, such as ARGS=replay. PYTHON needs SimPy for the comparison with the notebook.
PYTHON ?= python3
bench: $(if $(filter sources%,$(ARGS)),servers)
	$(WITH_SERVERS) go run ./internal/bench -corpus $(abspath $(CORPUS)) -python $(PYTHON) $(ARGS)

# Real HTTP over loopback, in real time. The second needs a PYTHON with litellm and pyyaml.
live-check:
	@go run ./internal/bench $(ARGS) live

litellm-drill:
	@go run ./internal/bench -python $(PYTHON) $(ARGS) litellm

# A real llama.cpp server behind serve. LLAMA and PYTHON are in the bin folder of: micromamba create -p ./llama -c conda-forge llama.cpp gguf
LLAMA ?= llama-server
pool-check:
	@go run ./internal/bench -python $(PYTHON) -llama $(LLAMA) $(ARGS) pool

# The next two fail on any missed target. Their quick forms, which CI runs, pass
# those in internal/testbed/target/known-misses.csv if they are no worse.
# ARGS=-held-out uses the seeds that are kept for reporting.
accuracy:
	go run ./internal/testbed/accuracy $(ARGS)

# Judges recommend by the truth of synthetic worlds, against the policies in recommend/testdata/best. ARGS takes -worlds, -seeds and -keep.
recommend-quality:
	go test -tags quality -count=1 -timeout 2h -run '^TestQuality$$' -v ./recommend $(ARGS)

accuracy-quick:
	go run ./internal/testbed/accuracy -quick

recommend-quality-quick:
	go test -tags quality -count=1 -run '^TestQualityQuick$$' -v ./recommend

conformance:
	CORPUS=$(abspath $(CORPUS)) go test -tags conformance -count=1 -timeout 60m -run '^TestConformance' ./...

# Plays imported and exported configs on the real litellm.Router, against a mock on loopback.
# PYTHON must have LiteLLM 1.82.6, as from: micromamba create -p ./litellm -c conda-forge litellm=1.82.6
litellm:
	PYTHON=$(PYTHON) go test -tags litellm -count=1 -run '^TestRealLiteLLM' ./gateway/litellm

# The same on the real Portkey gateway. PORTKEY is the folder of the npm package @portkey-ai/gateway 1.15.2.
portkey:
	PORTKEY=$(abspath $(PORTKEY)) go test -tags portkey -count=1 -run '^TestRealPortkey$$' ./gateway/portkey

# DuckDB is linked through cgo, so each platform builds its own archive.
dist:
	rm -rf dist/$(DIST)
	go build -trimpath -ldflags '-s -w' -o dist/$(DIST)/ ./cmd/hindcast
	cp -R LICENSE README.md CHANGELOG.md docs dist/$(DIST)/
	tar -C dist -czf dist/$(DIST).tar.gz $(DIST)

clean:
	rm -rf hindcast dist
