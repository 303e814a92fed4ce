.PHONY: build test test-all lint bench

build:
	go build -o bin/millrace ./cmd/millrace

# Results depend on the servers, which Go's test cache cannot see.
test:
	scripts/with-servers.sh go test -count=1 ./...

test-all: test
	scripts/with-servers.sh --newest go test -count=1 ./...

lint:
	go vet ./...
	scripts/lint.sh run ./...

bench: build
	scripts/with-servers.sh --bench go run ./bench $(ARGS)
