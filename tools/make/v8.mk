# The Node.js workloads' addon. It has no frame pointers, and its calls stay calls.

WORKLOADS += $(OUT)/workloads/v8/addon.node

$(OUT)/workloads/v8/addon.node: tests/workloads/v8/addon.c
	@mkdir -p $(@D)
	$(call say,CC)gcc -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) -fno-optimize-sibling-calls \
		-shared -fPIC $< -o $@
