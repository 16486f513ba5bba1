# The workloads for `-e exception`: one program, with each C++ runtime and way of linking it.

THROWS := $(OUT)/workloads/exceptions/throws
THROWS_BUILDS := $(foreach runtime,gnu llvm,$(addprefix $(THROWS)-$(runtime)-,shared static stripped))
WORKLOADS += $(THROWS_BUILDS)

$(THROWS)-gnu-%: THROWS_CXX = $(WORKLOAD_CXX)
$(THROWS)-llvm-%: THROWS_CXX = $(WORKLOAD_CLANGXX) -stdlib=libc++ \
	$(if $(IS_CROSS),-L$(WORKLOAD_ROOT)/usr/lib/llvm-14/lib)
$(THROWS)-%-static: VARIANT := -static
$(THROWS)-%-stripped: VARIANT := -static -s
$(THROWS_BUILDS): tests/workloads/exceptions/throws.cc
	@mkdir -p $(@D)
	$(call say,CXX)$(THROWS_CXX) -O2 -fno-optimize-sibling-calls -Wall -Wextra $(WERROR) $(VARIANT) $< -o $@
