# The workloads for perf maps, jitdumps, debug descriptors, ART and the toy runtime.

JIT := $(OUT)/workloads/jit
JIT_SOURCE := tests/workloads/jit
JIT_FLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -g -Wall -Wextra $(WERROR) -fomit-frame-pointer \
	-fno-optimize-sibling-calls
JIT_HEADERS := $(wildcard $(JIT_SOURCE)/*.h)

WORKLOADS += $(addprefix $(JIT)/,toy toy-static flood interpreter art_host chain.ll chain.beam Demo.dex)

$(JIT)/toy $(JIT)/flood $(JIT)/art_host: $(JIT)/%: $(JIT_SOURCE)/%.c $(JIT_HEADERS)
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(JIT_FLAGS) $< -o $@

$(JIT)/toy-static: $(JIT_SOURCE)/toy.c $(JIT_HEADERS)
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(JIT_FLAGS) -static $< -o $@

WORKLOADS += $(call for_arch,$(JIT)/art_methods_arm64)
$(JIT)/art_methods_arm64: $(addprefix $(JIT_SOURCE)/art_methods_arm64,.c .S) $(JIT_HEADERS)
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(JIT_FLAGS) $(filter-out %.h,$^) -o $@

WORKLOADS += $(if $(UNPORTED),$(JIT)/unported)
$(JIT)/unported: $(JIT_SOURCE)/unported.c $(JIT_HEADERS)
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(JIT_FLAGS) -shared -fPIC $< -o $(@D)/libunported.so
	$(Q)$(WORKLOAD_CC) $(JIT_FLAGS) -DLAUNCHER $< -L$(@D) -lunported -Wl,-rpath,'$$ORIGIN' -o $@

$(JIT)/interpreter: tests/toy_runtime/interpreter.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(JIT_FLAGS) -rdynamic $< -o $@

$(JIT)/chain.ll: $(JIT_SOURCE)/chain.c
	@mkdir -p $(@D)
	$(call say,CLANG)$(WORKLOAD_CLANG) $(JIT_FLAGS) -S -emit-llvm $< -o $@

$(JIT)/chain.beam: $(JIT_SOURCE)/chain.erl
	@mkdir -p $(@D)
	$(call say,ERLC)erlc -o $(@D) $<

$(JIT)/Demo.dex: $(JIT_SOURCE)/Demo.smali
	@mkdir -p $(@D)
	$(call say,SMALI)smali assemble -o $@ $<
