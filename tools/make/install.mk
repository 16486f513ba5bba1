# `make install` and `make uninstall`. The program prints its own man pages and completion scripts.

PREFIX ?= /usr/local
MANDIR ?= $(PREFIX)/share/man
BASH_COMPLETIONS ?= $(PREFIX)/share/bash-completion/completions
FISH_COMPLETIONS ?= $(PREFIX)/share/fish/vendor_completions.d
# Debian's zsh looks in site-functions only under /usr/local.
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/$(if $(and $(filter /usr,$(PREFIX)),$(wildcard \
	/etc/debian_version)),vendor-completions,site-functions)

COMMANDS := $(shell sed -n 's/^COMMAND.\([a-z]*\),.*/\1/p' $(CMD_SOURCES))
MAN_PAGES := unspool.1 $(COMMANDS:%=unspool-%.1)
MANUAL := $(addprefix $(OUT)/manual/,$(MAN_PAGES) unspool.bash unspool.zsh unspool.fish)
DOCS := $(DESTDIR)$(PREFIX)/share/doc/unspool

.PHONY: install uninstall
# So `sudo make install` has nothing left to build, and leaves no file of root's behind.
all: $(if $(IS_CROSS),,$(MANUAL))

$(filter %.1,$(MANUAL)): $(OUT)/manual/unspool%1: $(OUT)/unspool
	@mkdir -p $(@D)
	$(call say,MAN)$< help --man $(patsubst -%.,%,$(filter -%,$*)) >$@

$(filter-out %.1,$(MANUAL)): $(OUT)/manual/unspool.%: $(OUT)/unspool
	@mkdir -p $(@D)
	$(call say,GEN)$< completion $* >$@

install: $(OUT)/unspool $(MANUAL)
	install -D -m 755 $< $(DESTDIR)$(PREFIX)/bin/unspool
	install -D -m 644 -t $(DOCS) README.md LICENSE docs/*.md
	install -D -m 644 -t $(DOCS)/images docs/images/*
	install -D -m 644 -t $(DOCS)/tutorial docs/tutorial/*.py
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/share/unspool/scripts tools/scripts/*
	install -D -m 644 -t $(DESTDIR)$(MANDIR)/man1 $(filter %.1,$(MANUAL))
	install -D -m 644 $(OUT)/manual/unspool.bash $(DESTDIR)$(BASH_COMPLETIONS)/unspool
	install -D -m 644 $(OUT)/manual/unspool.zsh $(DESTDIR)$(ZSH_COMPLETIONS)/_unspool
	install -D -m 644 $(OUT)/manual/unspool.fish $(DESTDIR)$(FISH_COMPLETIONS)/unspool.fish

uninstall:
	rm -rf $(DOCS) $(addprefix $(DESTDIR)$(PREFIX)/,bin/unspool share/unspool)
	rm -f $(addprefix $(DESTDIR)$(MANDIR)/man1/,$(MAN_PAGES)) \
		$(DESTDIR)$(BASH_COMPLETIONS)/unspool $(DESTDIR)$(ZSH_COMPLETIONS)/_unspool \
		$(DESTDIR)$(FISH_COMPLETIONS)/unspool.fish
