# The Ruby workloads: an extension, and a program that embeds Debian's interpreter.

RUBY_WORKLOADS := $(OUT)/workloads/ruby
RUBY_FLAGS := -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) -fno-optimize-sibling-calls

WORKLOADS += $(addprefix $(RUBY_WORKLOADS)/,extension.so host)

$(RUBY_WORKLOADS)/extension.so: tests/workloads/ruby/extension.c tests/workloads/native/spin.h
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(RUBY_FLAGS) -shared -fPIC $< -o $@

$(RUBY_WORKLOADS)/host: tests/workloads/ruby/host.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) $(RUBY_FLAGS) $< $(shell /usr/bin/ruby -e 'print RbConfig::CONFIG["LIBRUBYARG"]') -o $@
