#include "runtime/jit/descriptor.h"

#include <errno.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/vec.h"

#define PASS_LIMIT 16
#define PASS_BYTES_LIMIT (512UL << 20)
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
	u64 identity;
	u64 fingerprint; /* of the file: GDB's list has nothing else to tell a reused entry by */
	void *handle;
	u32 pass; /* the last that saw it */
	bool added;
};

struct arrival {
	struct listed_file file;
	u64 identity, fingerprint;
	bool refused;
};

/* One walk along the list. Nobody hears of its arrivals before it is known to be sound. */
struct pass {
	struct descriptor *descriptor;
	struct raw_descriptor top;
	bool whole; /* else it ends at the first known entry */
	VEC(struct arrival) arrivals;
	struct hashmap visited;
	size_t bytes;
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

static bool is_known(struct descriptor *d, u64 address, const struct raw_entry *raw)
{
	struct entry *entry = hashmap_get(&d->entries, address);

	if (!entry || entry->identity != identity_of(raw) ||
	    entry->fingerprint != fingerprint_of(d, raw, NULL))
		return false;
	entry->pass = d->pass;
	return true;
}

/* False if the entry changed while its file was copied. */
static bool note_arrival(struct pass *pass, u64 address, const struct raw_entry *raw)
{
	struct descriptor *d = pass->descriptor;
	struct arrival *arrival = vec_extend(&pass->arrivals, 1);
	struct raw_entry again;
	u8 last;

	arrival->file = (struct listed_file){ address, raw->file, raw->size, raw->time, NULL };
	arrival->identity = identity_of(raw);
	arrival->refused = raw->size > DESCRIPTOR_FILE_LIMIT;
	if (d->watcher->wants_copies && raw->size && !arrival->refused) {
		if (pass->bytes + raw->size <= PASS_BYTES_LIMIT &&
		    !memory_read(d->memory, raw->file + raw->size - 1, &last, 1)) {
			arrival->file.copy = xcalloc(1, raw->size);
			pass->bytes += raw->size;
		}
		arrival->refused = !arrival->file.copy ||
				   memory_read(d->memory, raw->file, arrival->file.copy, raw->size);
	}
	arrival->fingerprint = fingerprint_of(d, raw, arrival->refused ? NULL : arrival->file.copy);
	return read_entry(d, address, &again) && identity_of(&again) == arrival->identity;
}

static void forget_last_arrival(struct pass *pass)
{
	free(pass->arrivals.items[--pass->arrivals.count].file.copy);
}

/* A fault is the list's own only if the list stands still. */
static int blame(struct pass *pass, u64 address, const char *reason)
{
	struct descriptor *d = pass->descriptor;
	struct raw_descriptor top;

	if (read_top(d, &top) || memcmp(&top, &pass->top, sizeof(top)) || top.lock & 1)
		return -EAGAIN;
	if (!d->broken)
		skipped_add(&d->skipped, address, reason);
	return -EBADMSG;
}

/* 0 at the end of the list, 1 before it, -EAGAIN if the list moved, -EBADMSG if it is broken. */
static int walk(struct pass *pass)
{
	struct descriptor *d = pass->descriptor;
	struct raw_entry before = { 0 }, raw;

	for (u64 from = 0, at = pass->top.head; at; from = at, at = raw.next, before = raw) {
		bool readable = read_entry(d, at, &raw), known;

		if (hashmap_find(&pass->visited, at))
			return blame(pass, at, "the list has a cycle");
		if (pass->visited.count == DESCRIPTOR_ENTRY_LIMIT)
			return blame(pass, at, "the list has over a million entries");
		hashmap_put(&pass->visited, at);
		if (!readable || raw.lock & 1)
			return link_holds(d, from, &before, at)
				       ? blame(pass, at, "the list leads to no entry")
				       : -EAGAIN;
		known = is_known(d, at, &raw);
		if (known && !pass->whole)
			return 1;
		/* In GDB's list, a known entry that points back is proof enough of the link. */
		if (known && d->kind == DESCRIPTOR_GDB && raw.previous == from)
			continue;
		if ((known || note_arrival(pass, at, &raw)) && link_holds(d, from, &before, at))
			continue;
		if (!known)
			forget_last_arrival(pass);
		return -EAGAIN;
	}
	return 0;
}

static void remove_entry(struct descriptor *d, struct entry *entry, u64 time)
{
	if (entry->added)
		d->watcher->remove(d->arg, entry->handle, time);
	free(entry);
}

static void add_entry(struct descriptor *d, struct arrival *arrival, u64 now)
{
	struct entry *entry = xcalloc(1, sizeof(*entry));
	struct entry *old = hashmap_get(&d->entries, arrival->file.entry);

	/* GDB's list has no times, so halve the error. */
	if (d->kind == DESCRIPTOR_GDB || arrival->file.born > now)
		arrival->file.born = d->checked_at ? d->checked_at + (now - d->checked_at) / 2 : 0;
	if (old)
		remove_entry(d, old, now);
	*entry = (struct entry){ arrival->identity, arrival->fingerprint, NULL, d->pass, false };
	hashmap_put(&d->entries, arrival->file.entry)->pointer = entry;
	if (arrival->refused) {
		skipped_add(&d->skipped, arrival->file.entry,
			    "its file is unreadable, or over 256 MiB");
	} else if (arrival->file.size) { /* ART marks the zygote's part with empty entries */
		entry->handle = d->watcher->add(d->arg, &arrival->file);
		entry->added = true;
	}
}

static void remove_unseen(struct descriptor *d, u64 time)
{
	AUTO_VEC VEC(u64) gone = { 0 };

	hashmap_for_each(slot, &d->entries) {
		if (((struct entry *)slot->pointer)->pass != d->pass)
			vec_push(&gone, slot->key);
	}
	vec_for_each(address, &gone) {
		remove_entry(d, hashmap_get(&d->entries, *address), time);
		hashmap_remove(&d->entries, *address);
	}
}

/* Walks once and adds what is new. Returns as walk() does, or an error of the descriptor's. */
static int run_pass(struct descriptor *d, bool whole, size_t *arrived)
{
	struct pass pass = { .descriptor = d, .whole = whole };
	int result = read_top(d, &pass.top);
	struct raw_descriptor after;
	bool sound = true;

	if (result)
		return result;
	d->pass++;
	result = walk(&pass);
	if (d->kind == DESCRIPTOR_ANDROID1)
		sound = !read_top(d, &after) && after.lock == pass.top.lock && !(after.lock & 1);
	*arrived = pass.arrivals.count;
	for (u64 now = clock_now(); pass.arrivals.count; forget_last_arrival(&pass)) {
		if (sound)
			add_entry(d, &pass.arrivals.items[pass.arrivals.count - 1], now);
	}
	vec_free(&pass.arrivals);
	hashmap_deinit(&pass.visited);
	return sound ? result : -EAGAIN;
}

/* False if the list would not hold still for long enough. */
static bool catch_up(struct descriptor *d, bool whole)
{
	for (int tries = 0; tries < PASS_LIMIT; tries++) {
		u64 began = clock_read(CLOCK_THREAD_CPUTIME_ID);
		size_t arrived = 0;
		int result = run_pass(d, whole, &arrived);

		/* When ART repacks, it moves methods to the head behind the walk's back. */
		if (result == -EAGAIN || (!result && arrived && d->kind == DESCRIPTOR_ANDROID2))
			continue;
		if (result > 0)
			return true;
		if (!result)
			remove_unseen(d, clock_now());
		d->broken = result < 0;
		d->unsettled = false;
		d->walked_at = clock_now();
		d->walk_cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
		return true;
	}
	return false;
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

void descriptor_poll(struct descriptor *d)
{
	u64 now = clock_now(), state, pause;
	struct raw_descriptor top;
	bool whole;

	if (read_top(d, &top))
		return;
	state = state_of(d, &top);
	d->unsettled |= state != d->state;
	/* Even a quiet descriptor is walked now and then: ART's zygote appends without a sign. */
	pause = d->unsettled ? d->walk_cost * BUSY_PAUSE : MAX(d->walk_cost * IDLE_PAUSE, SECOND);
	whole = now - d->walked_at >= pause;
	if ((whole || state != d->state) && !catch_up(d, whole))
		return;
	d->state = state;
	d->checked_at = now;
}

void descriptor_init(struct descriptor *descriptor, const struct memory *memory, u64 address,
		     const struct descriptor_watcher *watcher, void *arg)
{
	*descriptor = (struct descriptor){
		.memory = memory,
		.address = address,
		.watcher = watcher,
		.arg = arg,
	};
}

void descriptor_deinit(struct descriptor *descriptor)
{
	descriptor->pass++;
	remove_unseen(descriptor, clock_now());
	hashmap_deinit(&descriptor->entries);
}

void descriptor_warn(struct descriptor *descriptor, pid_t pid, const char *symbol)
{
	char origin[64];

	snprintf(origin, sizeof(origin), "process %d: %s", pid, symbol);
	skipped_warn(&descriptor->skipped, origin, "list item", "%#llx");
}
