# The Python workloads: an extension, and programs that embed Debian's interpreter.

CPYTHON := $(OUT)/workloads/cpython
CPYTHON_CONFIG = $(WORKLOAD_ROOT)/usr/bin/python3-config
CPYTHON_FLAGS := -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) -fno-optimize-sibling-calls
CPYTHON_HEADERS = $(patsubst -I%,-isystem %,$(shell $(CPYTHON_CONFIG) --includes))

WORKLOADS += $(addprefix $(CPYTHON)/,extension.so lines.so host-shared host-static)

$(CPYTHON)/extension.so: tests/workloads/cpython/extension.c tests/workloads/native/spin.h
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(CPYTHON_FLAGS) -shared -fPIC $< -o $@

# Our decoder of line tables, for each interpreter to compare with its own.
$(CPYTHON)/lines.so: user/runtime/cpython/lines.c user/runtime/cpython/lines.h
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(CPYTHON_FLAGS) $(INCLUDES) -shared -fPIC $< -o $@

$(CPYTHON)/host-shared: EMBED = $(shell $(CPYTHON_CONFIG) --embed --ldflags)
# It exports no symbol, so only its own symbol table says what it holds.
$(CPYTHON)/host-static: EMBED = -no-pie -Wl,-S \
	$(firstword $(wildcard $(shell $(CPYTHON_CONFIG) --configdir)/libpython3.??.a)) -lexpat -lz -lm
$(CPYTHON)/host-%: tests/workloads/cpython/host.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(CPYTHON_FLAGS) $(CPYTHON_HEADERS) $< $(EMBED) -o $@
