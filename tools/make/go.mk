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
