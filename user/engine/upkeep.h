/* The jobs that keep an image's mappings, runtimes and tables up to date. The drain posts them. */
#pragma once

#include "engine/tracked.h"

enum eagerness {
	EAGER_NEVER, /* nothing is read from a process before it is sampled */
	EAGER_VMS,   /* files are held at once; a process that has a VM is made ready */
	EAGER_ALL,   /* every process is */
};

struct catch_up {
	enum eagerness eagerness;
	bool open;		/* it is made ready even if its mappings have not changed */
	u64 table_time;		/* how long large tables are built before a walk asks for them */
	bool every_small_table; /* even after that, as for probes, whose copies would fill the ring
				 */
	u64 oldest_time;	/* of a sample that may still need its former mappings */
	/* Runs on the drain. `behind` says that a runtime has more to read. */
	void (*done)(void *arg, struct tracked *tracked, bool behind);
	void *arg;
};

/* Reads the mappings and holds their files, so that its samples can be finished after its end. */
void upkeep_post_first_look(struct tracked *tracked);
/* Gives a child that has no jobs yet the name and mappings that its parent has now. */
void upkeep_post_fork(struct tracked *parent, struct tracked *child);
/* Opens new mappings, refreshes the runtimes, and publishes. */
void upkeep_post_catch_up(struct tracked *tracked, const struct catch_up *request);
/* Destroys an image that has no other jobs. */
void upkeep_post_destroy(struct tracked *tracked);
