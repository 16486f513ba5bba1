// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Weighs the objects that do not fit into their thread's allocation buffer, its TLAB. The VM counts
 * each thread's bytes, and the samples share out that count. So the part of a TLAB that a
 * collection or the thread's end left unused is charged to nobody.
 *
 * The chance that an object is the first not to fit grows with its size, which makes it a fair
 * sample of the TLAB's bytes. Its weight must not depend on its size as well, so the part of it
 * that overhangs the TLAB's end is left to the next sample.
 *
 * If much of the TLAB is free, the VM puts that object elsewhere and goes on filling the *tail*.
 * The tail is then like a small TLAB of its own. An object that is larger than the whole TLAB, or
 * than the tail, is always seen and stands only for itself.
 */
#include "hooks/hotspot_hook.h"

/* Lighter samples from outside TLABs are thinned out. With -XX:-UseTLAB, every object is one. */
#define LEAST_WEIGHT 16384
/* Bytes that have waited for a fair sample for more than this and a TLAB go to any sample. */
#define OWED_LIMIT (4 << 20)
#define LOOP_PAUSE_LIMIT 15

struct account {
	u64 total;	       /* the VM's count at the thread's last hit */
	u64 start, used, free; /* of the TLAB at that time */
	u64 room;	       /* what was free when the TLAB or its tail was begun */
	u64 owed, tail_owed;   /* bytes that no sample has been charged with yet */
	u32 loop;	       /* the hash of the one that filled the TLAB, or 0 */
	u32 loop_turn;
	u8 run;
	bool is_in_tail;
	u8 loop_pause;	/* it grows while no loop is found */
	u8 loop_pauses; /* how many TLABs are still to pass before the next look for one */
};

/* By the task's id. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, u64);
	__type(value, struct account);
} hotspot_accounts SEC(".maps");

/* What a hit says of its thread. */
struct hit {
	u64 total;			     /* the VM's count, with the sampled object */
	u64 start, used, free, desired_size; /* of the present TLAB */
};

_Static_assert(sizeof(struct hit) <= FIELD_SIZE(struct walk, scratch), "it lies in the scratch");

INLINE struct hit *hit_of(struct slot *slot)
{
	return (struct hit *)slot->walk.scratch;
}

INLINE void read_thread(struct slot *slot, const struct hook *hook, u64 thread)
{
	u64 tlab = field_address(slot, hook, thread, HOTSPOT_FIELD_THREAD_TLAB);
	u64 top = field_word(slot, hook, tlab, HOTSPOT_FIELD_TLAB_TOP);
	struct hit *hit = hit_of(slot);

	hit->start = field_word(slot, hook, tlab, HOTSPOT_FIELD_TLAB_START);
	hit->used = top - hit->start;
	hit->free = field_word(slot, hook, tlab, HOTSPOT_FIELD_TLAB_END) - top;
	hit->desired_size =
		field_word(slot, hook, tlab, HOTSPOT_FIELD_TLAB_DESIRED_WORDS) * sizeof(u64);
	/* The VM adds the bytes of a TLAB to its count when it gives that TLAB up. */
	hit->total = field_word(slot, hook, thread, HOTSPOT_FIELD_THREAD_ALLOCATED) + hit->used;
}

/* It is a function of its own, so that its stack is not in use during a search for a loop. */
STEP int hotspot_open_account(u64 task, u64 total)
{
	struct account account;

	__builtin_memset(&account, 0, sizeof(account));
	account.total = total;
	account.loop_turn = bpf_get_prandom_u32();
	return (int)bpf_map_update_elem(&hotspot_accounts, &task, &account, BPF_ANY);
}

/*
 * A thread's first hit stands only for itself, since what came before may be older than the run. A
 * native thread that attaches to the VM again is counted from 0, and so begins anew too.
 */
INLINE struct account *account_of(struct slot *slot)
{
	u64 task = slot->last_task, before = hit_of(slot)->total - slot->sample.size;
	struct account *account = bpf_map_lookup_elem(&hotspot_accounts, &task);

	if (account && account->total <= before)
		return account;
	hotspot_open_account(task, before);
	return bpf_map_lookup_elem(&hotspot_accounts, &task);
}

/* Sets the sample's weight. True if that stands for other objects too. */
INLINE bool weigh(struct slot *slot, struct account *account, u64 unseen)
{
	u64 size = slot->sample.size, free = account->free > unseen ? account->free - unseen : 0;
	u64 *owed = account->is_in_tail ? &account->tail_owed : &account->owed;
	u64 inside = free < size ? free : size;

	*owed += unseen;
	if (size > account->room && *owed <= OWED_LIMIT + hit_of(slot)->desired_size) {
		slot->sample.weight = size;
		return false;
	}
	if (size > account->room)
		inside = size;
	slot->sample.weight = *owed + inside;
	*owed = size - inside;
	return true;
}

/* The class of the sample. Most programs are in no such loop, so each failure delays the next look.
 */
INLINE u64 class_in_loop(struct slot *slot, u64 key, struct account *account, u64 used)
{
	u64 class = hook_argument(slot, 0), drawn;

	if (account->loop_pauses) {
		account->loop_pauses--;
		return class;
	}
	drawn = hotspot_draw_from_loop(slot, key, account->start, used, account->loop_turn++);
	account->loop_pauses = drawn ? 0 : account->loop_pause;
	account->loop_pause =
		drawn ? 0 : account->loop_pause + (account->loop_pause < LOOP_PAUSE_LIMIT);
	return drawn ?: class;
}

/*
 * Completes the sample's `block`. Some objects of a loop may show only in tails, so the samples of
 * a tail belong to the loop that filled its TLAB.
 */
INLINE void describe_place(struct slot *slot, struct account *account, u16 shape)
{
	union hotspot_loop_sample sample = { .block = slot->sample.block };

	if (!sample.loop)
		sample.drawn_shape = shape;
	if (!account->is_in_tail)
		account->loop = sample.loop;
	account->run += !account->loop;
	sample.loop = account->loop;
	sample.run = account->run;
	sample.walked_shape = shape;
	slot->sample.block = sample.block;
}

/* Sets the sample's weight, and returns its class, or 0. */
STEP u64 hotspot_charge(struct slot *slot, u64 key, u64 is_outside)
{
	struct account *account = slot ? account_of(slot) : NULL;
	const struct hit *hit;
	u64 class, unseen;
	bool is_fair;
	u16 shape;

	if (!slot || !account)
		return 0;
	hit = hit_of(slot);
	class = hook_argument(slot, 0);
	shape = shape_hash(class, slot->sample.size) >> 48;
	unseen = hit->total - slot->sample.size - account->total;
	account->total = hit->total;
	is_fair = weigh(slot, account, unseen);
	if (is_fair && !account->is_in_tail && unseen <= account->free)
		class = class_in_loop(slot, key, account, account->used + unseen);
	describe_place(slot, account, shape);
	if (is_fair || !is_outside) {
		account->room = hit->free;
		account->is_in_tail = is_outside;
	}
	account->start = hit->start;
	account->used = hit->used;
	account->free = hit->free;
	return class;
}

/* No stack is known for what a thread allocated after its last sample, but the total needs it. */
INLINE bool charge_rest(struct slot *slot)
{
	u64 task = slot->last_task, total = hit_of(slot)->total;
	const struct account *account = bpf_map_lookup_elem(&hotspot_accounts, &task);

	if (!account || account->total > total)
		return false;
	slot->sample.weight = total - account->total + account->owed + account->tail_owed;
	slot->class.name[0] = HOTSPOT_UNSAMPLED_MARK;
	slot->class_size = 1;
	bpf_map_delete_elem(&hotspot_accounts, &task);
	return slot->sample.weight != 0;
}

STEP int hotspot_sample_allocation(struct slot *slot, u64 key)
{
	const struct hook *hook = hook_at(key);
	bool is_outside;
	u64 class;

	if (!slot || !hook)
		return false;
	if (hook->kind == HOTSPOT_THREAD_EXIT) {
		read_thread(slot, hook, hook_argument(slot, 0));
		return charge_rest(slot);
	}
	is_outside = hook->kind == HOTSPOT_OUTSIDE_TLAB;
	read_thread(slot, hook, is_outside ? hook_argument(slot, 3) : hook_argument(slot, 4));
	slot->sample.size = is_outside ? hook_argument(slot, 2) : hook_argument(slot, 3);
	class = hit_of(slot)->total >= slot->sample.size ? hotspot_charge(slot, key, is_outside)
							 : 0;
	if (!class)
		return false;
	if (is_outside && slot->sample.weight < LEAST_WEIGHT) {
		if (bpf_get_prandom_u32() % LEAST_WEIGHT >= slot->sample.weight)
			return false;
		slot->sample.weight = LEAST_WEIGHT;
	}
	hotspot_set_class(slot, key, class);
	return true;
}
