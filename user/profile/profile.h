/*
 * The profile model. A profile interns frames, stacks and contexts, each under a dense id from 1
 * that never changes, and may hold samples that refer to them. Id 0 is none, or the empty stack.
 */
#pragma once

#include "base/cleanup.h"
#include "base/symbol.h"
#include "profile/sample_labels.h"

#define PROFILE_LABEL_LIMIT 64	      /* of a context; further labels are dropped */
#define PROFILE_CODE_LIMIT (4U << 20) /* bytes of one function; the rest is dropped */
#define PROFILE_EVENT_BITS 4
#define PROFILE_EVENT_LIMIT (1 << PROFILE_EVENT_BITS)

struct profile;

/* Who was sampled. */
struct profile_context {
	u32 pid, tid;
	const char *process, *thread;
	const struct label *labels; /* "pod", "container", ... */
	size_t label_count;
	const char *executable; /* the name of the program's file; NULL or "" if unknown */
};

struct profile_sample {
	u64 time;   /* CLOCK_MONOTONIC */
	u64 weight; /* in the unit of its event */
	u32 stack;
	u32 context : 32 - PROFILE_EVENT_BITS;
	u32 event : PROFILE_EVENT_BITS; /* for profile_event(); 0 is the first */
	/* Packed as sample_labels.h says, or NULL. Whoever keeps the sample must copy these too. */
	const u8 *labels;
};

/* What makes a sample be taken. The fields are those of `profile_info`. */
struct profile_event {
	char name[128], unit[16];
	u32 frequency;
	u64 lost;
};

/* The target's descendants that were not sampled, because they ran before the run began. */
struct unsampled_children {
	u32 count; /* 0 if there are none to tell of */
	bool are_busy;
	u64 cpu_time;	/* that they used during the run */
	char names[96]; /* as a list for the user */
};

/* Parked tasks that a run left out, or read only in part. */
struct task_note {
	char kind[16];	   /* such as "goroutines"; empty if there is nothing to tell */
	u64 sampled_count; /* how many a sample stood for, on average; 0 if they were left out */
};

/* About a run as a whole. `event`, `unit`, `frequency` and `lost` are those of its first event. */
struct profile_info {
	char event[128];  /* "cpu-clock", "off-cpu", "wall", "page-faults", "sched:sched_switch" */
	char unit[16];	  /* of a weight: "nanoseconds", "bytes" or "count" */
	char target[256]; /* as the user gave it */
	u32 frequency;	  /* samples a second; 0 where every event is one */
	u64 start, end;	  /* CLOCK_MONOTONIC */
	u64 start_wall;	  /* CLOCK_REALTIME at `start` */
	u64 lost;
	struct unsampled_children children;
	u32 unsampled_percent; /* of the target's CPU time; 0 if it is not worth telling of */
	struct task_note tasks;
	u16 machine; /* on which the code ran, as the `e_machine` of ELF */
	u32 later_event_count;
	struct profile_event later_events[PROFILE_EVENT_LIMIT - 1];
};

/* The machine code of a hot function, at the addresses that its frames have. */
struct profile_code {
	u32 frame; /* a frame that is not inlined and lies in this code */
	u64 start;
	u64 size;
	const u8 *bytes;
};

/* What was known of a source file during the run. Times are of CLOCK_REALTIME, and 0 if unknown. */
struct profile_source {
	const char *path; /* as source_path() gives it */
	u64 fingerprint;  /* of its text; 0 if it could not be read */
	u64 modified_at;  /* of its content */
	u64 replaced_at;  /* of its inode, which nobody can set back */
	/* When the native program was built, or the process with the managed code started. */
	u64 code_time;
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DEFINE_AUTO(profile)

struct profile_info *profile_info(struct profile *profile);
/* Roughly the heap that it uses, without the untouched ends of arrays, which take no pages. */
size_t profile_memory(const struct profile *profile);
/* The part of that for names, frames, stacks and contexts, without the tables that find them. */
size_t profile_interned_size(const struct profile *profile);

/* Events count from 0, and there is always one. Weights of two events must never be added up. */
u32 profile_event_count(const struct profile *profile);
struct profile_event profile_event(const struct profile *profile, u32 event);
/* Replaces an event, or adds the next one. */
void profile_set_event(struct profile *profile, u32 index, const struct profile_event *event);
/* The index of the event with this name, or -ENOENT. */
int profile_find_event(const struct profile *profile, const char *name);
/* Drops the other events and their samples. Reports are made of profiles that have one event. */
void profile_keep_event(struct profile *profile, u32 event);

/* These copy what they are given, and return the same id for the same content. */
u32 profile_add_frame(struct profile *profile, const struct symbol *symbol);
/* The stack that is `caller` with `frame` on top. */
u32 profile_add_stack(struct profile *profile, u32 caller, u32 frame);
u32 profile_add_context(struct profile *profile, const struct profile_context *context);

void profile_add_code(struct profile *profile, const struct profile_code *code);
void profile_add_source(struct profile *profile, const struct profile_source *source);
void profile_add_sample(struct profile *profile, const struct profile_sample *sample);

/* Strings in the results are never NULL, and live as long as the profile. */
struct symbol profile_frame(const struct profile *profile, u32 frame);
struct profile_context profile_context(const struct profile *profile, u32 context);
u32 profile_stack_frame(const struct profile *profile, u32 stack);
u32 profile_stack_caller(const struct profile *profile, u32 stack);
/* The frame "[truncated: REASON]" of an incomplete stack, or 0 for a complete one. */
u32 profile_stack_truncation(const struct profile *profile, u32 stack);
/* The value of a context's label, or NULL. */
const char *profile_label(const struct profile_context *context, const char *key);

/* Room for the labels that profile_sample_context() gives. */
struct context_buffer {
	struct label labels[PROFILE_LABEL_LIMIT + SAMPLE_LABEL_LIMIT];
	struct sample_label_text text;
};

/*
 * A context, with a sample's packed `labels` as text after its own, which win where a key is in
 * both. The result may point into `buffer`.
 */
struct profile_context profile_sample_context(const struct profile *profile, u32 context,
					      const u8 *labels, struct context_buffer *buffer);

/* profile_info(), for those who only read. */
const struct profile_info *profile_run(const struct profile *profile);

/* Each is also the highest id. A stack's caller has a lower id than the stack. */
u32 profile_frame_count(const struct profile *profile);
u32 profile_stack_count(const struct profile *profile);
u32 profile_context_count(const struct profile *profile);

/* In the order in which they were added, which need not be that of time. They move on growth. */
const struct profile_sample *profile_samples(const struct profile *profile, size_t *count);
const struct profile_code *profile_codes(const struct profile *profile, size_t *count);
const struct profile_source *profile_sources(const struct profile *profile, size_t *count);

/* Drops the samples for which `keep` is false; with NULL, all. Ids stay valid; labels move. */
void profile_keep_samples(struct profile *profile,
			  bool (*keep)(void *arg, const struct profile_sample *sample), void *arg);

/* Copies between profiles, and remembers what it has copied. Both may grow meanwhile. */
struct profile_copier;

struct profile_copier *profile_copier_create(struct profile *to, const struct profile *from);
void profile_copier_destroy(struct profile_copier *copier);
DEFINE_AUTO(profile_copier)

size_t profile_copier_memory(const struct profile_copier *copier);
/* Whether this stack of `from` has been copied, so that copying it again adds nothing. */
bool profile_stack_is_copied(const struct profile_copier *copier, u32 stack);

/* These take ids of `from` and give ids of `to`. */
u32 profile_copy_frame(struct profile_copier *copier, u32 frame);
u32 profile_copy_stack(struct profile_copier *copier, u32 stack);
/* The sample with the ids of `to`, and the same labels. Adding it there is left to the caller. */
struct profile_sample profile_copy_sample(struct profile_copier *copier,
					  const struct profile_sample *sample);
