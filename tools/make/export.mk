# Reports: the pprof encoder, the flame graph's page, and a maker of recordings for tests.

GENERATED += $(OUT)/gen/pprof.pb-c.h
EXTRA_OBJECTS += $(OUT)/obj/$(OUT)/gen/pprof.pb-c.o

$(OUT)/gen/pprof.pb-c.c $(OUT)/gen/pprof.pb-c.h &: user/export/pprof.proto
	@mkdir -p $(@D)
	$(call say,PROTO)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

WORKLOADS += $(OUT)/workloads/export/fabricate

$(OUT)/workloads/export/fabricate: $(OUT)/obj/tests/workloads/export/fabricate.o $(OUT)/libunspool.a
	@mkdir -p $(@D)
	$(call say,LD)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# The assembler includes these, which ccache cannot see.
$(OUT)/obj/user/export/html.o: $(wildcard user/export/flamegraph.*)
$(OUT)/obj/user/export/html.o: private CCACHE :=

WORKLOADS += $(OUT)/workloads/export/busy

$(OUT)/workloads/export/busy: tests/workloads/export/busy.c
	@mkdir -p $(@D)
	$(call say,CC)gcc -D_GNU_SOURCE -O1 -pthread $< -o $@
