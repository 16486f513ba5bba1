/*
 * What a runtime does in user space. Its other half is a step in bpf/unwind/.
 *
 * The calls for one process never overlap, but those for two processes run on different threads at
 * once. So a runtime has no mutable globals, and never changes an analysis. Outside `match` and
 * `analyze` it uses a mapping's object only as object_lock() says.
 */
#pragma once

#include <stdio.h>

#include "runtime/waits.h"
#include "target/process.h"

struct frame_query {
	struct frame frame;
	u64 time;      /* of the sample */
	bool last_try; /* NAMING_LATER is no answer now */
};

enum naming {
	NAMING_LASTING,	 /* these names hold for this frame in every sample, and are cached */
	NAMING_FOR_NOW,	 /* they hold at this time alone; the next sample asks again */
	NAMING_LATER,	 /* ask again soon, for up to a second: the name may still be on its way */
	NAMING_NOT_MINE, /* only for a native frame: another runtime may know it */
};

typedef void code_visitor(void *arg, u64 start, u64 size, const char *name, const char *source,
			  bool has_layout);

struct runtime_ops {
	const char *name; /* "HotSpot" */
	struct runtime_traits traits;

	/*
	 * Whether this object holds the runtime, by its symbols and never by its name. It is asked
	 * once for every object, so keep to object_find_export() where that will do. With no
	 * `match`, every process is attached, with a NULL mapping.
	 */
	bool (*match)(struct object *object);
	/* Optional. Whether this object is a launcher, which is likely to load the runtime. */
	bool (*match_launcher)(struct object *object);
	/* Optional. The runtime's file, and the folders in which it is from a launcher's $ORIGIN.
	 */
	const char *launched_file, *launched_folders;
	/* Optional. How its file's name usually begins, after any "lib". It serves only for a
	 * guess. */
	const char *usual_name;

	/*
	 * Optional. Reads all that the file alone can tell, once, however many processes map it.
	 * The result holds the file's own addresses, and no pointer into the object. On failure,
	 * `*why` is a sentence that the caller shows once and frees, and no process is attached.
	 */
	int (*analyze)(struct object *object, void **analysis, char **why);
	/* Optional, where free() is not enough. */
	void (*free_analysis)(void *analysis);
	/*
	 * Optional. Gives the claims and the data that `attach` would publish, with the file's own
	 * addresses; false if they should not be used. The kernel then walks a new process from its
	 * first instruction. Without this, such a walk is deferred where it meets the runtime's
	 * file.
	 */
	bool (*describe_file)(const void *analysis, struct file_runtime *out);

	/*
	 * Reads the runtime's tables, claims its code and publishes its offsets. Do not keep
	 * `mapping`; its object and `analysis` live as long as the state. On failure, `*why` is a
	 * sentence that the caller shows once and frees; -EAGAIN, for a VM that is still starting,
	 * is tried again at the process's next sample and shown only if it lasts. The state ends
	 * when `mapping` goes.
	 */
	int (*attach)(struct process *process, const struct mapping *mapping, const void *analysis,
		      void **state, char **why);

	/*
	 * Optional. Catches up with the process: about ten times a second while it is being sampled
	 * (`pc` is 0), and at once when a walk was deferred at `pc`, which the host then finishes.
	 * An idle runtime must cost next to nothing here, and no call may work for much more than
	 * ten milliseconds.
	 */
	void (*refresh)(void *state, u64 pc);
	/*
	 * Optional. Whether the last refresh left work undone. It then gets another turn as soon as
	 * other processes have had theirs, and NAMING_LATER stays an answer for longer.
	 */
	bool (*is_behind)(void *state);

	/* Optional. Roughly the heap that the state holds. It is asked often, so it must be cheap.
	 */
	size_t (*memory)(void *state);
	/* Optional. Gives memory back, since the process's runtimes hold more than its `allowance`.
	 */
	void (*shrink)(void *state);

	/*
	 * Adds the names of a frame that this runtime's step pushed; none makes it vanish. A native
	 * frame outside any ELF object is offered to each runtime too, highest rank first. Check
	 * the frame's identity, and give symbol_list_add_stale() rather than another's name.
	 * A runtime that has no frames of its own leaves it out.
	 */
	enum naming (*symbolize)(void *state, const struct frame_query *query,
				 struct symbol_list *out);

	/*
	 * Optional. Whether a native function in the runtime's file only passes calls on, and so is
	 * shown only with --hidden. `function` is NULL for code that has no symbol.
	 */
	bool (*hides)(const char *function);

	/*
	 * Optional. The runtime's own name for a thread, which the caller frees, or NULL. The
	 * kernel's name for it serves to check a doubtful one.
	 */
	char *(*thread_name)(void *state, pid_t inner_tid, const char *kernel_name);

	/* Optional. How its tasks that are on no thread are read. */
	const struct task_ops *tasks;
	/* Optional. Whether a thread waits for a lock that the runtime knows, and for which. */
	bool (*awaited_lock)(void *state, pid_t inner_tid, struct awaited_lock *out);

	/* For `doctor -p`: whole lines on what was recognised, and advice. None if nothing was. */
	void (*describe)(void *state, FILE *out);

	/* Optional. For `inspect -p`: calls `visit` for each piece of code that it knows now. */
	void (*each_code)(void *state, code_visitor *visit, void *arg);

	void (*destroy)(void *state);
};
