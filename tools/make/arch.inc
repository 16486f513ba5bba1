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
IS_CROSS := $(filter-out $(MACHINE_ARCH),$(ARCH))
DEBIAN_ARCH := $(ARCH:x86_64=amd64)
TRIPLET := $(ARCH:arm64=aarch64)-linux-gnu

# Of some files, those that do not have the other architecture in their path.
for_arch = $(sort $(foreach file,$(1),$(if $(findstring $(OTHER_ARCH),$(file)),,$(file))))

ifeq ($(IS_CROSS),)
OUT ?= build
SYSROOT :=
TOOL_PREFIX :=
else
OUT ?= build/$(ARCH)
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

# The compilers of the tests' workloads, whose flags are what is tested. They ignore CC and CFLAGS.
WORKLOAD_CC := $(if $(IS_CROSS),$(CC),gcc)
WORKLOAD_CXX := $(subst gcc,g++,$(firstword $(WORKLOAD_CC))) $(wordlist 2,3,$(WORKLOAD_CC))
WORKLOAD_CLANG = $(CLANG) $(if $(IS_CROSS),--target=$(TRIPLET))
WORKLOAD_GO := GOARCH=$(DEBIAN_ARCH) $(if $(IS_CROSS),CC='$(CC)') go
