/* What HotSpot says of its compilations under -XX:+LogCompilation and -XX:+PrintAssembly. */
#pragma once

#include "base/cleanup.h"
#include "base/hashmap.h"
#include "base/vec.h"

#define JIT_LOG_LINE_LIMIT (1 << 20)
#define JIT_LOG_CODE_LIMIT (1 << 20)
/* JDK 8 prints code before it says whose it is. Until then the code has this id, and no method. */
#define JIT_LOG_UNCLAIMED (-1ULL)

struct refused_call {
	char *caller, *callee, *reason;
	u32 bytecode;
};

struct deoptimization {
	char *reason, *method; /* the innermost one at the trap */
	u32 bytecode;
	u64 count;
};

struct logged_line {
	u64 address;
	u32 line; /* in the compiled method itself */
};

struct compilation {
	u64 id;
	char *method; /* "java.util.HashMap.get"; NULL if the log names it nowhere */
	char compiler[8];
	u32 level;
	u64 start, size; /* of its instructions; size 0 if none were installed */
	u32 frame_size;	 /* in bytes with the return address; 0 if not logged */
	bool on_stack;	 /* it replaces a running loop */
	bool discarded;	 /* made not entrant */
	VEC(u8) code;	 /* from `start`, where the log has it in hexadecimal */
	VEC(struct logged_line) lines;
	VEC(struct refused_call) refused;
	VEC(struct deoptimization) traps;
};

struct jit_log {
	VEC(struct compilation *) compilations; /* in the order of their first mention */
	struct hashmap by_id;
	VEC(char *) thread_files; /* where compilers log until the JVM ends */
	bool is_xml, finished;
	u64 bad_lines, first_bad_line;
};

/* Whether these bytes hold one of the headings of such a log. */
bool jit_log_has_magic(const void *start, size_t size);
/* Whether a file that starts so is a log, or a JVM's output in which other text comes first. */
bool jit_log_matches(const void *start, size_t size);

/* Reads a log, and for an unfinished one its compilers' own files. Logs failures and losses. */
int jit_log_read(const char *path, struct jit_log **out);
void jit_log_destroy(struct jit_log *log);
DEFINE_AUTO(jit_log)

/* Adds what a stream holds to a log, which may be all zero. -EFBIG for an overlong line. */
int jit_log_parse(struct jit_log *log, FILE *file);
/* The compilation with this id, which is added if it is new. */
struct compilation *jit_log_compilation(struct jit_log *log, u64 id);

/* "compilation 7, c2, level 4, 32-byte frame". The caller frees it. */
char *compilation_summary(const struct compilation *compilation);
/* A line for each of its deoptimisations. */
void compilation_print_traps(FILE *out, const char *indent, const struct compilation *compilation);
void refused_call_print(FILE *out, const char *indent, const struct refused_call *call,
			const char *remark);

/* Takes one line of PrintAssembly's text. `current` is the compilation that is being printed. */
void jit_log_add_assembly(struct jit_log *log, struct compilation **current, const char *line);
