# The files that the tests of user/object read. Their flags are what is tested.

OBJECT := $(OUT)/workloads/object
OBJECT_SOURCE := tests/workloads/object
NAMES_FLAGS := -O2 -g -fPIC -fno-exceptions
DEBIAN_GO := $(firstword $(wildcard /usr/bin/go) go)
SPLIT_FORMS := gcc4 gcc5 clang4 clang5
DWARF_FORMS := zstd zlib-gnu gold lld mold dwz dwz5 $(SPLIT_FORMS:%=split-%) $(SPLIT_FORMS:%=package-%)

WORKLOADS += $(addprefix $(OBJECT)/,rules.so names.o names.so names-clang.so names-sysv.so \
	names-stripped.so names-linked.so names-mini.so go-chain go-chain-stripped \
	$(DWARF_FORMS:%=dwarf/%.so))
BENCH_WORKLOADS += $(OBJECT)/build_cfi $(OBJECT)/read_cfi

# Entries of the PLT that check a signature are longer.
RULES_FLAGS_arm64 := -Wl,-z,pac-plt
$(OBJECT)/rules.so: $(OBJECT_SOURCE)/rules_$(ARCH).S
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) -shared -nostdlib -Wl,-Bsymbolic $(RULES_FLAGS_$(ARCH)) $< -o $@

$(OBJECT)/names.o: $(OBJECT_SOURCE)/names.cc
	@mkdir -p $(@D)
	$(call say,CXX)$(WORKLOAD_CXX) $(NAMES_FLAGS) -c $< -o $@

$(OBJECT)/names.so: $(OBJECT)/names.o
	$(call say,LD)$(WORKLOAD_CC) -shared -Wl,--build-id $< -o $@

SECOND_PLT_x86_64 := ,-z,ibtplt
$(OBJECT)/names-sysv.so: $(OBJECT)/names.o
	$(call say,LD)$(WORKLOAD_CC) -shared -Wl,--hash-style=sysv$(SECOND_PLT_$(ARCH)) $< -o $@

$(OBJECT)/names-clang.so: $(OBJECT_SOURCE)/names.cc
	@mkdir -p $(@D)
	$(call say,CXX)$(WORKLOAD_CLANG) $(NAMES_FLAGS) -shared $< -o $@

$(OBJECT)/names-stripped.so: $(OBJECT)/names.so
	$(call say,STRIP)$(STRIP) $< -o $@

# No build id, and its only CFI is the compressed .debug_frame of its debug file.
$(OBJECT)/names-linked.so: $(OBJECT_SOURCE)/names.cc
	@mkdir -p $(@D)
	$(call say,CXX)$(WORKLOAD_CXX) $(NAMES_FLAGS) -fno-asynchronous-unwind-tables \
		-fno-unwind-tables -c $< -o $@.o
	$(Q)$(WORKLOAD_CC) -shared -Wl,--build-id=none $@.o -o $@
	$(Q)$(OBJCOPY) --only-keep-debug --compress-debug-sections=zlib $@ $@.debug
	$(Q)$(OBJCOPY) --strip-all --add-gnu-debuglink=$@.debug $@

$(OBJECT)/names-mini.so: $(OBJECT)/names.so
	$(call say,STRIP)$(OBJCOPY) --only-keep-debug $< $@.symbols
	$(Q)$(OBJCOPY) --strip-debug $@.symbols
	$(Q)xz --force $@.symbols
	$(Q)$(OBJCOPY) --strip-all --add-section .gnu_debugdata=$@.symbols.xz $< $@

$(OBJECT)/dwarf/zstd.so $(OBJECT)/dwarf/zlib-gnu.so: $(OBJECT)/names.so
	@mkdir -p $(@D)
	$(call say,STRIP)$(OBJCOPY) --compress-debug-sections=$(basename $(@F)) $< $@

# A cross GCC finds only the linkers that have its own prefix.
$(patsubst %,$(OBJECT)/dwarf/%.so,gold lld mold): $(OBJECT)/names.o
	@mkdir -p $(@D)
	$(call say,LD)$(if $(IS_CROSS),$(WORKLOAD_CLANG),$(WORKLOAD_CC)) -shared -fuse-ld=$(basename $(@F)) $< -o $@

# dwz moves only what two files have in common.
$(OBJECT)/dwarf/dwz.so $(OBJECT)/dwarf/dwz5.so: $(OBJECT)/names.so
	@mkdir -p $(@D)
	$(call say,DWZ)cp $< $@ && cp $< $@.twin
	$(Q)dwz $(if $(findstring 5,$(@F)),--dwarf-5) --relative -m $@.shared $@ $@.twin

# Another unit comes first, so that the places of this one in the shared tables are not 0.
split-compiler = $(if $(findstring clang,$*),$(WORKLOAD_CLANG) -fsplit-dwarf-inlining,$(WORKLOAD_CXX)) $(NAMES_FLAGS) \
	-gsplit-dwarf -gdwarf-$(if $(findstring 4,$*),4,5) $(SECTIONS_$(ARCH))
# In a unit with one section, GCC writes an empty range at its first byte as DWARF 4's end of a list.
# On x86-64, cold code makes a second section.
SECTIONS_arm64 := -ffunction-sections
define build-split
@mkdir -p $(@D)
$(call say,CXX)$(split-compiler) -Dshop=first -Dcounter=first_counter -c $< -o $@.first.o
$(Q)$(split-compiler) -c $< -o $@.o
$(Q)$(WORKLOAD_CC) -shared $@.first.o $@.o -o $@
endef

$(OBJECT)/dwarf/split-%.so: $(OBJECT_SOURCE)/names.cc
	$(build-split)

# Binutils' dwp knows only DWARF 4.
$(OBJECT)/dwarf/package-%.so: $(OBJECT_SOURCE)/names.cc
	$(build-split)
	$(Q)$(if $(findstring 4,$*),dwp,llvm-dwp) -o $@.dwp $@.first.dwo $@.dwo
	$(Q)rm $@.first.dwo $@.dwo

$(OBJECT)/go-chain: $(wildcard $(OBJECT_SOURCE)/go/*)
	@mkdir -p $(@D)
	$(call say,GO)cd $(OBJECT_SOURCE)/go && env -u GOROOT -u CFLAGS $(WORKLOAD_GO_ENV) CGO_ENABLED=1 \
		$(DEBIAN_GO) build -buildvcs=false -o $(abspath $@)

# Only its C functions keep their symbols.
$(OBJECT)/go-chain-stripped: $(OBJECT)/go-chain
	$(call say,STRIP)$(STRIP) --keep-symbol=through_c --keep-symbol=spin_in_c $< -o $@

$(OBJECT)/%_cfi: $(OUT)/obj/$(OBJECT_SOURCE)/%_cfi.o $(OUT)/libunspool.a
	@mkdir -p $(@D)
	$(call say,LD)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# The fuzzer starts from real files, from sections of them, and from a tiny Go table.
run-fuzzer-object: $(OUT)/corpus/object/names.so
$(OUT)/corpus/object/names.so: $(addprefix $(OBJECT)/,names.so names.o names-mini.so rules.so) \
		$(addprefix $(OUT)/workloads/arguments/,c-gcc-O2 classes-gcc-O2)
	$(Q)mkdir -p $(@D)
	$(Q)cp $^ $(@D)
	$(Q)$(OBJCOPY) -O binary --only-section .eh_frame $(OBJECT)/rules.so $(@D)/eh_frame
	$(Q)$(OBJCOPY) -O binary --only-section .text $(OBJECT)/rules.so $(@D)/text
	$(Q)$(PYTHON) $(OBJECT_SOURCE)/go_table.py >$(@D)/gopclntab

# Programs whose functions' parameters scripts read, as each compiler passes and describes them.
ARGUMENTS := $(OUT)/workloads/arguments
ARGUMENTS_SOURCE := tests/workloads/arguments
ARGUMENTS_BUILDS := gcc-O0 gcc-O2 clang-O0 clang-O2
WORKLOADS += $(addprefix $(ARGUMENTS)/,$(ARGUMENTS_BUILDS:%=c-%) $(ARGUMENTS_BUILDS:%=classes-%) \
	separate bare rust-0 rust-2 go go-unoptimized go-debian go-stripped)
arguments-compiler = $(if $(findstring clang,$*),$(WORKLOAD_CLANG),$(WORKLOAD_CC)) -g -$(lastword $(subst -, ,$*))

$(ARGUMENTS)/c-%: $(addprefix $(ARGUMENTS_SOURCE)/,passing.c hidden.c)
	@mkdir -p $(@D)
	$(call say,CC)$(arguments-compiler) -pthread $^ -o $@

$(ARGUMENTS)/classes-%: $(ARGUMENTS_SOURCE)/classes.cc
	@mkdir -p $(@D)
	$(call say,CXX)$(arguments-compiler) -std=c++17 -fno-exceptions $< -o $@

# DWARF 4, compressed, in a file of its own.
$(ARGUMENTS)/separate: $(addprefix $(ARGUMENTS_SOURCE)/,passing.c hidden.c)
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) -O2 -gdwarf-4 -pthread $^ -o $@
	$(Q)$(OBJCOPY) --only-keep-debug --compress-debug-sections=zlib $@ $@.debug
	$(Q)$(OBJCOPY) --strip-all --add-gnu-debuglink=$@.debug $@

$(ARGUMENTS)/bare: $(ARGUMENTS)/c-gcc-O2
	$(call say,STRIP)$(STRIP) --strip-debug $< -o $@

# A cross build has Debian 12's Rust 1.63, in which black_box is not yet stable.
OLD_RUST := $(if $(IS_CROSS),-Zcrate-attr='feature(bench_black_box)')
$(ARGUMENTS)/rust-%: $(ARGUMENTS_SOURCE)/passing.rs
	@mkdir -p $(@D)
	$(call say,RUSTC)$(if $(OLD_RUST),RUSTC_BOOTSTRAP=1) $(WORKLOAD_RUSTC) $(OLD_RUST) -g -C opt-level=$* $< -o $@

ARGUMENTS_GO = go build
$(ARGUMENTS)/go-unoptimized: ARGUMENTS_GO = go build -gcflags='-N -l'
$(ARGUMENTS)/go-stripped: ARGUMENTS_GO = go build -ldflags='-s -w'
$(ARGUMENTS)/go-debian: ARGUMENTS_GO = $(DEBIAN_GO) build
$(addprefix $(ARGUMENTS)/,go go-unoptimized go-debian go-stripped): \
		$(wildcard $(ARGUMENTS_SOURCE)/go/*.* $(ARGUMENTS_SOURCE)/go/assembly/*)
	@mkdir -p $(@D)
	$(call say,GO)cd $(ARGUMENTS_SOURCE)/go && env -u GOROOT -u CFLAGS $(WORKLOAD_GO_ENV) CGO_ENABLED=1 \
		$(ARGUMENTS_GO) -buildvcs=false -o $(abspath $@)
