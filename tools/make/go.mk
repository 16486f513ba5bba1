# The workload of the tests of goroutines.
GO_WAITS_SOURCE := tests/workloads/object/go_waits
WORKLOADS += $(OUT)/workloads/object/go-waits

$(OUT)/workloads/object/go-waits: $(wildcard $(GO_WAITS_SOURCE)/*)
	@mkdir -p $(@D)
	$(call say,GO)cd $(GO_WAITS_SOURCE) && env -u GOROOT $(WORKLOAD_GO_ENV) CGO_ENABLED=0 \
		$(DEBIAN_GO) build -buildvcs=false -ldflags='-s -w' -o $(abspath $@)

# The workload of `-e alloc`: with Go's memory profile, and with it turned off by the linker.
GO_ALLOCATES_SOURCE := tests/workloads/object/go_allocates
GO_ALLOCATES := $(addprefix $(OUT)/workloads/object/go-allocates-,profiled unprofiled)
WORKLOADS += $(GO_ALLOCATES)

$(GO_ALLOCATES): $(OUT)/workloads/object/go-allocates-%: $(wildcard $(GO_ALLOCATES_SOURCE)/*)
	@mkdir -p $(@D)
	$(call say,GO)cd $(GO_ALLOCATES_SOURCE) && env -u GOROOT $(WORKLOAD_GO_ENV) CGO_ENABLED=0 \
		$(DEBIAN_GO) build -buildvcs=false -tags $* -ldflags='-s -w' -o $(abspath $@)

# The guest of another architecture has no Go, so these are built for it by the newest one here.
GO_NEWEST := $(addprefix $(OUT)/workloads/object/,go-chain-newest go-waits-newest gofmt)
WORKLOADS += $(if $(IS_CROSS),$(GO_NEWEST))
go_build_newest = env -u CFLAGS $(WORKLOAD_GO_ENV) CGO_ENABLED=1 go build -buildvcs=false -o $(abspath $@)

$(OUT)/workloads/object/go-chain-newest: $(wildcard tests/workloads/object/go/*)
	@mkdir -p $(@D)
	$(call say,GO)cd $(<D) && $(go_build_newest) -buildmode=pie -ldflags=-w

$(OUT)/workloads/object/go-waits-newest: $(wildcard $(GO_WAITS_SOURCE)/*)
	@mkdir -p $(@D)
	$(call say,GO)cd $(<D) && $(go_build_newest) -ldflags='-s -w -linkmode=external'

$(OUT)/workloads/object/gofmt:
	@mkdir -p $(@D)
	$(call say,GO)$(go_build_newest) -ldflags='-s -w' cmd/gofmt
