# The HotSpot workloads. They are built once, for Java 8, and run on every JDK.

JDK ?= /usr/lib/jvm/java-17-openjdk-$(MACHINE_ARCH:x86_64=amd64)
HOTSPOT := $(OUT)/workloads/hotspot
HOTSPOT_SOURCE := tests/workloads/hotspot

WORKLOADS += $(addprefix $(HOTSPOT)/,Demo.class libdemo.so libchain.so libmishaps.so \
	libstranger.so liballocate.so host single_step)

# One run of javac makes all the classes.
$(HOTSPOT)/Demo.class: $(wildcard $(HOTSPOT_SOURCE)/*.java)
	@mkdir -p $(@D)
	$(call say,JAVAC)$(JDK)/bin/javac -J-XX:TieredStopAtLevel=1 --release 8 -g -d $(@D) $^

JNI_FLAGS = -std=gnu11 -D_GNU_SOURCE -O2 -g -Wall -Wextra $(WERROR) -fomit-frame-pointer \
	-fno-optimize-sibling-calls -Iinclude -isystem $(JDK)/include -isystem $(JDK)/include/linux

$(HOTSPOT)/lib%.so: $(HOTSPOT_SOURCE)/%.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(JNI_FLAGS) -shared -fPIC $< -o $@

$(HOTSPOT)/libchain.so: $(HOTSPOT_SOURCE)/arch/$(ARCH)/chain.h

$(HOTSPOT)/host: $(HOTSPOT_SOURCE)/host.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(JNI_FLAGS) $< -o $@

$(HOTSPOT)/single_step: $(OUT)/obj/$(HOTSPOT_SOURCE)/single_step.o $(LIB)
	@mkdir -p $(@D)
	$(call say,LD)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# The table in docs/hotspot.md. It needs Maven, to get async-profiler.
.PHONY: hotspot-accuracy
hotspot-accuracy: testable
	$(Q)tools/matrix/hotspot.sh 8 11 21 25
	$(Q)UNSPOOL_BUILD=$(OUT) $(PYTHON) tools/hotspot_accuracy.py $(ARGS)
