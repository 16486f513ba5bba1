# The workloads of reports: a maker of recordings, and a busy program.

WORKLOADS += $(addprefix $(OUT)/workloads/export/,fabricate busy)

$(OUT)/workloads/export/fabricate: $(OUT)/obj/tests/workloads/export/fabricate.o $(LIB)
	@mkdir -p $(@D)
	$(call say,LD)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(OUT)/workloads/export/busy: tests/workloads/export/busy.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) -D_GNU_SOURCE -O1 -pthread $< -o $@
