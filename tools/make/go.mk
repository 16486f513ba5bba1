# The workload of the tests of goroutines.
GO_WAITS_SOURCE := tests/workloads/object/go_waits
WORKLOADS += $(OUT)/workloads/object/go-waits

$(OUT)/workloads/object/go-waits: $(wildcard $(GO_WAITS_SOURCE)/*)
	@mkdir -p $(@D)
	$(call say,GO)cd $(GO_WAITS_SOURCE) && env -u GOROOT CGO_ENABLED=0 \
		$(DEBIAN_GO) build -buildvcs=false -ldflags='-s -w' -o $(abspath $@)
