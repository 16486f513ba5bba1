# The workloads of `unspool trace`, built without frame pointers.

SCRIPT_WORKLOADS := $(OUT)/workloads/script
WORKLOADS += $(call for_arch,$(SCRIPT_WORKLOADS)/calls $(SCRIPT_WORKLOADS)/calls-no-anchors-arm64)

# With section anchors, GCC names a variable in a USDT note by a label that the file does not keep.
$(SCRIPT_WORKLOADS)/calls-no-anchors-arm64: tests/workloads/script/calls.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(NATIVE_FLAGS) -fno-section-anchors -pthread $< -o $@

$(SCRIPT_WORKLOADS)/%: tests/workloads/script/%.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(NATIVE_FLAGS) -pthread $< -o $@

WORKLOADS += $(SCRIPT_WORKLOADS)/Writer.class $(SCRIPT_WORKLOADS)/Walker.class

$(SCRIPT_WORKLOADS)/%.class: tests/workloads/script/%.java
	@mkdir -p $(@D)
	$(call say,JAVAC)$(JDK)/bin/javac -J-XX:TieredStopAtLevel=1 --release 8 -d $(@D) $<

# The same returns as different compilers and linkers lay them out. The stripped one keeps only the
# names that tests probe, so its cold parts have none.
RETURNS := $(SCRIPT_WORKLOADS)/returns
RETURNS_SOURCE := tests/workloads/script/returns
RETURNS_BUILDS := $(addprefix $(RETURNS)-,gcc clang fixed stripped)
WORKLOADS += $(RETURNS_BUILDS) $(RETURNS)-go $(RETURNS)-go-stripped $(RETURNS)-rust

RETURNS_PROTECTION_x86_64 := -fcf-protection
RETURNS_PROTECTION_arm64 := -mbranch-protection=standard
$(RETURNS_BUILDS): RETURNS_CXX = $(WORKLOAD_CXX)
$(RETURNS)-clang: RETURNS_CXX = $(WORKLOAD_CLANGXX)
$(RETURNS)-fixed: RETURNS_CXX = $(WORKLOAD_CXX) -fno-pie -no-pie $(RETURNS_PROTECTION_$(ARCH))
$(RETURNS)-stripped: RETURNS_CXX = $(WORKLOAD_CXX) -fno-plt -s -Wl,--export-dynamic-symbol='t_*'

$(RETURNS_BUILDS): $(RETURNS_SOURCE).cc $(RETURNS_SOURCE)_$(ARCH).S tests/workloads/script/tally.h
	@mkdir -p $(@D)
	$(call say,CXX)$(RETURNS_CXX) -O2 -Wall $(WERROR) -fno-builtin -pthread $(filter-out %.h,$^) -o $@

$(RETURNS)-go-stripped: GO_STRIP = -ldflags='-s -w'
$(RETURNS)-go $(RETURNS)-go-stripped: $(RETURNS_SOURCE).go
	$(call say,GO)$(WORKLOAD_GO_ENV) CGO_ENABLED=0 go build $(GO_STRIP) -o $@ $<

$(RETURNS)-rust: $(RETURNS_SOURCE).rs
	@mkdir -p $(@D)
	$(call say,RUSTC)$(WORKLOAD_RUSTC) -O $< -o $@
