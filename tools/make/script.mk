# The workloads of `unspool trace`, built without frame pointers.

SCRIPT_WORKLOADS := $(OUT)/workloads/script
WORKLOADS += $(SCRIPT_WORKLOADS)/calls

$(SCRIPT_WORKLOADS)/%: tests/workloads/script/%.c
	@mkdir -p $(@D)
	$(call say,CC)gcc $(NATIVE_FLAGS) -pthread $< -o $@

WORKLOADS += $(SCRIPT_WORKLOADS)/Writer.class

$(SCRIPT_WORKLOADS)/%.class: tests/workloads/script/%.java
	@mkdir -p $(@D)
	$(call say,JAVAC)$(JDK)/bin/javac -J-XX:TieredStopAtLevel=1 --release 8 -d $(@D) $<
