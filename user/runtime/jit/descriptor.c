/*
 * A pass over the list has three stages, any of which may take many turns. It walks the list, which
 * is newest first, and notes the new entries. It hands their files to the watcher, oldest first.
 * And if it has come to the list's end, it removes the entries that it has not seen.
 */
#include "runtime/jit/descriptor.h"

#include <errno.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/vec.h"

#define PASS_LIMIT 16
#define FINGERPRINT_SIZE 4096
/* A whole walk waits for this many times its own cost: after a change, and with none in sight. */
#define BUSY_PAUSE 20
#define IDLE_PAUSE 2000

/* gdb/jit.h, and from `magic` on ART's runtime/jit/debugger_interface.cc, for 64 bits. */
struct raw_descriptor {
	u32 version, action;
	u64 relevant, head;
	char magic[8];
	u32 flags, descriptor_size, entry_size, lock;
	u64 time;
};

struct raw_entry {
	u64 next, previous, file, size;
	u64 time; /* since Android1 */
	u32 lock; /* since Android2: odd while the entry is free */
	u32 padding;
};

struct entry {
	struct listed_file file;
	u64 identity;
	u64 fingerprint; /* of the file: GDB's list has nothing else to tell a reused entry by */
	union {
		u64 linked_from; /* until it is added */
		void *handle;
	};
	u32 pass_number; /* of the last that saw it */
	bool added;
};

enum stage {
	STAGE_WALKING,
	STAGE_ADDING,
	STAGE_REMOVING,
};

enum walk_result {
	WALK_GOES_ON,
	WALK_AT_END,
	WALK_AT_KNOWN, /* the rest of the list was seen before */
	WALK_MOVED,    /* the list changed under it */
	WALK_BROKEN,
};

struct pass {
	bool whole;	/* else it ends at the first known entry */
	u64 state;	/* of the list, when the first try began */
	u64 began;	/* that try */
	u32 tries;	/* that have failed */
	u64 cost;	/* the CPU time of this try, up to its last pause */
	u64 resumed_at; /* on the thread's CPU clock */
	u64 arrived_at; /* when this try began */
	enum stage stage;
	enum walk_result result;

	struct raw_descriptor top;
	u64 from, at;		 /* the last entry, or 0 for the descriptor, and the next */
	struct raw_entry before; /* the one at `from` */
	size_t visited, arrived;
	VEC(struct entry *) arrivals; /* those that are not added yet */
	u32 next_part;		      /* of the entries, to look for unseen ones in */
};

const char *descriptor_kind_name(enum descriptor_kind kind)
{
	return (const char *[]){ "GDB", "Android1", "Android2" }[kind];
}

static int read_top(struct descriptor *d, struct raw_descriptor *top)
{
	size_t plain = offsetof(struct raw_descriptor, magic);
	int err = memory_read(d->memory, d->address, top, sizeof(*top));

	d->kind = DESCRIPTOR_GDB;
	if (!err && !memcmp(top->magic, "Android1", 8))
		d->kind = DESCRIPTOR_ANDROID1;
	if (!err && !memcmp(top->magic, "Android2", 8))
		d->kind = DESCRIPTOR_ANDROID2;
	/* GDB's may end its mapping, and what follows it is somebody else's. */
	if (err)
		err = memory_read(d->memory, d->address, top, plain);
	if (d->kind == DESCRIPTOR_GDB)
		memset((char *)top + plain, 0, sizeof(*top) - plain);
	return err ?: top->version == 1 ? 0 : -EPROTO;
}

static bool read_entry(const struct descriptor *d, u64 address, struct raw_entry *entry)
{
	*entry = (struct raw_entry){ 0 };
	return !memory_read(d->memory, address, entry,
			    offsetof(struct raw_entry, time) + d->kind * sizeof(u64));
}

static u64 identity_of(const struct raw_entry *entry)
{
	return XXH3_64bits((u64[]){ entry->file, entry->size, entry->time, entry->lock },
			   4 * sizeof(u64));
}

/* Names and addresses are in an ELF file's tables, which lie at one end of it. */
static u64 fingerprint_of(const struct descriptor *d, const struct raw_entry *entry, const u8 *copy)
{
	size_t size = MIN(entry->size, FINGERPRINT_SIZE), half = size / 2;
	u64 second = entry->size - (size - half);
	u8 ends[FINGERPRINT_SIZE];

	if (d->kind != DESCRIPTOR_GDB)
		return 0;
	if (copy) {
		memcpy(ends, copy, half);
		memcpy(ends + half, copy + second, size - half);
	} else if (size == entry->size) {
		if (memory_read(d->memory, entry->file, ends, size))
			return 0;
	} else if (memory_read(d->memory, entry->file, ends, half) ||
		   memory_read(d->memory, entry->file + second, ends + half, size - half)) {
		return 0;
	}
	return XXH3_64bits(ends, size);
}

/* Whether the entry `from` (0 for the descriptor), which was read as `was`, still leads to `to`. */
static bool link_holds(const struct descriptor *d, u64 from, const struct raw_entry *was, u64 to)
{
	struct raw_entry now;

	if (!from)
		return memory_u64(d->memory, d->address + offsetof(struct raw_descriptor, head)) ==
		       to;
	return read_entry(d, from, &now) && now.next == to && identity_of(&now) == identity_of(was);
}

static void remove_entry(struct descriptor *d, struct entry *entry, u64 time)
{
	if (entry->added)
		d->watcher->remove(d->arg, entry->handle, time);
	split_map_set(&d->entries, entry->file.entry, NULL);
	free(entry);
}

/* A fault is the list's own only if the list stands still. */
static enum walk_result blame(struct descriptor *d, const char *reason)
{
	struct raw_descriptor top;

	if (read_top(d, &top) || memcmp(&top, &d->pass->top, sizeof(top)) || top.lock & 1)
		return WALK_MOVED;
	if (!d->broken)
		skipped_add(&d->skipped, d->pass->at, reason);
	return WALK_BROKEN;
}

static void note_arrival(struct descriptor *d, const struct raw_entry *raw, u64 fingerprint)
{
	struct pass *pass = d->pass;
	struct entry *entry = split_map_get(&d->entries, pass->at);

	if (entry)
		remove_entry(d, entry, clock_now());
	entry = xcalloc(1, sizeof(*entry));
	*entry = (struct entry){
		.file = { pass->at, raw->file, raw->size, raw->time, NULL },
		.identity = identity_of(raw),
		.fingerprint = fingerprint,
		.linked_from = pass->from,
		.pass_number = d->pass_number,
	};
	split_map_set(&d->entries, pass->at, entry);
	vec_push(&pass->arrivals, entry);
	pass->arrived++;
}

static enum walk_result stop_at_limit(struct descriptor *d)
{
	if (d->entry_limit == DESCRIPTOR_ENTRY_LIMIT)
		return blame(d, "the list has over a million entries");
	d->dropped += !d->cut_short;
	d->cut_short = true;
	return WALK_AT_END;
}

static enum walk_result visit_next(struct descriptor *d)
{
	struct pass *pass = d->pass;
	struct entry *entry = split_map_get(&d->entries, pass->at);
	struct raw_entry raw;
	u64 fingerprint;
	bool known;

	if (!pass->at) {
		d->cut_short = false;
		return WALK_AT_END;
	}
	if (entry && entry->pass_number == d->pass_number)
		return blame(d, "the list has a cycle");
	if (pass->visited++ >= d->entry_limit)
		return stop_at_limit(d);
	if (!read_entry(d, pass->at, &raw) || raw.lock & 1)
		return link_holds(d, pass->from, &pass->before, pass->at)
			       ? blame(d, "the list leads to no entry")
			       : WALK_MOVED;
	fingerprint = fingerprint_of(d, &raw, NULL);
	known = entry && entry->identity == identity_of(&raw) && entry->fingerprint == fingerprint;
	if (known && !pass->whole)
		return WALK_AT_KNOWN;
	/* In GDB's list, a known entry that points back is proof enough of the link. */
	if (!(known && d->kind == DESCRIPTOR_GDB && raw.previous == pass->from) &&
	    !link_holds(d, pass->from, &pass->before, pass->at))
		return WALK_MOVED;
	if (known)
		entry->pass_number = d->pass_number;
	else
		note_arrival(d, &raw, fingerprint);
	pass->from = pass->at;
	pass->at = raw.next;
	pass->before = raw;
	return WALK_GOES_ON;
}

/* Android1 has one lock, whose count must be even and must not change during a walk. */
static bool lock_holds(struct descriptor *d)
{
	struct raw_descriptor now;

	return d->kind != DESCRIPTOR_ANDROID1 ||
	       (!read_top(d, &now) && now.lock == d->pass->top.lock && !(now.lock & 1));
}

static bool leads_to(const struct descriptor *d, u64 from, u64 to)
{
	return memory_u64(d->memory, from ?: d->address + offsetof(struct raw_descriptor, head)) ==
	       to;
}

/* Whether the entry is still in the list and the same, so that `copy` is of its file. */
static bool is_unchanged(const struct descriptor *d, const struct entry *entry, const u8 *copy)
{
	u64 address = entry->file.entry;
	struct raw_entry now;

	if (!read_entry(d, address, &now) || identity_of(&now) != entry->identity ||
	    fingerprint_of(d, &now, copy) != entry->fingerprint)
		return false;
	return d->kind == DESCRIPTOR_ANDROID2 || leads_to(d, entry->linked_from, address) ||
	       leads_to(d, now.previous, address);
}

static void *copy_file(const struct descriptor *d, const struct listed_file *file)
{
	u8 last;

	if (memory_read(d->memory, file->address + file->size - 1, &last, 1))
		return NULL;
	return memory_copy(d->memory, file->address, file->size, d->file_limit);
}

static void add_entry(struct descriptor *d, struct entry *entry)
{
	struct listed_file file = entry->file;
	bool needs_copy = d->watcher->wants_copies && file.size;
	AUTO_FREE void *copy = needs_copy ? copy_file(d, &file) : NULL;
	u64 found = d->pass->arrived_at;

	if (!is_unchanged(d, entry, copy)) {
		remove_entry(d, entry, 0);
		d->pass->result = WALK_MOVED;
		return;
	}
	/* GDB's list has no times, so halve the error. */
	if (d->kind == DESCRIPTOR_GDB || file.born > clock_now())
		file.born = d->checked_at ? (d->checked_at + found) / 2 : 0;
	file.copy = copy;
	if (needs_copy && file.size > d->file_limit && file.size <= DESCRIPTOR_FILE_LIMIT) {
		d->dropped++;
	} else if (file.size > DESCRIPTOR_FILE_LIMIT || (needs_copy && !copy)) {
		skipped_add(&d->skipped, file.entry, "its file is unreadable, or over 256 MiB");
	} else if (file.size) { /* ART marks the zygote's part with empty entries */
		entry->handle = d->watcher->add(d->arg, &file);
		entry->added = true;
	}
}

static void remove_unseen(struct descriptor *d, u32 part)
{
	AUTO_VEC key_list addresses = { 0 };
	u64 now = clock_now();

	split_map_keys(&d->entries, part, &addresses);
	vec_for_each(address, &addresses) {
		struct entry *entry = split_map_get(&d->entries, *address);

		if (entry->pass_number == d->pass_number)
			continue;
		d->dropped += d->cut_short;
		remove_entry(d, entry, now);
	}
}

static void begin_try(struct descriptor *d)
{
	struct pass *pass = d->pass;

	vec_free(&pass->arrivals);
	*pass = (struct pass){
		/* After a failed try, there may be new entries behind known ones. */
		.whole = pass->whole || pass->arrived,
		.state = pass->state,
		.began = pass->began,
		.tries = pass->tries,
		.resumed_at = clock_read(CLOCK_THREAD_CPUTIME_ID),
		.arrived_at = clock_now(),
	};
	d->pass_number++;
	if (read_top(d, &pass->top) || !lock_holds(d)) {
		pass->stage = STAGE_ADDING;
		pass->result = WALK_MOVED;
	}
	pass->at = pass->top.head;
}

static void free_pass(struct descriptor *d)
{
	if (d->pass)
		vec_free(&d->pass->arrivals);
	free(TAKE(d->pass));
}

static void end_pass(struct descriptor *d)
{
	const struct pass *pass = d->pass;

	if (pass->result == WALK_AT_END || pass->result == WALK_BROKEN) {
		d->broken = pass->result == WALK_BROKEN;
		d->unsettled = false;
		d->walked_at = clock_now();
		d->walked_lock = pass->top.lock;
		d->walk_cost = pass->cost + clock_read(CLOCK_THREAD_CPUTIME_ID) - pass->resumed_at;
	}
	if (pass->result != WALK_MOVED) {
		d->state = pass->state;
		d->checked_at = MAX(d->checked_at, pass->began);
	}
	d->read_until = MAX(d->read_until, pass->began);
	free_pass(d);
}

/* Only a walk that comes to the list's end removes entries, and not every list lets one. */
static bool has_too_many_entries(const struct descriptor *d)
{
	return d->entries.count > d->entry_limit + d->entry_limit / 4;
}

static void end_try(struct descriptor *d)
{
	struct pass *pass = d->pass;

	/* When ART repacks, it moves methods to the head behind the walk's back. */
	if (pass->result == WALK_AT_END && pass->arrived && d->kind == DESCRIPTOR_ANDROID2)
		pass->result = WALK_MOVED;
	if (pass->result == WALK_AT_END || (pass->whole && has_too_many_entries(d)))
		pass->stage = STAGE_REMOVING;
	else if (pass->result == WALK_MOVED && ++pass->tries < PASS_LIMIT)
		begin_try(d);
	else
		end_pass(d);
}

/* False if it has to wait for the watcher. */
static bool take_step(struct descriptor *d)
{
	struct pass *pass = d->pass;

	if (pass->stage == STAGE_WALKING) {
		pass->result = visit_next(d);
		if (pass->result == WALK_GOES_ON)
			return true;
		if (!lock_holds(d))
			pass->result = WALK_MOVED;
		pass->stage = STAGE_ADDING;
	} else if (pass->arrivals.count) {
		struct entry *oldest = pass->arrivals.items[pass->arrivals.count - 1];

		if (d->watcher->has_room && oldest->file.size <= d->file_limit &&
		    !d->watcher->has_room(d->arg, oldest->file.size))
			return false;
		pass->arrivals.count--;
		add_entry(d, oldest);
	} else if (pass->stage == STAGE_ADDING) {
		end_try(d);
	} else if (pass->next_part < SPLIT_MAP_PARTS) {
		remove_unseen(d, pass->next_part++);
	} else {
		end_pass(d);
	}
	return true;
}

/* A JIT may free an entry and its file and get the same memory for the next, so look inside. */
static u64 state_of(const struct descriptor *d, const struct raw_descriptor *top)
{
	u64 state = XXH3_64bits(top, sizeof(*top));
	struct raw_entry head;

	if (d->kind == DESCRIPTOR_GDB && top->head && read_entry(d, top->head, &head))
		state ^= identity_of(&head) + head.next + fingerprint_of(d, &head, NULL);
	return state;
}

static bool whole_walk_is_due(const struct descriptor *d, u64 now)
{
	/* Even a quiet descriptor is walked now and then: ART's zygote appends without a sign. */
	u64 pause =
		d->unsettled ? d->walk_cost * BUSY_PAUSE : MAX(d->walk_cost * IDLE_PAUSE, SECOND);

	return now - d->walked_at >= pause || has_too_many_entries(d);
}

static void continue_pass(struct descriptor *d, struct turn *turn)
{
	d->pass->resumed_at = clock_read(CLOCK_THREAD_CPUTIME_ID);
	while (d->pass && take_step(d) && !turn_is_over(turn))
		continue;
	if (d->pass)
		d->pass->cost += clock_read(CLOCK_THREAD_CPUTIME_ID) - d->pass->resumed_at;
}

void descriptor_poll(struct descriptor *d, struct turn *turn)
{
	u64 now = clock_now(), state = d->state;
	struct raw_descriptor top;
	bool readable = !read_top(d, &top), whole;

	if (readable)
		state = state_of(d, &top);
	/* A pass from an earlier turn may end without having seen what has changed since. */
	if (d->pass)
		continue_pass(d, turn);
	d->unsettled |= state != d->state;
	whole = whole_walk_is_due(d, clock_now());
	if (!d->pass && readable && (whole || state != d->state)) {
		d->pass = xcalloc(1, sizeof(*d->pass));
		*d->pass = (struct pass){ .whole = whole, .state = state, .began = now };
		begin_try(d);
		continue_pass(d, turn);
	}
	/* No name has to wait for a walk that only makes sure of a quiet list. */
	if (state == d->state && !(d->pass && d->pass->arrivals.count)) {
		d->read_until = now;
		if (readable)
			d->checked_at = now;
	}
}

bool descriptor_is_behind(const struct descriptor *descriptor)
{
	return descriptor->pass;
}

size_t descriptor_memory(const struct descriptor *d)
{
	return d->entries.memory + d->entries.count * heap_size(sizeof(struct entry)) +
	       (d->pass ? d->pass->arrivals.capacity * sizeof(void *) : 0);
}

void descriptor_init(struct descriptor *descriptor, const struct memory *memory, u64 address,
		     const struct descriptor_watcher *watcher, void *arg)
{
	*descriptor = (struct descriptor){
		.memory = memory,
		.address = address,
		.watcher = watcher,
		.arg = arg,
		.entry_limit = DESCRIPTOR_ENTRY_LIMIT,
		.file_limit = DESCRIPTOR_FILE_LIMIT,
	};
}

void descriptor_deinit(struct descriptor *descriptor)
{
	free_pass(descriptor);
	descriptor->pass_number++;
	for (u32 part = 0; part < SPLIT_MAP_PARTS; part++)
		remove_unseen(descriptor, part);
	split_map_deinit(&descriptor->entries);
}

void descriptor_warn(struct descriptor *descriptor, pid_t pid, const char *symbol)
{
	char origin[64];

	snprintf(origin, sizeof(origin), "process %d: %s", pid, symbol);
	skipped_warn(&descriptor->skipped, origin, "list item", "%#llx");
}
