# The workloads for `-e malloc`.

FAMILY := $(OUT)/workloads/malloc/family
FAMILY_CXX := $(FAMILY) $(addprefix $(FAMILY)-,static stripped jemalloc jemalloc-static tcmalloc)
FAMILY_MUSL := $(FAMILY)-musl $(FAMILY)-musl-static
WORKLOADS += $(FAMILY_CXX) $(FAMILY_MUSL)

$(FAMILY_CXX): NATIVE_CC = $(WORKLOAD_CXX)
$(FAMILY_CXX): NATIVE_FLAGS = -std=gnu++17 -O2 -g -Wall -Wextra $(WERROR) -fno-optimize-sibling-calls -fno-builtin
$(FAMILY_MUSL): NATIVE_CC = $(WORKLOAD_MUSL)
$(FAMILY)-static $(FAMILY)-musl-static: VARIANT := -static
$(FAMILY)-stripped: VARIANT := -static -s
$(FAMILY)-jemalloc: VARIANT := -Wl,--whole-archive -l:libjemalloc_pic.a -Wl,--no-whole-archive
$(FAMILY)-jemalloc-static: VARIANT := -static -Wl,--whole-archive -ljemalloc -Wl,--no-whole-archive
$(FAMILY)-tcmalloc: VARIANT := -static -Wl,--whole-archive -ltcmalloc_minimal -Wl,--no-whole-archive
$(FAMILY_CXX) $(FAMILY_MUSL): tests/workloads/malloc/family.c
	$(build-native)

CHURN := $(OUT)/workloads/malloc/churn
WORKLOADS += $(CHURN) $(CHURN)-jemalloc
BENCH_WORKLOADS += $(CHURN)-musl
$(CHURN)-musl: NATIVE_CC = $(WORKLOAD_MUSL)
$(CHURN)-jemalloc: VARIANT := -Wl,-u,malloc -l:libjemalloc_pic.a -Wl,--no-as-needed -lm
$(CHURN) $(CHURN)-musl $(CHURN)-jemalloc: tests/workloads/malloc/churn.c
	$(build-native)

WORKLOADS += $(OUT)/workloads/malloc/Buffers.class
$(OUT)/workloads/malloc/Buffers.class: tests/workloads/malloc/Buffers.java
	@mkdir -p $(@D)
	$(call say,JAVAC)$(JDK)/bin/javac -J-XX:TieredStopAtLevel=1 --release 8 -g -d $(@D) $<
