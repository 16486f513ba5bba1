# The workloads for `-e lock`.

LOCKS := $(OUT)/workloads/locks
LOCKS_BUILDS := $(addprefix $(LOCKS)/,glibc glibc-stripped musl musl-stripped)
WORKLOADS += $(LOCKS_BUILDS) $(LOCKS)/rust $(LOCKS)/rust-stripped $(LOCKS)/Contend.class

$(LOCKS)/musl $(LOCKS)/musl-stripped: NATIVE_CC = $(WORKLOAD_MUSL)
$(LOCKS)/musl: VARIANT := -static
$(LOCKS)/glibc-stripped $(LOCKS)/musl-stripped: VARIANT := -static -s
$(LOCKS_BUILDS): tests/workloads/locks/contend.c tests/workloads/native/spin.h
	$(build-native)

$(LOCKS)/rust-stripped: VARIANT := -C strip=symbols
$(LOCKS)/rust $(LOCKS)/rust-stripped: tests/workloads/locks/contend.rs
	@mkdir -p $(@D)
	$(call say,RUSTC)$(WORKLOAD_RUSTC) -O $(VARIANT) $< -o $@

$(LOCKS)/Contend.class: tests/workloads/locks/Contend.java
	@mkdir -p $(@D)
	$(call say,JAVAC)$(JDK)/bin/javac -J-XX:TieredStopAtLevel=1 --release 8 -g -d $(@D) $<
