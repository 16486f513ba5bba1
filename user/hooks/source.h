/*
 * What a source of hooks does on the host; include/hooks.h says what those are. Its functions run
 * on any thread, so it has no mutable globals.
 */
#pragma once

#include "frame.h"
#include "hooks.h"
#include "kernel/probe_files.h"
#include "profile/profile.h"

/* Among a search's `events`, this says that the run has `--sample-bytes 0`. */
#define HOOKS_SAMPLE_EVERY_CALL (1U << HOOKED_COUNT)

/* The search of one file, which no other thread uses. */
struct hook_search {
	struct probe_file *file;
	u32 events;		 /* a bit for each enum hooked_event that the run samples */
	VEC(struct hook) hooks;	 /* they take effect in this order */
	char *why[HOOKED_COUNT]; /* a sentence, if the file should have hooks that were not found */
	u32 served;		 /* a bit for each event that has hooks here */
};

#define HOOK_MAP_LIMIT 2

/* A map of a source's BPF half. It is declared with one entry, and sized if the run needs it. */
struct hook_map {
	const char *name;
	u32 events; /* a bit for each enum hooked_event that needs it */
	u32 entries, entries_per_cpu;
};

struct hook_source {
	/*
	 * The runtime for which it answers, or OWNER_NATIVE. Where a runtime's file gets neither
	 * hooks nor a `why` for alloc or exception, the user is told that the runtime has none.
	 */
	enum owner owner;
	struct hook_map maps[HOOK_MAP_LIMIT];
	/* Looks at any file that the target maps, so it must soon give up on others' files. */
	void (*find)(struct hook_search *search);
	/* Optional. The class as users know it, from the text that BPF copied. The caller frees it.
	 */
	char *(*class_name)(const char *copied);
	/*
	 * Optional. The same after hook_leave_class_to_host(), whose address is given as the locked
	 * object's own. NULL if the class is not known.
	 */
	char *(*class_in_file)(struct object *object, u64 address, u64 data);
	/*
	 * Optional. Whether a frame only serves the allocation or the throw. Such frames are left
	 * out, from the innermost up to the first other one, and the class goes on top of that.
	 * `probed` is the innermost frame.
	 */
	bool (*hides)(const struct symbol *frame, const struct symbol *probed);
	/*
	 * Optional. For a throw of this class, the stack without the frames that built the
	 * exception. It is asked before `hides`.
	 */
	u32 (*thrower)(const struct profile *profile, u32 stack, const char *class);
	/* Optional. Whether a sample counts, by its whole stack. It is asked before `hides`. */
	bool (*counts)(const struct profile *profile, u32 stack);
};

#define X(NAME, name) extern const struct hook_source name##_hooks;
HOOK_SOURCES(X)
#undef X

/* Whether a frame is the function that has the probe, or one that is inlined at that place. */
static inline bool hook_is_probed_frame(const struct symbol *frame, const struct symbol *probed)
{
	return frame->language == LANGUAGE_NATIVE && frame->address == probed->address;
}

static inline bool hook_search_wants(const struct hook_search *search, enum hooked_event event)
{
	return search->events >> event & 1;
}

/*
 * Adds a hook, of which the caller has set `address`, `event`, `kind` and `data`. False if a probe
 * cannot stand there without harm, or another hook does. One for HOOKED_MALLOC also serves
 * HOOKED_LEAK.
 */
bool hook_search_add(struct hook_search *search, const struct hook *hook);
/*
 * The same for the function that starts at `address`, at the cheapest place where memory and the
 * arguments in registers are as they came. Except in Go, the stack pointer may have moved by then.
 */
bool hook_search_add_entry(struct hook_search *search, const struct hook *hook);
/*
 * Says which runtime or allocator in the file has no hooks for the event, why, and what to do, as
 * in "jemalloc has no symbols; install its debug package". The file's path is put before it.
 */
void hook_search_refuse(struct hook_search *search, enum hooked_event event, const char *fmt, ...)
	PRINTF_LIKE(3, 4);
