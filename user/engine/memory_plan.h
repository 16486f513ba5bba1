/* Divides `--memory` among the ring, the tables and the samples, and tells what was given up. */
#pragma once

#include "engine/engine.h"

/* All in bytes. */
struct memory_plan {
	size_t limit;
	size_t ring_size;
	size_t fixed;	      /* the program itself, its BPF maps and its rings */
	size_t table_limit;   /* for frame layouts */
	size_t store_limit;   /* for those, ranges, runtimes' data and blocks that await reuse */
	size_t waiting_limit; /* for samples that wait for the loader */
	size_t names_limit;   /* for the names that the drain remembers */
	size_t stacks_limit;  /* for the stacks that the kernel has sent */
	u32 told;	      /* a bit for each kind of loss that has had its warning */
};

/* Sets the first two members. The ring is larger if every hit of a probe is a sample. */
void memory_plan_begin(struct memory_plan *plan, const struct engine_options *options,
		       bool samples_probes);
/* Sets the others, once the size of the BPF maps is known. Logs it if the limit is too small. */
int memory_plan_finish(struct memory_plan *plan, const struct engine_options *options,
		       size_t map_bytes);

/* Warns the first time that each kind of detail is left out. */
void memory_plan_warn(struct memory_plan *plan, const struct budget *budget);
/* Logs how much detail was left out, if any was. */
void memory_plan_summarize(const struct memory_plan *plan, const struct budget *budget);
