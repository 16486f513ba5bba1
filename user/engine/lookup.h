/*
 * Asks the loader for the names of frames and threads. A lookup first has the process's subject,
 * where the runtimes answer. Its frames in ELF files then go on as one more part for each file.
 */
#pragma once

#include "engine/tracker.h"
#include "engine/walked.h"

struct answer {
	struct frame frame;
	u64 key; /* the drain's, for this frame */
	enum naming naming;
	bool repeated; /* it has no names, since a part that has ended before this one had them */
	struct symbol_list names;
	u8 *code; /* the bytes of `names.code_start`, if they were asked for and could be read */
	u64 file_address;
};

void answer_deinit(struct answer *answer);

/* Who a sample's thread is. */
struct thread_answer {
	bool known;
	char process[COMM_SIZE];
	char *executable;	  /* the name of the program's file, or NULL */
	char *thread;		  /* the runtime's name for it, or NULL */
	VEC(struct label) labels; /* it owns their values */
};

struct lookup;

struct lookup_request {
	u64 time; /* of the sample */
	/* The sample, or NULL. It must not change until the lookup ends.
	 */
	const struct walked *walked;
	bool want_thread, want_depth, want_code;
	bool retry; /* a runtime has said before that a name may still come */
	bool hurry; /* such a name is waited for only while its source is being read */
	/*
	 * An answer need not be given again if it has been under the same era. With a `naming_era`
	 * or `context_key` of 0, it always is.
	 */
	u32 naming_era, context_era;
	u64 context_key;

	/* Runs on the drain for each part. It may take the content of the answers. */
	void (*done)(void *arg, struct lookup *part);
	void *arg;
	_Atomic u32
		*parts; /* if not NULL, it grows by one for each part, before the one before ends */
};

struct lookup {
	struct process_job job;
	struct lookup_request request;
	VEC(struct answer) answers;
	struct thread_answer thread;
	u32 true_depth;		  /* for walked_cut() */
	struct shared_file *file; /* of a later part */
};

struct lookup *lookup_create(const struct lookup_request *request);
void lookup_add_frame(struct lookup *lookup, const struct frame *frame, u64 key);
/* Takes over `lookup`. */
void lookup_post(struct tracker *tracker, struct tracked *tracked, struct lookup *lookup);
