# `make help` lists the targets.
export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/kubenest-io/kubenest/internal/version.stamped=$(VERSION)
GOLANGCI_LINT_VERSION := 2.12.2
GENERATED := docs/reference pkg/apis deploy/chart/files

# One package more than there are cores, since tests spend much of their time waiting for API servers.
UNIT_TEST = assets=$$(bin/lab tools) && KUBEBUILDER_ASSETS=$$assets go test -p $$(($$(getconf _NPROCESSORS_ONLN) + 1))
# The tests that need root and a lab carry this build tag.
LAB_TEST := go test -tags lab
# A lab of their own, so that they leave the one from `make lab-up` alone.
IN_LAB := bin/lab with --name test
RUN ?= .
# A count, since Go's fuzzer sometimes reports the end of a duration as a failure.
FUZZTIME ?= 30000x
PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64
DIST ?= dist
TRIMPATH ?= true

.PHONY: help build image release generate demo lab-up lab-down test test-unit test-unit-long test-race fuzz test-lab test-long test-cloud e2e bench bench-cloud bench-backup bench-leaf bench-link bench-scale lint lab-possible bin/lab bin/cloudsim bin/e2e.test bin/controller-gen

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

build: ## Build kosmosctl, node-agent and the programs that run in pods into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/kosmosctl
	GOOS=linux go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/kubenest-operator ./cmd/kubenest-cloud-controller ./cmd/kubenest-backup ./cmd/kubenest-clustertree ./cmd/kubenest-clusterlink ./node-agent

image: build ## Push Kubenest's images to REGISTRY, without Docker
	@test -n '$(REGISTRY)' || { echo 'Say where to push: make image REGISTRY=registry.example.com/kubenest' >&2; exit 2; }
	go run ./hack/image --programs bin --tag '$(VERSION)' $(if $(PLAIN_HTTP),--plain-http) '$(REGISTRY)'

release: bin/packages ## Build the programs, packages, images and chart for PLATFORMS into DIST, without Docker
	go run ./hack/release --version '$(VERSION)' --platforms '$(PLATFORMS)' --trimpath=$(TRIMPATH) --packager $< --output '$(DIST)'

generate: bin/controller-gen ## Regenerate the deep copies, the CRDs, the RBAC rules and the reference pages
	bin/controller-gen object crd paths=./pkg/apis/... output:crd:dir=deploy/chart/files/crds
	go run ./hack/apidocs deploy/chart/files/crds docs/reference/api.md
	bin/controller-gen rbac:roleName=virtual-cluster-operator 'paths=./internal/controller/...;./internal/operator' output:rbac:dir=deploy/chart/files
	bin/controller-gen rbac:roleName=clustertree,fileName=clustertree-role.yaml paths=./internal/tree/... output:rbac:dir=deploy/chart/files
	bin/controller-gen rbac:roleName=clusterlink,fileName=clusterlink-role.yaml paths=./internal/link/manager output:rbac:dir=deploy/chart/files
	go run ./hack/clireference docs/reference/kosmosctl.md

demo: lab-possible bin/lab build $(if $(CLOUD),bin/cloudsim) ## Start the lab, make a tenant with a machine, and run a pod in it; CLOUD=alibaba or azure adds load balancers
	bin/lab demo $(if $(CLOUD),--cloud '$(CLOUD)')

lab-up: lab-possible bin/lab build ## Start a host cluster with Kubenest and two free machines
	bin/lab up

lab-down: bin/lab ## Remove the lab without a trace
	bin/lab down

test: lab-possible test-unit test-lab bin/e2e.test build ## Run the unit, API-server and core end-to-end tests
	$(IN_LAB) -- bin/e2e.test -test.v -test.timeout 20m -test.skip '^TestLong'

test-unit: bin/lab ## Run the quick tests that need no lab
	$(UNIT_TEST) -skip '^TestLong' ./...

test-unit-long: bin/lab ## Run the slow tests that need no lab
	$(UNIT_TEST) -run '^TestLong' ./internal/... ./pkg/...

test-race: export CGO_ENABLED := 1
test-race: bin/lab ## Run the quick tests with the race detector, which needs a C compiler
	$(UNIT_TEST) -race -timeout 30m -skip '^TestLong' ./internal/... ./node-agent/... ./pkg/...

fuzz: ## Fuzz each of the project's parsers for FUZZTIME
	hack/fuzz.sh '$(FUZZTIME)'

test-lab: lab-possible ## Test the lab itself, and what else needs root but no cluster
	$(LAB_TEST) -count 1 -skip '^TestLong' ./test/lab/cmd/lab ./test/lab/cloudnet
	$(LAB_TEST) -count 1 -run '^TestSmallVolume' ./internal/archive/worker

test-long: lab-possible test-unit-long test-race fuzz ## Run the slow tests and stories
	$(LAB_TEST) -count 1 -run '^TestLong' ./test/lab/cmd/lab
	$(MAKE) e2e RUN='^TestLong'

# It has no time limit of its own, since a test that is cut off would not clean up.
test-cloud: ## Run the cloud contract on a real account: ACCOUNT=account.yaml CREDENTIALS=dir MACHINES=name=ip,...
	@test -n "$$ACCOUNT" || { echo 'Name the account: make test-cloud ACCOUNT=account.yaml CREDENTIALS=dir MACHINES=name=ip,...' >&2; exit 2; }
	go test -c -o bin/cloudcontract.test ./test/cloudcontract
	bin/cloudcontract.test -test.v -test.run '^TestContract$$/($(RUN))' \
	  -account "$$ACCOUNT" -credentials "$$CREDENTIALS" -machines "$$MACHINES" -client "$$CLIENT" -prune "$$PRUNE"

e2e: lab-possible bin/lab bin/e2e.test build ## Run the stories that match RUN, slow ones included
	hack/e2e.sh '$(RUN)' $(IN_LAB)

bench: lab-possible bin/lab bin/kwok build ## Make the measurements that match RUN, against baselines of the same run, and write bin/bench.json
	go build -o bin/bench ./test/bench
	$(IN_LAB) -- bin/bench --run '$(RUN)' --output bin/bench.json

bench-cloud: ## Measure only the cloud controller, which needs no lab, and write bin/bench-cloud.json
	go build -o bin/bench ./test/bench
	bin/bench --run cloud --output bin/bench-cloud.json

bench-backup: ## Measure only backups, which need no lab, and write bin/bench-backup.json
	go build -o bin/ ./test/bench ./cmd/kubenest-backup
	bin/bench --run backup --output bin/bench-backup.json

bench-leaf: bin/kwok ## Measure only pods through a leaf, which need no lab, and write bin/bench-leaf.json
	go build -o bin/ ./test/bench ./cmd/kubenest-clustertree
	bin/bench --run leaf --output bin/bench-leaf.json

bench-link: lab-possible ## Measure only ClusterLink, which needs no lab, and write bin/bench-link.json
	go build -o bin/ ./test/bench ./cmd/kubenest-clusterlink
	bin/bench --run link --output bin/bench-link.json

bench-scale: lab-possible bin/kwok ## Measure only the simulated fleet, which needs no lab, and write bin/bench-scale.json
	go build -o bin/ ./test/bench ./cmd/kubenest-operator
	bin/bench --run scale --output bin/bench-scale.json

lint: bin/golangci-lint-$(GOLANGCI_LINT_VERSION) test-alerts ## Run the linters, and check that generated files are current
	go vet -tags lab ./...
	GOOS=darwin go vet ./test/lab/cmd/lab
	$< run ./...
	go mod tidy -diff
	hack/verify-generated.sh $(GENERATED)

.PHONY: test-alerts
test-alerts: bin/lab ## Check the alert rules with promtool, and run their tests
	dir=$$(bin/lab prometheus) && "$$dir/promtool" check rules --lint-fatal deploy/chart/files/monitoring/alerts.yaml && "$$dir/promtool" test rules test/monitoring/alerts_test.yaml

# Said before anything is compiled.
lab-possible:
	@test "$$(uname -s)" = Linux -a "$$(id -u)" = 0 || { \
	  echo 'The lab needs Linux and root: it makes network namespaces, mounts and cgroups.' >&2; \
	  echo 'Run this with sudo on Linux, or install on an existing cluster: see docs/install.md.' >&2; exit 1; }

bin/lab:
	CGO_ENABLED=0 go build -o $@ ./test/lab/cmd/lab

bin/cloudsim:
	go build -o $@ ./test/cloudsim/cmd/cloudsim

bin/e2e.test: bin/lab
	$(LAB_TEST) -c -o $@ ./test/e2e

bin/controller-gen:
	go -C hack/tools build -o ../../$@ sigs.k8s.io/controller-tools/cmd/controller-gen

bin/packages: $(wildcard hack/packages/*.go hack/packages/go.*)
	go -C hack/packages build -o ../../$@ .

bin/helm: hack/helm/go.mod
	go -C hack/helm build -o ../../$@ helm.sh/helm/v4/cmd/helm

bin/kwok: hack/kwok/go.mod
	go -C hack/kwok build -o ../../$@ sigs.k8s.io/kwok/cmd/kwok

bin/golangci-lint-%:
	hack/get-golangci-lint.sh $* $@
