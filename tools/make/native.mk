# The native workloads. Their flags are what is tested, so they ignore CC and CFLAGS.

NATIVE := $(OUT)/workloads/native
NATIVE_SOURCE := tests/workloads/native
NATIVE_CC = $(WORKLOAD_CC)
NATIVE_FLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -g -Wall -Wextra $(WERROR) -fomit-frame-pointer \
	-fno-optimize-sibling-calls -fno-builtin
SHAPES := static fixed clang musl musl-static debug-frame pointers bare stripped
DETOURS := static musl fortified large
THROWS := static pointers llvm
ifeq ($(ARCH),arm64)
SHAPES += signed signed-bare key-b
DETOURS += signed
THROWS += signed
endif

WORKLOADS += $(addprefix $(NATIVE)/,shapes $(SHAPES:%=shapes-%) life life-fixed life-musl relay moving moving-packed moving-aligned spin32 fake_uname.so \
	plugin-red.so plugin-blue.so move_text.so chain-go)
WORKLOADS += $(addprefix $(NATIVE)/,detours $(DETOURS:%=detours-%) throws $(THROWS:%=throws-%))
# Slow to compile, and only `make bench` runs them.
BENCH_WORKLOADS += $(NATIVE)/distinct $(NATIVE)/distinct-pointers

# "pointers" has frame pointers in place of unwind tables, and "bare" has neither.
NO_CFI := -fno-asynchronous-unwind-tables -fno-unwind-tables
$(NATIVE)/shapes-static: VARIANT := -static
$(NATIVE)/shapes-fixed $(NATIVE)/life-fixed: VARIANT := -no-pie -fno-pie
$(NATIVE)/shapes-clang: NATIVE_CC = $(WORKLOAD_CLANG)
$(NATIVE)/shapes-musl $(NATIVE)/shapes-musl-static $(NATIVE)/life-musl: NATIVE_CC = $(WORKLOAD_MUSL)
$(NATIVE)/shapes-musl-static: VARIANT := -static
$(NATIVE)/shapes-debug-frame: VARIANT := $(NO_CFI)
$(NATIVE)/shapes-pointers: VARIANT := $(NO_CFI) -g0 -O0 -fno-omit-frame-pointer
$(NATIVE)/shapes-bare: VARIANT := $(NO_CFI) -g0
$(NATIVE)/shapes-stripped: VARIANT := -s
$(NATIVE)/distinct: VARIANT := -g0
$(NATIVE)/distinct-pointers: VARIANT := -g0 -fno-omit-frame-pointer
$(NATIVE)/spin32: VARIANT := -m32 -static -nostdlib
ifeq ($(ARCH),arm64)
$(NATIVE)/spin32: NATIVE_CC = $(CLANG) --target=arm-linux-gnueabihf -fuse-ld=lld
$(NATIVE)/spin32: VARIANT := -static -nostdlib
# "signed" signs its return addresses.
SIGNED := -mbranch-protection=standard
$(NATIVE)/%-signed: VARIANT := $(SIGNED)
$(NATIVE)/shapes-signed-bare: VARIANT := $(SIGNED) $(NO_CFI) -g0
$(NATIVE)/shapes-key-b: VARIANT := -mbranch-protection=pac-ret+leaf+b-key
endif
$(NATIVE)/moving-packed: VARIANT := -no-pie -fno-pie -Wl,-z,noseparate-code
$(NATIVE)/moving-aligned: VARIANT := -no-pie -fno-pie -Wl,-z,max-page-size=0x200000
$(NATIVE)/fake_uname.so $(NATIVE)/move_text.so: VARIANT := -shared -fPIC
$(NATIVE)/plugin-red.so: VARIANT := -shared -fPIC -DNAME=red -DFRAME_SIZE=200
$(NATIVE)/plugin-blue.so: VARIANT := -shared -fPIC -DNAME=blue -DFRAME_SIZE=600

define build-native
@mkdir -p $(@D)
$(call say,CC)$(NATIVE_CC) $(NATIVE_FLAGS) $(VARIANT) $< -o $@
endef

$(NATIVE)/shapes-%: $(NATIVE_SOURCE)/shapes.c $(NATIVE_SOURCE)/spin.h
	$(build-native)
$(NATIVE)/life-%: $(NATIVE_SOURCE)/life.c $(NATIVE_SOURCE)/spin.h
	$(build-native)
$(NATIVE)/moving-%: $(NATIVE_SOURCE)/moving.c $(NATIVE_SOURCE)/spin.h
	$(build-native)
$(NATIVE)/distinct-%: $(NATIVE_SOURCE)/distinct.c $(NATIVE_SOURCE)/spin.h
	$(build-native)
$(NATIVE)/plugin-%.so: $(NATIVE_SOURCE)/plugin.c $(NATIVE_SOURCE)/spin.h
	$(build-native)
$(NATIVE)/%.so: $(NATIVE_SOURCE)/%.c
	$(build-native)
$(NATIVE)/%: $(NATIVE_SOURCE)/%.c $(NATIVE_SOURCE)/spin.h
	$(build-native)

DETOUR_SOURCES := $(addprefix $(NATIVE_SOURCE)/,detours.c detours_$(ARCH).S)
$(NATIVE)/detours-static $(NATIVE)/throws-static: VARIANT := -static
$(NATIVE)/detours-musl: NATIVE_CC = $(WORKLOAD_MUSL)
$(NATIVE)/detours-large: VARIANT := -DLARGE
$(NATIVE)/detours-fortified: VARIANT := -D_FORTIFY_SOURCE=2
$(NATIVE)/detours $(DETOURS:%=$(NATIVE)/detours-%): $(DETOUR_SOURCES) $(NATIVE_SOURCE)/assembly_$(ARCH).h
	@mkdir -p $(@D)
	$(call say,CC)$(NATIVE_CC) $(NATIVE_FLAGS) $(VARIANT) $(DETOUR_SOURCES) -o $@

$(NATIVE)/throws-pointers: VARIANT := -fno-omit-frame-pointer
# LLVM's unwinder has the interface of libgcc's, and comes first.
$(NATIVE)/throws-llvm: VARIANT := -Wl,--no-as-needed -l:libunwind.so.1
$(NATIVE)/throws $(THROWS:%=$(NATIVE)/throws-%): $(NATIVE_SOURCE)/throws.cc
	@mkdir -p $(@D)
	$(call say,CXX)$(WORKLOAD_CXX) $(filter-out -std=% -g,$(NATIVE_FLAGS)) $< $(VARIANT) -o $@

$(NATIVE)/chain-go: $(NATIVE_SOURCE)/chain.go
	$(call say,GO)$(WORKLOAD_GO_ENV) CGO_ENABLED=0 go build -ldflags='-s -w' -o $@ $<
