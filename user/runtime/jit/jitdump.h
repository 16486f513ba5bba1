/* Reads a jitdump, in the format of Linux's tools/perf/Documentation/jitdump-specification.txt. */
#pragma once

#include "runtime/jit/code_map.h"
#include "runtime/jit/cycles.h"
#include "runtime/jit/skipped.h"
#include "runtime/jit/tail.h"

#define JITDUMP_RECORD_LIMIT (64U << 20)

/* A record that describes the next load. */
struct jitdump_prelude {
	u8 *body;
	size_t size;
	u64 position;
};

/* The code that it adds refers to it, so it must not move, and must outlive their lookups. */
struct jitdump {
	struct code_map *codes;
	struct tail tail;
	struct skipped skipped;
	u64 accepted;	     /* loads and moves */
	const char *failure; /* why the rest of the file cannot be read, or NULL */

	u64 last_position; /* of the last record that was read */
	bool has_header;
	bool counts_cycles;
	bool from_v8;
	bool foreign; /* of another architecture, whose code and layouts mean nothing here */
	struct cycle_clock clock;
	struct jitdump_prelude lines, unwinding;
};

/* Whether a file that starts with these bytes is a jitdump, of either byte order. */
bool jitdump_has_magic(const void *start, size_t size);

/* Takes over `fd`, which was written after `since`. */
void jitdump_init(struct jitdump *dump, struct code_map *codes, int fd, u64 since);
void jitdump_deinit(struct jitdump *dump);

/* Adds the records that were completed since the last call. Pauses and fails as tail_poll() does.
 */
int jitdump_poll(struct jitdump *dump);
/* For a file that nobody writes any more: counts a last record that is cut short. */
void jitdump_finish(struct jitdump *dump);
void jitdump_warn(struct jitdump *dump, const char *path);
