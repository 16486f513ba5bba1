/* One function's samples by source line and by instruction. */
#pragma once

#include "export/measure.h"
#include "export/naming.h"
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
	const struct jit_log *log; /* or NULL */
	const char *const *source_folders;
	size_t source_folder_count;
	bool everything; /* also long stretches with no samples */

	struct naming *naming;
	enum measure measure;
	u64 *amounts; /* by stack */
	u64 of_profile;

	/* The function that is being shown. */
	u32 function_id;
	const char *function, *label;
	VEC(struct hit) hits;
	u64 total, self;
};

/* A function that fits what the user asked for. */
struct candidate {
	u32 frame; /* any of its frames */
	u64 amount;
};

typedef VEC(struct candidate) candidate_list;

/* Takes the profile, which must outlive the annotation's use. */
void annotation_prepare(struct annotation *annotation, const struct profile *profile);
void annotation_deinit(struct annotation *annotation);

/*
 * Appends the functions with samples that have this name or label, or else end in it, the hottest
 * first. They all have one name. Logs why there are none.
 */
int annotation_find(const struct annotation *annotation, const char *wanted, candidate_list *out);
/* Makes that the function which is shown, and finds its hits. */
void annotation_gather(struct annotation *annotation, const struct candidate *candidate);

void annotation_print_heading(FILE *out, const struct annotation *annotation);
void annotation_print_lines(FILE *out, const struct annotation *annotation);
void annotation_print_precision(FILE *out, const struct annotation *annotation);
void annotation_print_code(FILE *out, const struct annotation *annotation);
void annotation_print_log(FILE *out, const struct annotation *annotation);

/* The two columns that begin a row: shares of the function's total, or blanks. */
void annotation_print_shares(FILE *out, const struct annotation *annotation, u64 total, u64 self);
/* fprintf, with the result made harmless, and a newline. */
void annotation_print_text(FILE *out, const char *fmt, ...) PRINTF_LIKE(2, 3);
