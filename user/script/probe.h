/* Probe types, and the sites that a probe with its wildcards stands for. */
#pragma once

#include "kernel/uprobe_returns.h"
#include "script/ast.h"

enum probe_kind {
	PROBE_BEGIN,
	PROBE_END,
	PROBE_INTERVAL,
	PROBE_PROFILE,
	PROBE_SOFTWARE,
	PROBE_HARDWARE,
	PROBE_TRACEPOINT,
	PROBE_UPROBE,
	PROBE_URETPROBE,
	PROBE_USDT,
	PROBE_KPROBE,
	PROBE_KRETPROBE,
	PROBE_FENTRY,
	PROBE_FEXIT,
	PROBE_RAWTRACEPOINT,
	PROBE_KINDS,
};

/* unspool runs BEGIN, END and interval itself; a raw tracepoint is the type that allows that. */
#define PROGRAM_RUN_BY_US BPF_PROG_TYPE_RAW_TRACEPOINT

struct site_search;

struct probe_type {
	enum probe_kind kind;
	const char *name, *short_name;
	const char *usage;
	enum bpf_prog_type program_type;
	const char *section; /* as libbpf names that type */
	u32 min_parts, max_parts;
	bool in_file; /* its first part is a path */
	bool has_function;
	void (*find_sites)(struct site_search *search);
};

extern const struct probe_type probe_types[PROBE_KINDS];

static inline bool probe_runs_in_target(const struct probe_type *type)
{
	return type->program_type != PROGRAM_RUN_BY_US;
}

enum location_kind {
	LOCATION_UNSUPPORTED,
	LOCATION_CONSTANT, /* displacement */
	LOCATION_CONTEXT,  /* in the program's context, at offset: a register or a field */
	LOCATION_DYNAMIC,  /* a tracepoint's __data_loc: the context says where in it the data is */
	LOCATION_MEMORY,   /* at register + index register * scale + displacement */
	LOCATION_ADDRESS,  /* that sum itself */
	LOCATION_PIECES,   /* a struct or array that is spread over registers */
};

/* `size` bytes of a value from `start` on, within one word of it, are in the context at `offset`.
 */
struct location_piece {
	int offset;
	u32 start, size;
};

struct location {
	enum location_kind kind;
	int offset, index_offset, scale;
	bool index_is_32_bits, index_is_signed;
	s64 displacement;
	const struct location_piece *pieces;
	u32 piece_count;
};

/* A value that a site offers: args.NAME, argN or retval. A wide one is read at its location. */
struct field {
	const char *name;
	bool in_record;		 /* it is written args.NAME */
	const char *declaration; /* for listings */
	struct type type;
	struct location location;
	struct field *next;
};

/* One place where a block runs. */
struct site {
	const struct probe *probe;
	const char *name;     /* what `probe` gives */
	const char *function; /* what `func` gives */
	u32 index;	      /* in the script, and the cookie of its attachment */
	struct field *fields;
	const char
		*missing_fields; /* why it has no args.NAME, if there is more to say; else NULL */
	const struct program *program;
	bool everywhere; /* it fires outside the target too */
	/* For each argument of the block, the first site that keeps it in the same place. */
	u16 variants[SCRIPT_MAX_ARGUMENTS];

	const struct probe_file *file;	   /* of a uprobe or USDT probe */
	u64 address;			   /* in that file */
	struct uprobe uprobe;		   /* its file stays open for as long as the script lives */
	const struct return_plan *returns; /* takes its place in a safe uretprobe; else NULL */
	u64 guard;			   /* the flags of call_guard.h in the cookie of `uprobe` */
	u64 offset;			   /* in a kernel function */
	u32 event_type;			   /* of the perf event */
	u64 config;
	u64 period; /* in events or nanoseconds */
	struct site *next;
};

struct site_search {
	struct script *script;
	const struct probe_scope *scope;
	const struct probe *probe;
	bool listing; /* there is no limit on sites */
	bool skip_fields;
	bool wants_named_fields;   /* those of args.NAME, which can take long to find */
	const char *missing;	   /* from site_missing() */
	bool is_refused;	   /* the probe exists, so a script that does without it is told */
	const struct block *block; /* NULL in a listing */
	bool repeats;		   /* it found a site that the block has already */
	struct site **tail;
};

/* The type with this name, short name or old name, or NULL. */
const struct probe_type *probe_type_named(const char *name);
/* The same, but it fails with a message if there is none. */
const struct probe_type *probe_type_find(struct script *script, const char *name, u32 position);

/* Fills in every block's sites. */
bool script_find_sites(struct script *script, const struct probe_scope *scope);

/* For the find_sites functions: appends a site named "TYPE:NAME". */
struct site *site_add(struct site_search *search, const char *name);
struct field *site_add_field(struct script *script, struct site *site, const char *name);
/* Says why the probe has no site. Unlike script_fail(), it lets the script do without the probe. */
void site_missing(struct site_search *search, const char *why);

/*
 * Fails, warns or says nothing of a probe that does not exist or cannot be attached, as the script
 * wishes. `has_others` is whether its block has a site that works.
 */
void probe_report_missing(struct script *script, const struct probe *probe, const char *why,
			  bool has_others);

const struct field *site_find_field(const struct site *site, const char *name, bool in_record);

/* Takes a tracepoint's id and fields from its format file, which it cuts up. */
void tracepoint_parse_format(struct script *script, struct site *site, char *format);

void perf_find_timer(struct site_search *search);
void perf_find_counters(struct site_search *search);
void tracepoint_find_sites(struct site_search *search);
void kprobe_find_sites(struct site_search *search);
/* Why the kernel may have refused a kprobe, with the nearest names. */
const char *kprobe_explain(struct script *script, const char *name);
void typed_find_sites(struct site_search *search);
void uprobe_find_sites(struct site_search *search);
