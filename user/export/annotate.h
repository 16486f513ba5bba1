/* One function's samples by source line and by instruction. */
#pragma once

#include "export/measure.h"
#include "profile/jit_log.h"

/* The samples of one stack, as they concern the function. */
struct hit {
	u64 amount;
	u32 frame;  /* the function's innermost frame in the stack */
	u32 callee; /* the frame above that, or 0 */
	u32 inner;  /* the stack up to the innermost function that is inlined at this instruction */
	u32 physical; /* the frame whose code it is: the function's, or one it is inlined in */
	bool self;    /* that instruction was running, and had called nothing */
};

struct annotation {
	const struct profile *profile;
	const char *function;
	const struct jit_log *log; /* or NULL */
	const char *const *source_folders;
	size_t source_folder_count;
	bool everything; /* also long stretches with no samples */

	enum measure measure;
	VEC(struct hit) hits;
	u64 total, self, of_profile;
};

/* Finds the function, also by the end of its name, and its hits. Logs why there are none. */
int annotation_gather(struct annotation *annotation, const char *wanted);
void annotation_deinit(struct annotation *annotation);

void annotation_print_heading(FILE *out, const struct annotation *annotation);
void annotation_print_lines(FILE *out, const struct annotation *annotation);
void annotation_print_code(FILE *out, const struct annotation *annotation);
void annotation_print_log(FILE *out, const struct annotation *annotation);

/* The two columns that begin a row: shares of the function's total, or blanks. */
void annotation_print_shares(FILE *out, const struct annotation *annotation, u64 total, u64 self);
/* fprintf, with the result made harmless, and a newline. */
void annotation_print_text(FILE *out, const char *fmt, ...) PRINTF_LIKE(2, 3);
