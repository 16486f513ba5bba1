#include "engine/left_out.h"

#include "base/clock.h"
#include "os/process_list.h"

#define READING_PERIOD (100 * MILLISECOND)
#define SEARCH_PERIOD SECOND
/* Each kind of work pauses for this many times its own cost, which bounds it on a large machine. */
#define PAUSE_FACTOR 5000
/* One that used less than this part of what the busiest did is not counted among the busy. */
#define BUSY_PARTS 50
#define MEMBER_LIMIT 65536
#define LISTED_NAMES 3

struct member {
	struct process_entry last; /* as it was last read */
	u64 own_time;		   /* of its threads, then */
	/*
	 * When a child is waited for, all its time is added to its parent's reaped time. This much
	 * of that has been counted already, or is from before the run.
	 */
	u64 counted_in_children;
	u64 newly_reaped;
	u64 used; /* during the run */
	bool is_gone;
};

struct left_out {
	struct job job;
	struct services *services;
	enum left_out_concern concern;
	u64 began_at;
	bool posted, wanted_at_once;
	struct unsampled_children result;

	/* These are the job's while it is posted. */
	pid_list roots;
	VEC(struct member) members; /* each after its parent */
	struct hashmap running;	    /* the index of the member with each pid */
	u64 reading_due, search_due;
	struct unsampled_children next_result;
};

static bool is_sampled(const struct left_out *left_out, pid_t pid)
{
	return walker_targets_pid(&left_out->services->walker, pid);
}

/* No pause is longer than the run has been so far, so that the first results come soon. */
static u64 due_after(const struct left_out *left_out, u64 cpu_before, u64 period)
{
	u64 cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before, now = clock_now();

	return now + MAX(period, MIN(cost * PAUSE_FACTOR, now - left_out->began_at));
}

/* One that is found after the first search began during the run, so all its time counts. */
static void search(struct left_out *left_out, bool is_first)
{
	u64 cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
	AUTO_VEC process_list found = { 0 };

	process_list_descendants(&left_out->roots, &found);
	vec_for_each(process, &found) {
		struct member member = { .last = *process };

		if (is_sampled(left_out, process->pid) ||
		    hashmap_find(&left_out->running, process->pid) ||
		    left_out->members.count == MEMBER_LIMIT)
			continue;
		if (is_first)
			member.own_time = proc_cpu_time(process->pid);
		else
			member.last.reaped_cpu_time = 0;
		hashmap_put(&left_out->running, process->pid)->value = left_out->members.count;
		vec_push(&left_out->members, member);
	}
	left_out->search_due = due_after(left_out, cpu_before, SEARCH_PERIOD);
}

static void read_member(struct member *member)
{
	u64 own_time = proc_cpu_time(member->last.pid);
	struct process_entry now;

	member->is_gone = process_entry_read(member->last.pid, &now) ||
			  now.start_ticks != member->last.start_ticks;
	if (member->is_gone)
		return;
	own_time = MAX(own_time, member->own_time);
	member->used += own_time - member->own_time;
	member->own_time = own_time;
	member->newly_reaped =
		now.reaped_cpu_time - MIN(now.reaped_cpu_time, member->last.reaped_cpu_time);
	member->last = now;
}

static void settle(struct left_out *left_out, struct member *member)
{
	u64 known = MIN(member->newly_reaped, member->counted_in_children);
	const struct hashmap_entry *parent;

	member->used += member->newly_reaped - known;
	member->counted_in_children -= known;
	member->newly_reaped = 0;
	if (!member->is_gone)
		return;
	hashmap_remove(&left_out->running, member->last.pid);
	parent = hashmap_find(&left_out->running, member->last.parent);
	if (parent)
		left_out->members.items[parent->value].counted_in_children +=
			member->own_time + member->last.reaped_cpu_time +
			member->counted_in_children;
}

static bool is_followed(const struct left_out *left_out, size_t index)
{
	const struct hashmap_entry *entry =
		hashmap_find(&left_out->running, left_out->members.items[index].last.pid);

	return entry && entry->value == index;
}

/* Parents are read first, so a child that is in its parent's reaped time is always seen gone. */
static void read_members(struct left_out *left_out)
{
	for (size_t i = 0; i < left_out->members.count; i++) {
		if (is_followed(left_out, i))
			read_member(&left_out->members.items[i]);
	}
	for (size_t i = left_out->members.count; i--;) {
		if (is_followed(left_out, i))
			settle(left_out, &left_out->members.items[i]);
	}
}

struct namesakes {
	const char *name;
	u64 used;
	u32 count;
};

typedef VEC(struct namesakes) namesakes_list;

static int by_most_used(const void *first, const void *second)
{
	const struct namesakes *a = first, *b = second;

	return COMPARE(b->used, a->used) ?: strcmp(a->name, b->name);
}

static void count_name(namesakes_list *groups, const struct member *member)
{
	vec_for_each(group, groups) {
		if (!strcmp(group->name, member->last.name)) {
			group->used += member->used;
			group->count++;
			return;
		}
	}
	vec_push(groups, { member->last.name, member->used, 1 });
}

static void list_names(namesakes_list *groups, char *out, size_t size)
{
	vec_sort(groups, by_most_used);
	for (size_t i = 0; i < MIN(groups->count, LISTED_NAMES + 1); i++) {
		const struct namesakes *group = &groups->items[i];
		size_t at = strlen(out);

		if (i == LISTED_NAMES)
			snprintf(out + at, size - at, ", ...");
		else if (group->count > 1 && groups->count > 1)
			snprintf(out + at, size - at, "%s%u of %s", i ? ", " : "", group->count,
				 group->name);
		else
			snprintf(out + at, size - at, "%s%s", i ? ", " : "", group->name);
	}
}

static bool is_busy(enum left_out_concern concern, u64 used, u64 elapsed)
{
	if (concern == CONCERN_EVENTS)
		return used >= MAX(5 * MILLISECOND, elapsed / 1000);
	return used >= MAX(30 * MILLISECOND, elapsed / 100);
}

static struct unsampled_children summarize(const struct left_out *left_out)
{
	struct unsampled_children result = { 0 };
	AUTO_VEC namesakes_list groups = { 0 };
	u64 most = 0;

	vec_for_each(member, &left_out->members) {
		result.cpu_time += member->used;
		most = MAX(most, member->used);
	}
	result.are_busy =
		is_busy(left_out->concern, result.cpu_time, clock_now() - left_out->began_at);
	if (!result.are_busy && left_out->concern != CONCERN_WAITS)
		return (struct unsampled_children){ 0 };
	vec_for_each(member, &left_out->members) {
		if (result.are_busy && member->used < most / BUSY_PARTS)
			continue;
		result.count++;
		count_name(&groups, member);
	}
	list_names(&groups, result.names, sizeof(result.names));
	return result;
}

static bool take_reading(struct job *job)
{
	struct left_out *left_out = (struct left_out *)job;
	u64 cpu_before;

	if (clock_now() >= left_out->search_due)
		search(left_out, false);
	cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
	read_members(left_out);
	left_out->next_result = summarize(left_out);
	left_out->reading_due = due_after(left_out, cpu_before, READING_PERIOD);
	return true;
}

static void finish_reading(struct job *job)
{
	struct left_out *left_out = (struct left_out *)job;

	left_out->result = left_out->next_result;
	left_out->posted = false;
	if (left_out->wanted_at_once)
		left_out_update(left_out, true);
}

struct left_out *left_out_create(struct services *services, const pid_list *roots,
				 enum left_out_concern concern)
{
	struct left_out *left_out = xcalloc(1, sizeof(*left_out));

	*left_out = (struct left_out){ .services = services, .concern = concern };
	vec_for_each(root, roots)
		vec_push(&left_out->roots, *root);
	left_out->began_at = clock_now();
	search(left_out, true);
	if (left_out->members.count)
		return left_out;
	left_out_destroy(left_out);
	return NULL;
}

void left_out_destroy(struct left_out *left_out)
{
	vec_free(&left_out->roots);
	vec_free(&left_out->members);
	hashmap_deinit(&left_out->running);
	free(left_out);
}

void left_out_update(struct left_out *left_out, bool at_once)
{
	left_out->wanted_at_once = at_once && left_out->posted;
	if (left_out->posted ||
	    (!at_once && (!left_out->running.count || clock_now() < left_out->reading_due)))
		return;
	if (at_once)
		left_out->search_due = 0;
	left_out->posted = true;
	left_out->job = (struct job){ .run = take_reading, .finish = finish_reading };
	loader_post(left_out->services->loader, LANE_PROCESSES, left_out, &left_out->job);
}

bool left_out_is_reading(const struct left_out *left_out)
{
	return left_out->posted;
}

struct unsampled_children left_out_result(const struct left_out *left_out)
{
	return left_out->result;
}
