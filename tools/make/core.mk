# The workloads for events, `unspool stack` and the stress tests.

CORE := $(OUT)/workloads/core
WORKLOADS += $(CORE)/waits $(CORE)/hostile $(CORE)/churn $(CORE)/Sleeper.class $(CORE)/Brief.class \
	$(CORE)/Loop.class $(CORE)/scramble.so $(CORE)/crowd $(CORE)/in_bpf $(CORE)/refusing
WORKLOADS += $(call for_arch,$(CORE)/tagged_arm64)

$(CORE)/scramble.so: VARIANT := -shared -fPIC
$(CORE)/scramble.so: tests/workloads/core/scramble.c $(wildcard tests/workloads/core/*.h)
	$(build-native)

$(CORE)/%: tests/workloads/core/%.c tests/workloads/native/spin.h $(wildcard tests/workloads/core/*.h)
	$(build-native)

$(CORE)/%.class: tests/workloads/core/%.java
	$(call say,JAVAC)javac -g -d $(@D) $<
