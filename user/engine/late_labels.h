/*
 * Reads, on the loader, the labels of sleeping threads that the kernel could not read: those that
 * slept before the run began, or before their process's runtimes were known. A thread changes only
 * its own labels, so they are those of the whole wait if it has slept on.
 */
#pragma once

#include "engine/off_cpu.h"
#include "engine/tracker.h"

/* For the sample that begins a wait, if it came without labels. Most need nothing. */
void late_labels_ask(struct tracker *tracker, struct tracked *tracked, struct off_cpu *off_cpu,
		     const struct sample_event *event);
