# About 900 processes, most of which live for a millisecond or two.
HEADERS := $(wildcard project/user/[a-o]*/*.h)

index: $(HEADERS:=.names)
	sort $^ | uniq -c | gzip >$@

%.names: %
	gcc -E -P -D_GNU_SOURCE -Iproject/include -Iproject/user -Iproject/bpf $< | \
		grep -o '[a-z_]*(' | sed 's/($$//' | sort -u | awk '{ print $$1, "$(<F)" }' >$@
