/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The memory that the loader and the BPF programs both map: settings, filters and counters. */
#pragma once

#include "frame.h"
#include "hooks.h"

#define PID_LIMIT (1 << 22) /* the kernel's PID_MAX_LIMIT */
#define RUN_EVENT_LIMIT 16  /* events that one run samples */
#define SEEN_SIZE 16384	    /* stacks that the kernel remembers to have sent */
#define COPIED_BUCKETS 4096 /* of its table of the names that it has sent */
#define COPIED_TAGS 4	    /* in each */
#define CGROUP_LIMIT 1024   /* cgroups that a target can name */
#define PROCESS_LIMIT 16384 /* processes that can have tables at one time */
/* What every sample reads must not share a cache line with what every sample writes. */
#define CONTROL_LINE_SIZE 64

_Static_assert(IS_POWER_OF_TWO(PID_LIMIT) && IS_POWER_OF_TWO(SEEN_SIZE) &&
		       IS_POWER_OF_TWO(COPIED_BUCKETS),
	       "a pid and a hash become indexes by a mask");

enum filter {
	FILTER_PIDS,
	FILTER_CGROUPS,
	FILTER_ALL,
};

struct control {
	u32 filter;
	s32 cgroup_subsystem; /* the index of a v1 controller, or -1 for the v2 hierarchy */
	u32 pid_namespace;    /* the profiler's inode number, or 0 in the initial one */
	u32 own_pid;
	u32 launched_pid; /* joins the target when it execs */
	u32 page_size;	  /* the machine's */
	u32 cpu_count;
	u32 spare_slots;
	u8 count_preempted;  /* a thread that waits for a CPU is off-CPU too */
	u8 wants_locks;	     /* only the waits in a futex call are sampled, and each is judged */
	u16 wake_for_stacks; /* a new stack wakes the reader, so that it is named in time */
	u32 refuse_copies;   /* the reader has no room for more deferred walks */
	u32 ring_size;
	owner_set loaded_owners; /* the runtimes whose steps the programs have */
	u32 knows_runtimes;	 /* some known code has a struct known_runtime */
	u64 deadline;		 /* no sample is taken later, however busy the reader is */
	u64 epoch;		 /* grows after every change to the map of processes */

	u8 wait_event;	  /* the index among the run's events of the one that samples waits */
	u8 ticking_event; /* and of the one that `tick_period` is of */
	u8 event_of_hooks[HOOKED_COUNT]; /* and of those that hooks give */
	u8 hooked_events;		 /* a bit for each enum hooked_event that is sampled */
	u8 unused_address_bits;		 /* see arch_plain_address() */
	u64 sample_bytes; /* the mean distance between an allocator's samples; 0 takes every call */

	u64 tick_period;   /* of a sampling event that has a rate, or 0 */
	u64 throttle_time; /* the longest that the kernel throttles an event: one of its own ticks
			    */
	u64 ring_limit;	   /* if not 0, a sample is lost once the ring holds more than this */
	u64 cpu_changes;   /* grows while a CPU comes or goes */
	u64 module_loaded_at;

	u64 taken __attribute__((aligned(CONTROL_LINE_SIZE)));
	u64 lost_ring;		      /* the ring was full */
	u64 lost_slot;		      /* all slots were in use */
	u64 lost_in[RUN_EVENT_LIMIT]; /* the sum of those two, for each event */
	u64 lost_resumes;	      /* ends of waits, for which the ring was full */
	u64 restless_sleepers; /* woke just as they were found, so the search must be repeated */
	u64 throttled_ticks;   /* that the kernel withheld from the target */
	u64 skipped_ticks;     /* that the timer passed over, in `skips` gaps */
	u64 skips;
	u64 keys; /* given to deferred walks */

	u32 copied[COPIED_BUCKETS][COPIED_TAGS] __attribute__((aligned(CONTROL_LINE_SIZE)));
	u64 seen[SEEN_SIZE];	     /* hashes of what is in the ring or past it */
	u64 targets[PID_LIMIT / 64]; /* a bit for each pid; every fork rewrites the child's */
	u64 waiting[PID_LIMIT / 64]; /* a bit for each thread whose wait the reader was told of */
};
