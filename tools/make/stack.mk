# The workloads that `unspool stack` must read and leave alone.

STACK := $(OUT)/workloads/stack
WORKLOADS += $(addprefix $(STACK)/,blocked_calls threads restless sleepers \
	sleepers-unoptimized sleepers-clang sleepers-no-tables Waits.class libwaits.so)

$(STACK)/sleepers $(STACK)/sleepers-clang: VARIANT := -fno-omit-frame-pointer
$(STACK)/sleepers-clang: NATIVE_CC = $(WORKLOAD_CLANG)
$(STACK)/sleepers-unoptimized: VARIANT := -O0 -fno-omit-frame-pointer
$(STACK)/sleepers-no-tables: VARIANT := $(NO_CFI) -g0 -fno-omit-frame-pointer
$(STACK)/sleepers-%: tests/workloads/stack/sleepers.c tests/workloads/native/spin.h
	$(build-native)

$(STACK)/libwaits.so: VARIANT := -shared -fPIC
$(STACK)/libwaits.so: tests/workloads/stack/waits_jni.c
	$(build-native)

$(STACK)/%: tests/workloads/stack/%.c tests/workloads/native/spin.h
	$(build-native)

$(STACK)/%.class: tests/workloads/stack/%.java
	$(call say,JAVAC)javac -g -d $(@D) $<
