# The Node.js workloads: an addon without frame pointers, and a stand-in for an unknown V8.

V8 := $(OUT)/workloads/v8
V8_FLAGS := -std=gnu11 -Iinclude -O2 -g -Wall -Wextra $(WERROR) -fno-optimize-sibling-calls

WORKLOADS += $(V8)/addon.node $(V8)/future

$(V8)/addon.node: tests/workloads/v8/addon.c tests/workloads/v8/arch/$(ARCH)/other_jit.h
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(V8_FLAGS) -shared -fPIC $< -o $@

$(V8)/future: tests/workloads/v8/future.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(V8_FLAGS) -rdynamic $< -o $@
