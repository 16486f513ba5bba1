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
			return xformat("%s (at %s+%#llx)", walk->obstacle,
				       basename((*each)->file->name), walk->obstacle_address);
	}
	return NULL;
}

/* Returns false if one cannot be probed. What was decoded in doubt is left out. */
static bool add_returns(struct return_plan *plan, const struct file_walk *each)
{
	bool has_all = true;

	plan->extent += each->walk.sizes.count;
	plan->guard |= each->walk.has_tail_calls ? GUARD_SHARED : 0;
	vec_for_each(address, &each->walk.returns) {
		struct uprobe place;

		if (!each->walk.is_doubtful && uprobe_fitness(each->file, *address) == PROBE_FITS &&
		    uprobe_at(each->file, *address, &place))
			vec_push(&plan->returns, place);
		else
			has_all = false;
	}
	return has_all;
}

/* Returns why some may be missing, or NULL. */
static char *find_returns(struct return_plan *plan, struct planner *p, u64 start)
{
	const char *name, *undefined = NULL;
	bool has_all = true;

	code_walk_function(walk_of(p, p->file), start);
	while ((name = next_import(p))) {
		plan->guard |= GUARD_BY_IMPORTS;
		undefined = follow_import(p, name) ? undefined : name;
	}
	vec_for_each(each, &p->walks)
		has_all &= add_returns(plan, *each);
	if (plan->returns.count > RETURN_POINT_LIMIT) {
		plan->returns.count = 0;
		return xformat("has more than %d returns", RETURN_POINT_LIMIT);
	}
	if (undefined)
		return xformat("ends with a jump to %s, whose library was not found", undefined);
	return describe_obstacle(p)
		       ?: has_all ? NULL
				  : xdup_string("has a return that the kernel cannot probe");
}

char *return_plan_make(struct return_plan *plan, struct probe_peers *peers, struct probe_file *file,
		       u64 start)
{
	CLEANUP(planner_deinit) struct planner p = { .peers = peers, .file = file };
	u64 entry = uprobe_entry_for_guard(file, start);

	if (!entry || !uprobe_at(file, entry, &plan->entry))
		return xdup_string("starts with code that the kernel cannot probe");

	plan->guard = object_is_go(file->object) ? GUARD_GO : 0;

	AUTO_FREE char *why = find_returns(plan, &p, start);

	if (!why)
		return NULL;

	const char *why_not_callers = uprobe_find_callers(peers, file, start, &plan->callers);

	/* Whoever probes it expects calls. They would come by way of dlsym(), and all be missed. */
	if (!why_not_callers && !plan->callers.count && !plan->returns.count)
		why_not_callers = "no caller of it was found";
	plan->guard = (plan->guard & ~GUARD_BY_IMPORTS) | GUARD_BY_CALLERS | GUARD_SHARED;
	return why_not_callers ? xformat("%s, and %s", why, why_not_callers) : NULL;
}

void return_plan_deinit(struct return_plan *plan)
{
	vec_free(&plan->returns);
	vec_free(&plan->callers);
}

/* Whether the guard can tell the entry from each of these places. */
static bool stands_out(const struct uprobe *entry, const uprobe_list *places)
{
	vec_for_each(place, places) {
		if (guard_block_offset(place->offset) == guard_block_offset(entry->offset))
			return false;
	}
	return true;
}

/* The entry comes last. So it runs first where it is also an end, and until then no end fires. */
int return_plan_attach(const struct return_plan *plan, struct uprobes *uprobes,
		       const struct bpf_program *program, u32 site)
{
	const uprobe_list *ends = plan->returns.count ? &plan->returns : &plan->callers;
	u64 cookie = site | plan->guard;
	u64 at_end = plan->returns.count ? GUARD_AT_RETURN : GUARD_AT_CALLER;
	AUTO_VEC uprobe_list all = { 0 };
	int error = 0;

	if (plan->returns.count && plan->callers.count)
		error = uprobes_attach(uprobes, program, plan->callers.items, plan->callers.count,
				       cookie | GUARD_AT_CALLER);
	if (error || !ends->count)
		return error;
	if (!stands_out(&plan->entry, ends))
		return uprobes_attach(uprobes, program, ends->items, ends->count, cookie | at_end)
			       ?: uprobes_attach(uprobes, program, &plan->entry, 1,
						 cookie | GUARD_AT_ENTRY);

	/* Each event costs a descriptor for each thread, and time to detach. So these share one. */
	vec_for_each(end, ends)
		vec_push(&all, *end);
	vec_push(&all, plan->entry);
	cookie |= GUARD_WITH_ENTRY | guard_block_offset(plan->entry.offset) << GUARD_ENTRY_SHIFT;
	return uprobes_attach(uprobes, program, all.items, all.count, cookie | at_end);
}
