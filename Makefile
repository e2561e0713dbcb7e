# backtrail is one static binary, so nothing here uses cgo but the race detector.
export CGO_ENABLED = 0
# The property tests try the same cases each time; make test RAPID_SEED=0 draws new ones.
export RAPID_SEED = 1

LINT = build/tools/golangci-lint
NFPM = build/tools/nfpm
TSC = build/tools/node_modules/.bin/tsc
# A page is a folder of scripts, which share one scope with those of the base.
PAGE_BASE = internal/page/base/
PAGES = $(filter-out $(PAGE_BASE),$(sort $(dir $(shell find internal report -name '*.js' -not -path '*/testdata/*'))))

# make bench BENCH=Core SCALE=10 runs some of the benchmarks, on larger inputs.
BENCH = .
SCALE = 1
# make fuzz runs every fuzz target for this long.
FUZZTIME = 5m
# make dist TARGETS=linux-armv5 builds part of the release.
TARGETS =

.PHONY: build demo test packages lint lint-pages race bench fuzz dist clean

build:
	go build -trimpath -o build/backtrail ./cmd/backtrail

demo: build
	@command -v $(CC) >/dev/null || tools/install-packages gcc libc6-dev
	$(CC) -g -o build/null_write examples/null_write.c
	@# The example must die of SIGSEGV, which is status 139.
	build/backtrail run -- build/null_write || test $$? = 139

test: packages lint race $(NFPM)
	BACKTRAIL_TEST_STRICT=1 go test -count=1 -timeout 60m ./...

packages:
	@tools/install-packages $$(sed 's/#.*//' tools/packages.txt)

lint: $(LINT) lint-pages
	$(LINT) run
	GOOS=windows $(LINT) run . ./cmd/... ./report/... ./internal/...

lint-pages: $(TSC)
	for page in $(PAGES); do \
		$(TSC) --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2023 --lib es2023,dom,dom.iterable $(PAGE_BASE)*.js $$page*.js || exit; \
	done

race: packages
	BACKTRAIL_TEST_STRICT=1 CGO_ENABLED=1 go test -race -count=1 -timeout 60m . ./report/... ./internal/...

bench: packages
	BACKTRAIL_TEST_STRICT=1 SCALE=$(SCALE) go test ./bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 4h

fuzz: packages
	tools/fuzz-all $(FUZZTIME)

dist: $(NFPM)
	rm -rf dist
	go run ./packaging $(TARGETS)

clean:
	rm -rf build dist

$(LINT): tools/go.mod
	@echo "Building golangci-lint, which takes a few minutes the first time."
	cd tools && go build -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

$(NFPM): packaging/nfpm/go.mod
	cd packaging/nfpm && go build -o ../../$@ github.com/goreleaser/nfpm/v2/cmd/nfpm

$(TSC):
	@command -v npm >/dev/null || tools/install-packages npm
	npm install --silent --no-audit --no-fund --prefix build/tools typescript@5.9.3
