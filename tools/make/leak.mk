# The workloads for `-e leak` and leaks.bt.

LEAK := $(OUT)/workloads/leak
LEAK_SOURCE := tests/workloads/leak
WORKLOADS += $(addprefix $(LEAK)/,holds holds-musl signing.so libsigning.so Server.class)

$(LEAK)/holds-musl: NATIVE_CC = $(WORKLOAD_MUSL)
$(LEAK)/holds $(LEAK)/holds-musl: $(LEAK_SOURCE)/holds.c tests/workloads/native/spin.h
	$(build-native)

$(LEAK)/signing.so: $(LEAK_SOURCE)/signing.c $(LEAK_SOURCE)/signature.h
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(CPYTHON_FLAGS) $(CPYTHON_HEADERS) -shared -fPIC $< -o $@

$(LEAK)/libsigning.so: $(LEAK_SOURCE)/signing_jni.c $(LEAK_SOURCE)/signature.h
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(JNI_FLAGS) -shared -fPIC $< -o $@

$(LEAK)/Server.class: $(LEAK_SOURCE)/Server.java
	@mkdir -p $(@D)
	$(call say,JAVAC)$(JDK)/bin/javac -J-XX:TieredStopAtLevel=1 --release 8 -g -d $(@D) $<
