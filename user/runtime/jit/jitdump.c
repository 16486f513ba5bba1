#include "runtime/jit/jitdump.h"

#include <stdint.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "runtime/jit/machine.h"

#define MAGIC 0x4a695444
#define HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define FLAG_CYCLES 1
#define V8_PADDING 0xdeadbeef
/* V8 and LLVM add the size of the ELF header that `perf inject` puts before the code. */
#define INJECTED_HEADER_SIZE 0x40
#define LINE_ENTRY_MINIMUM 17
#define SAME_FILE "\xff"
/* Of any record this much is read, which holds a load's name. Its code stays in the file. */
#define RECORD_START_SIZE (64U << 10)
/* Lines and unwinding data are read whole, and are parsed in one step. */
#define PRELUDE_LIMIT (4UL << 20)

_Static_assert(PRELUDE_LIMIT <= JITDUMP_RECORD_LIMIT, "a prelude is one record");
_Static_assert(TAIL_SIZE_LIMIT <= SIZE_MAX, "a reader passes over a whole file by a size_t");

enum record_type {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES,
	RECORD_CLOSE,
	RECORD_UNWINDING,
};

struct record {
	u32 type, size;
	u64 position, time;
};

bool jitdump_has_magic(const void *start, size_t size)
{
	struct cursor c = cursor_over(start, size);
	u32 magic = cursor_u32(&c);

	return magic == MAGIC || magic == __builtin_bswap32(MAGIC);
}

static void drop_prelude(struct jitdump_prelude *prelude)
{
	free(prelude->body);
	*prelude = (struct jitdump_prelude){ 0 };
}

/* Returns what is wrong with the record, or NULL. */
static const char *keep_prelude(struct jitdump_prelude *prelude, const struct cursor *body,
				const struct record *record)
{
	drop_prelude(prelude);
	if (body->size < record->size - RECORD_HEADER_SIZE)
		return "lines or unwinding data of over 4 MiB, or too large for --memory";
	*prelude = (struct jitdump_prelude){ xdup(body->data, body->size), body->size,
					     record->position };
	return NULL;
}

static u32 add_file(struct code_unit *unit, const char *name)
{
	size_t at = unit->files.count, size = strlen(name) + 1;

	if (unit->lines.count) {
		u32 last = unit->lines.items[unit->lines.count - 1].file;

		if (!strcmp(name, SAME_FILE) || !strcmp(name, unit->files.items + last))
			return last;
	}
	memcpy(vec_extend(&unit->files, size), name, size);
	return at;
}

static void remove_injected_header(const struct jitdump *dump, struct code_unit *unit, u64 size)
{
	u64 first = unit->lines.items[0].offset;
	u64 last = unit->lines.items[unit->lines.count - 1].offset;

	if (first == INJECTED_HEADER_SIZE ||
	    (first > INJECTED_HEADER_SIZE && (dump->from_v8 || last > size))) {
		vec_for_each(line, &unit->lines)
			line->offset -= INJECTED_HEADER_SIZE;
	}
}

/* False if the record is malformed, as when Node 20 writes freed memory for a file's name. */
static bool read_lines(const struct jitdump *dump, struct code_unit *unit, u64 start, u64 size)
{
	struct cursor c = cursor_over(dump->lines.body, dump->lines.size);
	u64 address = cursor_u64(&c), count = cursor_u64(&c);

	if (c.failed || address != start || count > cursor_left(&c) / LINE_ENTRY_MINIMUM)
		return false;
	for (u64 i = 0; i < count; i++) {
		struct code_line line = { .offset = cursor_u64(&c) - start };

		line.line = cursor_u32(&c);
		cursor_bytes(&c, 4); /* the discriminator, or a column */
		line.file = add_file(unit, cursor_string(&c));
		if (c.failed || line.offset > size + INJECTED_HEADER_SIZE) {
			vec_free(&unit->lines);
			vec_free(&unit->files);
			return false;
		}
		vec_push(&unit->lines, line);
	}
	vec_sort(&unit->lines, compare_leading_u64);
	if (count)
		remove_injected_header(dump, unit, size);
	return true;
}

/* The record holds an .eh_frame, as if it lay right after the code, and then its header. */
static bool read_layout(const struct jitdump *dump, struct code_unit *unit, u64 start, u64 size)
{
	struct cursor c = cursor_over(dump->unwinding.body, dump->unwinding.size);
	u64 total = cursor_u64(&c), header = cursor_u64(&c);
	const void *frames;

	cursor_bytes(&c, 8); /* how much of it is mapped */
	frames = cursor_bytes(&c, total);
	if (!frames || header > total)
		return false;
	/* A header alone says that the code keeps a frame pointer. */
	return header == total ||
	       !cfi_build_eh_frame(frames, total - header, start + roundup(size, 8), &unit->layout);
}

static void add_code(struct jitdump *dump, struct code_unit *unit, u64 start, u64 size, u64 time,
		     const char *name)
{
	code_unit_charge(dump->codes, unit, 0);
	code_map_add(dump->codes, unit, start, size, time, name, SIZE_MAX);
	code_map_add_extent(dump->codes, unit, start, size, time);
	code_unit_release(dump->codes, unit);
	dump->accepted++;
}

/* These return what is wrong with the record, or NULL. */
static const char *load_code(struct jitdump *dump, struct cursor *c, const struct record *record)
{
	struct code_unit *unit;
	const char *name;
	u64 start, size;

	cursor_bytes(c, 16); /* pid, tid and the mapping's address */
	start = cursor_u64(c);
	size = cursor_u64(c);
	cursor_bytes(c, 8); /* the code's index */
	name = cursor_string(c);
	if (c->failed)
		return "a load record that is cut short";
	if (!size)
		return NULL;
	if (!code_bounds_valid(start, size))
		return "code of over 1 GiB, or outside user space";
	if (code_map_refuses(dump->codes))
		return REASON_FULL;

	unit = code_unit_create(SOURCE_JITDUMP);
	if (!dump->foreign && record->size - RECORD_HEADER_SIZE - c->at >= size) {
		unit->dump = &dump->tail;
		unit->dump_epoch = dump->tail.epoch;
		unit->bytes_at = record->position + RECORD_HEADER_SIZE + c->at;
	}
	if (dump->lines.body && !read_lines(dump, unit, start, size))
		skipped_add(&dump->skipped, dump->lines.position, "lines that do not fit the code");
	if (dump->unwinding.body && !dump->foreign && !read_layout(dump, unit, start, size))
		skipped_add(&dump->skipped, dump->unwinding.position, "malformed unwinding data");
	add_code(dump, unit, start, size, record->time, name);
	return NULL;
}

static struct code_unit *copy_unit(const struct code_unit *old)
{
	struct code_unit *unit = code_unit_create(SOURCE_JITDUMP);

	unit->layout = old->layout ? xdup(old->layout, old->layout->size) : NULL;
	unit->bias = old->bias;
	unit->dump = old->dump;
	unit->dump_epoch = old->dump_epoch;
	unit->bytes_at = old->bytes_at;
	vec_for_each(line, &old->lines)
		vec_push(&unit->lines, *line);
	if (old->files.count)
		memcpy(vec_extend(&unit->files, old->files.count), old->files.items,
		       old->files.count);
	return unit;
}

static const char *move_code(struct jitdump *dump, struct cursor *c, u64 time)
{
	const struct code *old;
	struct code_unit *unit;
	u64 from, to;

	cursor_bytes(c, 16); /* pid, tid and the mapping's address */
	from = cursor_u64(c);
	to = cursor_u64(c);
	if (c->failed)
		return "a move record that is cut short";
	old = code_map_find(dump->codes, from, UINT64_MAX);
	if (!old || old->start != from || code_source_of(old) != SOURCE_JITDUMP)
		return "a move of code that was never loaded";
	if (!code_bounds_valid(to, old->size))
		return "code outside user space";
	if (code_map_refuses(dump->codes))
		return REASON_FULL;
	unit = copy_unit(old->unit);
	unit->bias += to - from;
	code_unit_retire(dump->codes, old->unit, time);
	add_code(dump, unit, to, old->size, time, old->name);
	return NULL;
}

/* A stamp from the future is from some other clock, and then the file's time must do. */
static u64 record_time(struct jitdump *dump, u64 stamp, u64 end)
{
	if (dump->counts_cycles) {
		if (stamp > dump->clock.last.cycles)
			cycle_clock_sync(&dump->clock);
		stamp = cycle_clock_time(&dump->clock, stamp);
	}
	return stamp <= clock_now() ? stamp : tail_time_at(&dump->tail, end);
}

static void read_record(struct jitdump *dump, const struct record *record, struct cursor *body)
{
	const char *problem = NULL;

	switch (record->type) {
	case RECORD_LOAD:
		problem = load_code(dump, body, record);
		drop_prelude(&dump->lines);
		drop_prelude(&dump->unwinding);
		break;
	case RECORD_MOVE:
		problem = move_code(dump, body, record->time);
		break;
	case RECORD_LINES:
		problem = keep_prelude(&dump->lines, body, record);
		break;
	case RECORD_UNWINDING:
		problem = keep_prelude(&dump->unwinding, body, record);
		break;
	case RECORD_CLOSE:
		break;
	default:
		problem = "an unknown type of record";
	}
	if (problem)
		skipped_add(&dump->skipped, record->position, problem);
}

static size_t fail(struct jitdump *dump, u64 position, const char *reason)
{
	dump->failure = reason;
	skipped_add(&dump->skipped, position, reason);
	return 0;
}

/* These return the size of what they took: 0 if too little is there yet, or after a failure. */
static size_t take_header(struct jitdump *dump, struct cursor c)
{
	u32 magic = cursor_u32(&c), version = cursor_u32(&c), size = cursor_u32(&c);
	u32 machine = cursor_u32(&c);

	dump->from_v8 = cursor_u32(&c) == V8_PADDING;
	cursor_bytes(&c, 12); /* pid and time */
	dump->counts_cycles = cursor_u64(&c) & FLAG_CYCLES;
	if (c.failed)
		return 0;
	if (magic != MAGIC)
		return fail(dump, 0, "not a little-endian jitdump");
	if (version < 1 || version > 2)
		return fail(dump, 0, "a jitdump version other than 1 or 2");
	if (size < HEADER_SIZE || size > JITDUMP_RECORD_LIMIT)
		return fail(dump, 0, "a header of an impossible size");
	dump->foreign = !jit_machine_is_ours(machine);
	dump->has_header = MIN(size, RECORD_START_SIZE) <= c.size;
	return dump->has_header ? size : 0;
}

static size_t bytes_to_read(const struct jitdump *dump, const struct record *record)
{
	bool is_prelude = record->type == RECORD_LINES || record->type == RECORD_UNWINDING;

	if (is_prelude && record->size <= MIN(PRELUDE_LIMIT, code_map_limit(dump->codes) / 64))
		return record->size;
	return MIN(record->size, RECORD_START_SIZE);
}

static size_t take_record(struct jitdump *dump, struct cursor c, u64 position)
{
	struct record record = { .position = position };
	struct cursor body;
	u64 stamp;

	record.type = cursor_u32(&c);
	record.size = cursor_u32(&c);
	stamp = cursor_u64(&c);
	if (c.failed)
		return 0;
	if (record.size < RECORD_HEADER_SIZE || record.size > JITDUMP_RECORD_LIMIT)
		return fail(dump, position, "a size under 16 bytes or over 64 MiB ends the dump");
	body = cursor_slice(&c, bytes_to_read(dump, &record) - RECORD_HEADER_SIZE);
	if (body.failed)
		return 0;
	dump->last_position = position;
	record.time = record_time(dump, stamp, position + record.size);
	read_record(dump, &record, &body);
	return record.size;
}

static size_t take_records(void *arg, const u8 *data, size_t size, u64 position)
{
	struct jitdump *dump = arg;
	size_t at = 0, taken;

	do {
		struct cursor rest = cursor_over(data + at, size - at);

		taken = dump->has_header ? take_record(dump, rest, position + at)
					 : take_header(dump, rest);
		at += taken;
	} while (taken && at < size && !tail_interrupt(&dump->tail));
	return dump->failure ? TAIL_SIZE_LIMIT : at;
}

static void restart(void *arg)
{
	struct jitdump *dump = arg;

	drop_prelude(&dump->lines);
	drop_prelude(&dump->unwinding);
	dump->has_header = false;
	dump->failure = NULL;
}

void jitdump_init(struct jitdump *dump, struct code_map *codes, int fd, u64 since)
{
	*dump = (struct jitdump){ .codes = codes };
	tail_init(&dump->tail, codes, fd, since);
}

void jitdump_deinit(struct jitdump *dump)
{
	restart(dump);
	tail_deinit(&dump->tail);
}

int jitdump_poll(struct jitdump *dump)
{
	static const struct tail_reader reader = { take_records, restart, .ignores_zeros = false };

	return tail_poll(&dump->tail, &reader, dump);
}

void jitdump_finish(struct jitdump *dump)
{
	if (dump->tail.pending.count)
		fail(dump, dump->tail.offset - dump->tail.pending.count, "the file is cut short");
	else if (dump->tail.unwanted && !dump->failure)
		fail(dump, dump->last_position, "the file is cut short");
}

void jitdump_warn(struct jitdump *dump, const char *path)
{
	skipped_warn(&dump->skipped, path, "record", "byte %llu");
}
