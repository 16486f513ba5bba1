# `make demo` profiles a Java and JNI program on a stock JVM, and prints its stacks.

.PHONY: demo
demo:
	$(call need,build hotspot)
	$(Q)$(MAKE) all $(OUT)/workloads/hotspot/Demo.class $(OUT)/workloads/hotspot/libdemo.so
	$(Q)tools/demo.sh $(OUT) $(JDK)
