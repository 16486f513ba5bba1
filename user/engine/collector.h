/* Joins the ring's records into samples, and sends each on its way. It runs on the drain. */
#pragma once

#include "engine/pending.h"

/* The parts of a sample that have come so far, for one of the kernel's slots. */
struct slot_parts {
	struct unfinished_walk walk;
	bool begun;
	struct pieces heap;
	u64 heap_time; /* of the sample that `heap` is for */
	struct labels_event labels;
	u64 class_time;
	u32 class;
};

struct collector {
	struct tracker *tracker;
	struct delivery *delivery;
	struct pending *pending;

	VEC(struct slot_parts) slots;
	u64 progress;	  /* the time of the newest record so far */
	bool overwhelmed; /* there was no room for the last deferred walk to wait */
};

void collector_deinit(struct collector *collector);

/* A visitor for kernel_consume(), with the collector as its argument. */
void collector_add_record(void *arg, const void *record, size_t size);
