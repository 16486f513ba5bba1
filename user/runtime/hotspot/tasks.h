/* Virtual threads as tasks: reads a place's threads between two of the collector's moves. */
#pragma once

#include "runtime/hotspot/collector.h"
#include "runtime/hotspot/containers.h"
#include "runtime/hotspot/unmounted.h"

struct tasks {
	struct fields *fields;
	struct containers containers;
	struct unmounted unmounted;
	struct collector collector;
	struct collector_state seen; /* before the addresses in use were read */
	u64 seen_at;
	u64 patience; /* with a pause of the collector */
};

void tasks_init(struct tasks *tasks, struct fields *fields, struct nmethods *nmethods);
void tasks_deinit(struct tasks *tasks);
size_t tasks_memory(const struct tasks *tasks);

/* As in struct task_ops. */
size_t tasks_count_places(struct tasks *tasks, bool wants_all, const char **why);
void tasks_read_place(struct tasks *tasks, size_t place, struct task_reader *reader);
