/*
 * The event loop: it follows the target's processes, keeps the kernel's tables current, and turns
 * walks into named samples. The caller's thread drains the ring and runs the callbacks, inside
 * engine_poll(). Whatever may be slow runs on the loader's threads.
 */
#pragma once

#include "engine/scope.h"
#include "profile/profile.h"
#include "target/budget.h"

struct cpu_events;
struct engine;
struct kernel;

enum walk_place {
	WALK_WHERE_POSSIBLE,
	WALK_IN_KERNEL,
	WALK_ON_HOST,
};

struct engine_options {
	const struct scope *scope; /* must outlive the engine */

	/*
	 * Each is "cpu-clock", "off-cpu", "wall", "lock", an event of include/hooks.h, a software
	 * or hardware event, a tracepoint as "category:name", or a uprobe or USDT probe. A sample's
	 * `event` is an index here. With none, a script samples nothing, and others "cpu-clock".
	 */
	const char *events[PROFILE_EVENT_LIMIT];
	u32 event_count;
	bool has_sample_bytes; /* else the next one has its default */
	u64 sample_bytes;      /* for "malloc" and "leak" */
	u32 frequency;
	u64 duration; /* 0 for no limit */
	enum walk_place walk;

	size_t memory_limit; /* of all caches, tables and maps; 0 for the default */
	size_t ring_size;    /* 0 for the default */
	size_t table_limit;  /* bytes of kernel tables; 0 for the default */
	bool tasks;	     /* adds parked tasks to the waits of threads */
	bool keep_code;	     /* adds hot machine code, and fingerprints of source files */
	bool jvm_debug_info; /* turns DebugNonSafepoints on in each JVM, until the run ends */
	bool frugal;	     /* wakes seldom, for an agent that runs for ever */
	bool quiet_command;  /* the command gets /dev/null for stdin, stdout and stderr */
	bool stdout_is_ours; /* the command writes its own to stderr */

	/*
	 * Its ids are those of engine_profile(), which holds no samples itself. A sample that had
	 * to wait for names comes after later ones.
	 */
	void (*on_sample)(void *arg, const struct profile_sample *sample);

	/* A BPF object to link with the unwinder, which exports what bpf/exports.h lists. */
	const void *script;
	size_t script_size;
	/* Names a key that unspool_ustack() returned. It may come more than once. */
	void (*on_stack)(void *arg, u64 key, u32 stack, u32 context);
	/* Optional. Files that are worth a table before the first event, such as a uprobe's. */
	const char *const *preload;
	size_t preload_count;

	/* Optional. A script's own events, which are opened again when a CPU comes or goes. */
	struct cpu_events *script_events;

	void *arg;
};

struct engine_stats {
	u64 taken;    /* in the kernel; after engine_stop(), samples + lost */
	u64 samples;  /* given to on_sample */
	u64 complete; /* of those */
	u64 lost;
	u64 lost_in[PROFILE_EVENT_LIMIT]; /* those of each event */
	u64 stacks;			  /* that were new to the kernel */
	u64 deferred;			  /* finished on the host */
	/* By the language of a stack's innermost managed frame, else LANGUAGE_NATIVE. */
	u64 samples_in[LANGUAGE_COUNT], complete_in[LANGUAGE_COUNT];
	u64 processes, files, table_bytes;
	u64 memory_bytes, memory_limit;
	u64 given_up[LOSS_COUNT]; /* to stay within that limit */
};

/* Gets ready to walk, and prepares the target. A command is forked, but waits. Logs failures. */
int engine_create(const struct engine_options *given, struct engine **out);
/* A command that still runs gets SIGTERM. */
void engine_destroy(struct engine *engine);
DEFINE_AUTO(engine)

/* Starts sampling and lets the command run. From here SIGINT, SIGTERM and SIGHUP end the run. */
int engine_start(struct engine *engine);
/* Also return from engine_poll() when `fd` is readable. */
int engine_watch(struct engine *engine, int fd);
/* Waits for at most `timeout_ms`, less on any signal or event, and handles what has come. */
int engine_poll(struct engine *engine, int timeout_ms);
/* The time is up, the target has ended, or a signal asked to stop. */
bool engine_done(const struct engine *engine);
/* Stops sampling, delivers all that is under way, and completes the profile's info. */
void engine_stop(struct engine *engine);

/* Appends the target's processes that are known to run. */
void engine_pids(const struct engine *engine, pid_list *out);
/* The command's pid, or 0. It is known before engine_start(). */
pid_t engine_command_pid(const struct engine *engine);
/*
 * Waits for the command and gives its status as a shell would. One that outlives the run is sent
 * SIGTERM, and counts as 0. With no command it is 0. In place of 0 it is 1 if the target had no
 * place at which any of the events could be sampled.
 */
int engine_exit_status(struct engine *engine);

struct profile *engine_profile(struct engine *engine);
/* Starts an empty profile, which bounds a long run. The caller destroys the old one. */
struct profile *engine_renew_profile(struct engine *engine);
/* When the oldest sample that waits for its names was taken, or 0 if none waits. */
u64 engine_oldest_waiting(const struct engine *engine);
/*
 * Calls `visit` with a sample of "leak" for each sampled block that is held now. Its time is that
 * of the allocation. These samples reach `on_sample` only once, in engine_stop(). From the first
 * call on, and always in the agent, the blocks of a process that has ended are no longer held.
 */
void engine_each_held(struct engine *engine,
		      void (*visit)(void *arg, const struct profile_sample *sample), void *arg);
/* Tells the budget how many bytes the caller holds now, in profiles of its own. */
void engine_charge(struct engine *engine, size_t bytes);
struct engine_stats engine_stats(struct engine *engine);
struct kernel *engine_kernel(struct engine *engine);
void engine_symbolize_kernel(struct engine *engine, u64 address, struct symbol_list *out);
/* The stack of `count` kernel addresses, leaf first, on top of `caller`. */
u32 engine_kernel_stack(struct engine *engine, u32 caller, const u64 *addresses, size_t count);
