#include "cmd/stack_tasks.h"

#include <xxhash.h>

#include "base/clock.h"
#include "base/log.h"
#include "cmd/stack_frames.h"
#include "engine/task_round.h"

/* Past this much CPU time for one runtime's tasks, those that were read stand for all. */
#define CPU_LIMIT (20 * SECOND)
#define LISTED_TASKS 3

/* Tasks with the same state and stack. */
struct group {
	char *state;
	struct snapshot stack;
	char *text; /* of the stack */
	size_t count;
	char *members[LISTED_TASKS]; /* the names or ids of the first few; NULL after them */
};

struct groups {
	VEC(struct group) all;
	struct hashmap by_hash; /* one more than the index */
};

static void add_member(struct group *group, char *member)
{
	for (size_t i = 0; i < LISTED_TASKS && member; i++) {
		if (!group->members[i])
			group->members[i] = TAKE(member);
	}
	free(member);
}

static char *member_for(const struct parked_task *task)
{
	if (task->name && *task->name)
		return xformat("\"%s\"", task->name);
	return task->id ? xformat("%llu", task->id) : NULL;
}

static void add_task(void *arg, const struct parked_task *task)
{
	struct groups *groups = arg;
	const char *state = task->state ?: "parked";
	size_t size = task->depth * sizeof(struct frame);
	u64 seed = XXH3_64bits_withSeed(state, strlen(state), task->outcome);
	struct hashmap_entry *entry =
		hashmap_put(&groups->by_hash, XXH3_64bits_withSeed(task->frames, size, seed));
	struct group *group;

	if (!entry->value) {
		group = vec_extend(&groups->all, 1);
		group->state = xdup_string(state);
		group->stack = (struct snapshot){ .time = clock_now(), .outcome = task->outcome };
		if (size)
			memcpy(vec_extend(&group->stack.frames, task->depth), task->frames, size);
		entry->value = groups->all.count;
	}
	group = &groups->all.items[entry->value - 1];
	if (group->count++ < LISTED_TASKS)
		add_member(group, member_for(task));
}

static void write_text(struct group *group, struct subject *subject,
		       const struct export_options *names)
{
	size_t size;
	FILE *out = open_memstream(&group->text, &size);

	if (!out)
		abort();
	stack_print_frames(out, subject, &group->stack, names, false);
	fclose(out);
}

static int by_text(const void *first, const void *second)
{
	const struct group *a = first, *b = second;

	return strcmp(a->text, b->text) ?: strcmp(a->state, b->state);
}

static int by_count(const void *first, const void *second)
{
	const struct group *a = first, *b = second;

	return COMPARE(b->count, a->count) ?: by_text(a, b);
}

/* Frames that differ may read the same, as those of two calls in one line do. */
static void merge_equal_texts(struct groups *groups)
{
	struct group *kept = NULL;

	vec_sort(&groups->all, by_text);
	vec_for_each(group, &groups->all) {
		if (!kept || by_text(kept, group)) {
			kept = group;
			continue;
		}
		kept->count += group->count;
		group->count = 0;
		for (size_t i = 0; i < LISTED_TASKS; i++)
			add_member(kept, TAKE(group->members[i]));
	}
	vec_sort(&groups->all, by_count);
}

static void print_group(const struct group *group, const struct task_ops *ops,
			const struct task_census *census)
{
	size_t count = group->count * census->places / census->places_read, listed = 0;

	printf("\n%s%zu %s", census->places_read < census->places ? "About " : "", count,
	       count == 1 ? ops->singular : ops->plural);
	stack_print_text(stdout, " (", group->state, ")");
	for (; listed < LISTED_TASKS && group->members[listed]; listed++)
		stack_print_text(stdout, listed ? ", " : ": ", group->members[listed], "");
	printf("%s\n%s", listed && listed < count ? ", ..." : "", group->text);
}

static void groups_deinit(struct groups *groups)
{
	vec_for_each(group, &groups->all) {
		free(group->state);
		free(group->text);
		snapshot_deinit(&group->stack);
		for (size_t i = 0; i < LISTED_TASKS; i++)
			free(group->members[i]);
	}
	vec_free(&groups->all);
	hashmap_deinit(&groups->by_hash);
}

/* False if the runtime has nothing to tell. */
static bool print_tasks_of(struct snapshot_reader *reader, enum owner owner,
			   const struct export_options *names)
{
	CLEANUP(groups_deinit) struct groups groups = { 0 };
	const struct task_ops *ops = task_ops_of(reader->subject, owner);
	struct task_round round = { .subject = reader->subject,
				    .host = reader->host,
				    .cpu_limit = CPU_LIMIT,
				    .wants_all = true,
				    .visit = add_task,
				    .arg = &groups };
	struct task_census census = task_round_read(&round, owner);

	if (census.why)
		task_census_warn(&census, owner, reader->subject->process->pid);
	if (census.places_read < census.places)
		log_warning("there are too many %s to read, so a random %zu of them stand for all",
			    ops->plural, census.tasks);
	vec_for_each(group, &groups.all)
		write_text(group, reader->subject, names);
	merge_equal_texts(&groups);
	vec_for_each(group, &groups.all) {
		if (group->count)
			print_group(group, ops, &census);
	}
	return census.tasks || census.why;
}

void stack_print_tasks(struct snapshot_reader *reader, const struct export_options *names)
{
	bool has_any = false;

	for_each_runtime(owner) {
		if (task_ops_of(reader->subject, owner))
			has_any |= print_tasks_of(reader, owner, names);
	}
	if (!has_any)
		log_info("process %d has no parked tasks", reader->subject->process->pid);
}
