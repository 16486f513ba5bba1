# The architecture to build for, and its compilers: docs/arm64.md. ARCH may name another than this
# machine's. The result then goes to build/ARCH.

ARCHITECTURES := x86_64 arm64
arch_named = $(patsubst amd64,x86_64,$(patsubst aarch64,arm64,$(1)))
MACHINE_ARCH := $(call arch_named,$(shell uname -m))
override ARCH := $(call arch_named,$(or $(ARCH),$(MACHINE_ARCH)))
ifeq ($(filter $(ARCH),$(ARCHITECTURES)),)
$(error unspool cannot be built for $(ARCH): ARCH must be x86_64 or arm64)
endif
OTHER_ARCH := $(filter-out $(ARCH),$(ARCHITECTURES))
# Only a replay runs on another architecture than the one whose stacks it walks.
RUNS_ON := $(ARCH)
IS_CROSS := $(filter-out $(MACHINE_ARCH),$(RUNS_ON))
DEBIAN_ARCH := $(RUNS_ON:x86_64=amd64)
TRIPLET := $(RUNS_ON:arm64=aarch64)-linux-gnu

# Of some files, those that do not have the other architecture in their path.
for_arch = $(sort $(foreach file,$(1),$(if $(findstring $(OTHER_ARCH),$(file)),,$(file))))

ifeq ($(IS_CROSS),)
OUT ?= build
TOP_OUT := $(OUT)
SYSROOT :=
TOOL_PREFIX :=
else
OUT ?= build/$(ARCH)
TOP_OUT := $(patsubst %/$(ARCH),%,$(OUT))
TOOL_PREFIX := $(TRIPLET)-
ifeq ($(SYSROOT)$(filter clean,$(MAKECMDGOALS)),)
export SYSROOT := $(shell tools/deps.sh tools/packages/cross-$(ARCH).txt >&2 && \
	tools/sysroot.py $(ARCH) $(patsubst %,tools/packages/%.txt,build static test))
$(if $(SYSROOT),,$(error the compiler and the libraries for $(ARCH) could not be had))
endif
# The cross compiler brings a C library of its own, which lacks Debian's updates.
CC := $(TOOL_PREFIX)gcc --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib/$(TRIPLET)
AR := $(TOOL_PREFIX)ar
endif
NM ?= $(TOOL_PREFIX)nm
OBJCOPY ?= $(TOOL_PREFIX)objcopy

# The tools that build the tests' workloads, whose flags are what is tested. They ignore CC and CFLAGS.
ifeq ($(IS_CROSS),)
WORKLOAD_ROOT :=
WORKLOAD_MUSL := musl-gcc
else
# All libraries that workloads use. They are fetched only when a workload is built.
WORKLOAD_ROOT = $(eval WORKLOAD_ROOT := $(shell tools/sysroot.py $(ARCH) \
	$(filter-out %/build.txt %/static.txt %/checks.txt,$(wildcard tools/packages/*.txt))))$(WORKLOAD_ROOT)
# arm64's libgcc chooses its atomic operations with a function that only glibc has.
WORKLOAD_MUSL = $(TOOL_PREFIX)gcc -specs=$(WORKLOAD_ROOT)/usr/lib/$(TRIPLET:gnu=musl)/musl-gcc.specs \
	$(if $(filter arm64,$(ARCH)),-mno-outline-atomics)
IN_WORKLOAD_ROOT = --sysroot=$(WORKLOAD_ROOT)
CLANG_TARGET := --target=$(TRIPLET)
GO_TARGET := GOARCH=$(DEBIAN_ARCH)
RUST_TARGET = --target=$(subst linux,unknown-linux,$(TRIPLET)) -C linker=$(TOOL_PREFIX)gcc \
	-L $(WORKLOAD_ROOT)/usr/lib/rustlib/$(subst linux,unknown-linux,$(TRIPLET))/lib
endif
WORKLOAD_CC = $(TOOL_PREFIX)gcc $(IN_WORKLOAD_ROOT)
WORKLOAD_CXX = $(TOOL_PREFIX)g++ $(IN_WORKLOAD_ROOT)
WORKLOAD_CLANG = $(CLANG) $(CLANG_TARGET)
WORKLOAD_CLANGXX = clang++ $(CLANG_TARGET)
WORKLOAD_RUSTC = MAKEFLAGS= $(if $(IS_CROSS),/usr/bin/)rustc $(RUST_TARGET)
# The variables that Go's tools take.
WORKLOAD_GO_ENV = $(GO_TARGET) CC=$(TOOL_PREFIX)gcc
STRIP ?= $(TOOL_PREFIX)strip
