# `make static` links the usual objects into one file that needs no library: docs/static.md.

STATIC := $(if $(IS_CROSS),$(TOP_OUT)/static-$(ARCH),$(OUT)/static)
STATIC_OBJECTS := $(STATIC_SOURCES:%.c=$(OUT)/obj/%.o)
STATIC_LIBS := $(LIBS) -lnghttp2 -lssl -lcrypto -lbrotlidec -lbrotlicommon -lzstd -lz
# user/static/ says why these are replaced or left out.
WRAPPED := __open_nocancel dlopen
LEFT_OUT := gss_|GSS_|ldap_|ber_|libssh2_|RTMP_|psl_|idn2_|gnutls_|X86_ATT_printInst
OTHER_CPUS := $(if $(filter arm64,$(ARCH)),X86,AArch64)|ARM|EVM|M680X|M68K|Mips|PPC|Sparc|SystemZ|TMS320C64x|XCore
# Debian 12's linker packs relocations only for x86-64.
PACKED_RELOCATIONS := $(if $(filter x86_64,$(ARCH)),-z pack-relative-relocs)

.PHONY: static
static:
	$(call need,build static)
	$(Q)$(MAKE) $(STATIC)/NOTICES
	$(if $(IS_CROSS),,$(Q)ln -sfn static $(STATIC)-$(ARCH))

$(STATIC_OBJECTS): private CCACHE :=

# Always made and linked again: the time of a library's file does not show that it was updated.
.PHONY: $(STATIC)/left_out.ld
$(STATIC)/left_out.ld: $(OUT)/obj/user/static/left_out.o
	@mkdir -p $(@D)
	$(call say,GEN)$(NM) --quiet -uj $(foreach name,curl microhttpd capstone, \
		$(shell $(CC) -print-file-name=lib$(name).a)) | sort -u | \
		grep -E '^($(LEFT_OUT)|($(OTHER_CPUS))_(global_init|option))' | \
		grep -vxF "$$($(NM) -j --defined-only $<)" | \
		sed -E '/^($(OTHER_CPUS))_global_init/ { s/.*/& = left_out_cpu;/; b }; s/.*/& = left_out;/' >$@

# glibc warns of each function that could load a module, so messages show only if the link fails.
# The symbols stay, compressed, so that the agent can name its own frames.
$(STATIC)/unspool: $(CMD_OBJECTS) $(STATIC_OBJECTS) $(STATIC)/left_out.ld $(LIB)
	$(call say,LD)$(CC) $(CFLAGS) $(LDFLAGS) -static-pie $^ $(STATIC_LIBS) $(WRAPPED:%=-Wl,--wrap=%) \
		-Wl,--gc-sections,--strip-debug,-z,now $(PACKED_RELOCATIONS) \
		-Wl,-Map=$@.map -o $@ 2>$@.log || { cat $@.log >&2; exit 1; }
	$(Q)$(OBJCOPY) --only-keep-debug $@ $@.symbols
	$(Q)xz --force $@.symbols
	$(Q)$(OBJCOPY) --strip-all --add-section .gnu_debugdata=$@.symbols.xz $@

$(STATIC)/NOTICES: $(STATIC)/unspool
	$(call say,GEN)tools/deploy/notices.sh $<.map $(SYSROOT) >$@
