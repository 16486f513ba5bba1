#include "kernel/uprobe_returns.h"

#include <elf.h>

#include "call_guard.h"
#include "kernel/uprobe_callers.h"
#include "kernel/uprobe_place.h"
#include "object/code_walk.h"

/* The walk of one of the files that a call can reach by tail calls. */
struct file_walk {
	struct probe_file *file;
	struct code_walk walk;
	size_t imports_done;
};

struct planner {
	struct probe_peers *peers;
	struct probe_file *file; /* that has the function */
	VEC(struct file_walk *) walks;
};

static void planner_deinit(struct planner *p)
{
	vec_for_each(each, &p->walks) {
		code_walk_deinit(&(*each)->walk);
		free(*each);
	}
	vec_free(&p->walks);
}

static struct code_walk *walk_of(struct planner *p, struct probe_file *file)
{
	vec_for_each(each, &p->walks) {
		if ((*each)->file == file)
			return &(*each)->walk;
	}

	struct file_walk *added = xcalloc(1, sizeof(*added));

	*added = (struct file_walk){ .file = file, .walk.code = &file->code };
	vec_push(&p->walks, added);
	return &added->walk;
}

/* Takes every file and version that has the name: the guard keeps the wrong ones from firing. */
static bool follow_import(struct planner *p, const char *name)
{
	bool found = false;

	vec_for_each(peer, probe_peers_of(p->peers, p->file)) {
		vec_for_each(export, probe_file_exports(*peer)) {
			if (strcmp(export->name, name) != 0)
				continue;
			if (export->type == STT_GNU_IFUNC)
				code_walk_variants(walk_of(p, *peer), export->address);
			else
				code_walk_function(walk_of(p, *peer), export->address);
			found = true;
		}
	}
	return found;
}

/* The name of an import that has not been followed yet, or NULL. */
static const char *next_import(struct planner *p)
{
	vec_for_each(each, &p->walks) {
		if ((*each)->imports_done < (*each)->walk.imports.count)
			return (*each)->walk.imports.items[(*each)->imports_done++];
	}
	return NULL;
}

static char *describe_obstacle(const struct planner *p)
{
	vec_for_each(each, &p->walks) {
		const struct code_walk *walk = &(*each)->walk;

		if (walk->obstacle)
			return xformat("%s (at %s+%#llx)", walk->obstacle, basename((*each)->file->name),
				       walk->obstacle_address);
	}
	return NULL;
}

static char *find_return_instructions(struct planner *p, u64 start, uprobe_list *ends, u64 *guard)
{
	const char *name;

	code_walk_function(walk_of(p, p->file), start);
	while ((name = next_import(p))) {
		*guard |= GUARD_BY_IMPORTS;
		if (!follow_import(p, name))
			return xformat("ends with a jump to %s, whose library was not found", name);
	}
	vec_for_each(each, &p->walks) {
		*guard |= (*each)->walk.has_tail_calls ? GUARD_SHARED : 0;
		vec_for_each(address, &(*each)->walk.returns) {
			if (uprobe_fitness((*each)->file, *address) != PROBE_FITS ||
			    !uprobe_at((*each)->file, *address, vec_extend(ends, 1)))
				return xdup_string("has a return that the kernel cannot probe");
		}
	}
	if (ends->count > RETURN_POINT_LIMIT)
		return xformat("has more than %d returns", RETURN_POINT_LIMIT);
	return describe_obstacle(p);
}

char *uprobe_plan_returns(struct probe_peers *peers, struct probe_file *file, u64 start,
			  struct return_plan *out)
{
	CLEANUP(planner_deinit) struct planner p = { .peers = peers, .file = file };
	struct return_plan plan = { .guard = GUARD_AT_RETURN };
	AUTO_VEC uprobe_list ends = { 0 };
	u64 entry = uprobe_entry_for_guard(file, start);

	if (!entry || !uprobe_at(file, entry, &plan.entry))
		return xdup_string("starts with code that the kernel cannot probe");

	AUTO_FREE char *why = find_return_instructions(&p, start, &ends, &plan.guard);

	if (why) {
		ends.count = 0;

		const char *why_not_callers = uprobe_find_callers(peers, file, start, &ends);

		if (why_not_callers)
			return xformat("%s, and %s", why, why_not_callers);
		plan.guard = GUARD_AT_CALLER | GUARD_BY_CALLERS | GUARD_SHARED;
	}
	vec_for_each(each, &p.walks)
		plan.extent += (*each)->walk.sizes.count;
	plan.guard |= object_is_go(file->object) ? GUARD_GO : 0;
	plan.end_count = ends.count;
	plan.ends = TAKE(ends.items);
	*out = plan;
	return NULL;
}
