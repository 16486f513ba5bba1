# Builds build/unspool. Tests, benchmarks and packages have their rules in tools/make/.

VERSION := 0.1.0
include tools/make/arch.inc
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CCACHE ?= $(shell command -v ccache)
CFLAGS ?= -O2 -g

ifeq ($(filter -j%,$(MAKEFLAGS))$(filter-out 0,$(MAKELEVEL)),)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $(patsubst $(OUT)/%,%,$@) >&2;)

# Installs what is missing from these lists in tools/packages/. Compiling comes in a later step.
need = $(Q)tools/deps.sh $(1:%=tools/packages/%.txt)
PACKAGE_LISTS := $(filter-out cross-%,$(basename $(notdir $(wildcard tools/packages/*.txt))))

# WERROR=-Werror makes warnings fatal, as they are in CI.
WARNINGS := -Wall -Wextra -Wshadow -Wvla $(WERROR)
INCLUDES := -Iinclude -Iuser -Ibpf -I$(OUT)/gen
HOST_FLAGS = -std=gnu11 -D_GNU_SOURCE -DFOR_$(ARCH) -DUNSPOOL_VERSION='"$(VERSION)"' $(WARNINGS) $(INCLUDES) \
	-fno-strict-aliasing -fdebug-prefix-map=$(CURDIR)=. $(CPPFLAGS) $(CFLAGS)
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -DFOR_$(ARCH) $(WARNINGS) -Iinclude -Ibpf \
	-fno-strict-aliasing -fdebug-prefix-map=$(CURDIR)=. -idirafter $(SYSROOT)/usr/include/$(TRIPLET)
LIBS := -Wl,--as-needed -lbpf -ldw -lelf -lzstd -lz -llzma -liberty -lxxhash -lcapstone -ljansson \
	-lexpat -lncursesw -ltinfo -lprotobuf-c -lcurl -lmicrohttpd -lm -pthread

# Of some files, those that are not of a runtime that this architecture lacks: include/runtimes.h.
UNPORTED := $(shell awk '$$3 == "NOT_PORTED" { sub("_PORT$$", "", $$2); print tolower($$2) }' \
	include/arch/$(ARCH)/ports.h)
is_unported = $(filter $(UNPORTED),$(subst /, ,$(subst _, ,$(basename $(1)))))
ported = $(foreach file,$(call for_arch,$(1)),$(if $(call is_unported,$(file)),,$(file)))

# These are compiled for BPF and for the host.
STEP_SOURCES := $(call ported,$(filter-out bpf/copy/copy.c,$(wildcard bpf/copy/*.c bpf/unwind/*.c)))
BPF_SOURCES := $(call ported,$(wildcard bpf/*.c bpf/hooks/*.c)) bpf/copy/copy.c $(STEP_SOURCES)
CMD_SOURCES := $(sort $(wildcard user/cmd/*.c))
STATIC_SOURCES := $(sort $(wildcard user/static/*.c))
LIB_SOURCES := $(filter-out $(CMD_SOURCES) $(STATIC_SOURCES) $(wildcard user/runtime/*/unported.c),\
	$(call ported,$(shell find user -name '*.c'))) $(STEP_SOURCES)
LIB_SOURCES += $(patsubst %,user/runtime/%/unported.c,common $(UNPORTED))

BPF_OBJECTS := $(BPF_SOURCES:%.c=$(OUT)/bpf/%.o)
BASIC_OBJECTS := $(BPF_SOURCES:%.c=$(OUT)/bpf/basic/%.o)
CMD_OBJECTS := $(CMD_SOURCES:%.c=$(OUT)/obj/%.o)
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(OUT)/obj/%.o)
BPF_IMAGES := $(patsubst %,$(OUT)/gen/%.bpf.o,unspool basic dispatch cookie peek)
LIB := $(OUT)/libunspool.a

PROTOS := $(sort $(wildcard user/*/*.proto user/runtime/*/*.proto))
GENERATED := $(patsubst %.proto,$(OUT)/gen/%.pb-c.h,$(notdir $(PROTOS)))
PROTO_OBJECTS := $(GENERATED:%.h=$(OUT)/obj/%.o)
GENERATED += $(OUT)/gen/header_constants.h
vpath %.proto $(dir $(PROTOS))

# The files in tools/make/ add the programs that tests run.
WORKLOADS :=

.PHONY: all deps clean workloads unit-tests
all: $(OUT)/unspool

include $(sort $(wildcard tools/make/*.mk))

deps:
	$(call need,$(PACKAGE_LISTS))

$(OUT)/bpf/%.o: %.c
	@mkdir -p $(@D)
	$(call say,BPF)$(CCACHE) $(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

# The same sources for older verifiers: see "Two builds for the kernel" in docs/architecture.md.
$(OUT)/bpf/basic/%.o: %.c bpf/pass_slots.awk
	@mkdir -p $(@D)
	$(call say,BPF)$(CLANG) $(BPF_FLAGS) -DBASIC_BPF -MMD -MP -MT $@ -E $< -o $(@:.o=.i)
	$(Q)awk -f bpf/pass_slots.awk $(@:.o=.i) >$(@:.o=.c)
	$(Q)$(CCACHE) $(CLANG) $(BPF_FLAGS) -c $(@:.o=.c) -o $@

$(OUT)/gen/unspool.bpf.o: $(BPF_OBJECTS)
$(OUT)/gen/basic.bpf.o: $(BASIC_OBJECTS)
$(OUT)/gen/dispatch.bpf.o: $(OUT)/bpf/bpf/dispatch/dispatch.o
$(OUT)/gen/cookie.bpf.o: $(OUT)/bpf/bpf/dispatch/cookie.o
$(OUT)/gen/peek.bpf.o: $(OUT)/bpf/basic/bpf/peek/peek.o
$(BPF_IMAGES):
	@mkdir -p $(@D)
	$(call say,BPFLD)$(BPFTOOL) gen object $@ $^

$(OUT)/gen/%.pb-c.c $(OUT)/gen/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	$(call say,PROTO)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(OUT)/gen/scripts.bin: $(sort $(wildcard tools/scripts/*.bt)) tools/scripts
	@mkdir -p $(@D)
	$(call say,GEN)for script in $(filter %.bt,$^); do \
		printf '%s\0' $$(basename $$script .bt) && cat $$script && printf '\0' || exit; done >$@

# The names in the C library's headers that scripts can use. MAP_FAILED and SIGSTKSZ are no numbers.
CONSTANT_PREFIXES := AF|PF|SOCK|SOL|SO|MSG|SHUT|IPPROTO|IP|IPV6|TCP|ETH_P|O|AT|F|FD|SEEK|PROT|MAP|MADV|MS
CONSTANT_PREFIXES := $(CONSTANT_PREFIXES)|MREMAP|CLONE|SCHED|SA|FUTEX|CAP|__NR
CONSTANT_NAMES := ($(CONSTANT_PREFIXES))_[A-Za-z0-9_]+|(E|SIG|POLL|S_I)[A-Z0-9]+|EPOLL_[A-Z_]+|[RWX]_OK|(PATH|NAME)_MAX
$(OUT)/gen/header_constants.h: user/script/constant_headers.h
	@mkdir -p $(@D)
	$(call say,GEN)$(CC) -D_GNU_SOURCE -E -dM $< | sed -En 's/^#define ($(CONSTANT_NAMES)) .*/X(\1)/p' | \
		grep -Ev 'MAP_FAILED|SIGSTKSZ|SIGRT|PACKED|__NR_(syscalls|arch_specific)' | sort >$@

# For a machine that has no terminfo files. The first stands in for all terminals of other names.
TERMINALS := xterm-256color linux rxvt screen screen-256color tmux tmux-256color vt100 vt220 xterm
$(OUT)/gen/terminals.txt:
	@mkdir -p $(@D)
	$(call say,GEN)for name in $(TERMINALS); do \
		printf '%s ' $$name && infocmp -A /lib/terminfo -0 -q -Q2 $$name || exit; done >$@

# The assembler includes these files, which ccache cannot see.
$(OUT)/obj/user/kernel/image.o: $(BPF_IMAGES)
$(OUT)/obj/user/export/html.o: $(wildcard user/export/flamegraph/*)
$(OUT)/obj/user/cmd/completion.o: $(addprefix user/cmd/completion.,bash zsh fish)
$(OUT)/obj/user/kernel/image.o $(OUT)/obj/user/export/html.o: private CCACHE :=
$(OUT)/obj/user/cmd/completion.o: private CCACHE :=
$(OUT)/obj/user/script/bundled.o: $(OUT)/gen/scripts.bin
$(OUT)/obj/user/script/preprocess.o: user/script/prelude.bt
$(OUT)/obj/user/script/preprocess.o: private CCACHE :=
$(OUT)/obj/user/tui/terminals.o: $(OUT)/gen/terminals.txt
$(OUT)/obj/user/script/bundled.o $(OUT)/obj/user/tui/terminals.o: private CCACHE :=

$(OUT)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(call say,CC)$(CCACHE) $(CC) $(HOST_FLAGS) -Wa,-I$(OUT)/gen -MMD -MP -c $< -o $@

$(LIB): $(LIB_OBJECTS) $(PROTO_OBJECTS)
	$(Q)rm -f $@
	$(call say,AR)$(AR) rcsT $@ $^

$(OUT)/unspool: $(CMD_OBJECTS) $(LIB)
	$(call say,LD)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

UNIT_TESTS := $(patsubst %.c,$(OUT)/%,\
	$(call ported,$(wildcard tests/unit/*_test.c tests/replay/*_test.c)))
OTHER_REPLAY := $(OUT)/for-$(OTHER_ARCH)/replay_test
UNIT_TESTS += $(OTHER_REPLAY)
unit-tests: $(UNIT_TESTS)
workloads: $(WORKLOADS)

$(OUT)/tests/%_test: $(OUT)/obj/tests/%_test.o $(LIB)
	@mkdir -p $(@D)
	$(call say,LD)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

# The other architecture's steps, compiled to run on this one, replay its captures with no guest.
.PHONY: $(OTHER_REPLAY)
$(OTHER_REPLAY):
	$(Q)$(MAKE) -s ARCH=$(OTHER_ARCH) RUNS_ON=$(ARCH) OUT=$(@D) $@

REPLAY_SOURCES := tests/replay/replay_test.c $(filter bpf/unwind/%,$(STEP_SOURCES)) \
	$(wildcard user/base/*.c) \
	$(patsubst %,user/os/%.c,files memory path_in_root proc_stat procfs) user/target/store.c \
	$(patsubst %,user/unwind/%.c,capture host pieces)
$(OUT)/replay_test: $(REPLAY_SOURCES:%.c=$(OUT)/obj/%.o)
	$(call say,LD)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

clean:
	rm -rf $(OUT)

-include $(shell find $(OUT)/obj $(OUT)/bpf -name '*.d' 2>/dev/null)
