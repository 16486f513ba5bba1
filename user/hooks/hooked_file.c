#include "hooks/hooked_file.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "kernel/uprobe_place.h"

void hooked_file_init(struct hooked_file *hooked, struct probe_file *file, u32 events)
{
	*hooked = (struct hooked_file){ .search = { .file = file, .events = events },
					.name = xdup_string(file->name) };
	object_silence(file->object);
	hook_search_run(&hooked->search);
	if (hooked->search.hooks.count)
		object_trim(file->object);
	else
		probe_file_destroy(TAKE(hooked->search.file));
}

void hooked_file_deinit(struct hooked_file *hooked)
{
	probe_file_cleanup(&hooked->search.file);
	hook_search_deinit(&hooked->search);
	free(hooked->name);
}

/*
 * An attachment costs a descriptor for each thread, and a tenth of a second to remove. So hooks
 * share one unless their keys would be equal: this gives the number of a hook's attachment.
 */
static u32 group_of(const struct hook_search *search, const struct hook *hook)
{
	u32 group = 0;

	for (const struct hook *earlier = search->hooks.items; earlier < hook; earlier++)
		group += hook_key(0, earlier->address) == hook_key(0, hook->address);
	return group;
}

static int attach_groups(struct hooked_file *hooked, struct kernel *kernel)
{
	static _Atomic u64 cookie_count;
	const struct hook_search *search = &hooked->search;

	vec_extend(&hooked->keys, search->hooks.count);
	for (u32 group = 0;; group++) {
		AUTO_VEC uprobe_list places = { 0 };
		u64 cookie = ++cookie_count;
		int err;

		vec_for_each(hook, &search->hooks) {
			if (group_of(search, hook) != group)
				continue;
			if (!uprobe_at(search->file, hook->address, vec_extend(&places, 1)))
				return -ENOEXEC;
			hooked->keys.items[hook - search->hooks.items] =
				hook_key(cookie, hook->address);
		}
		if (!places.count)
			return 0;
		err = uprobes_attach(&hooked->uprobes, kernel_program(kernel, PROGRAM_HOOK),
				     places.items, places.count, cookie);
		if (err)
			return err;
	}
}

int hooked_file_attach(struct hooked_file *hooked, struct kernel *kernel, const pid_list *pids,
		       int tracefs)
{
	const struct hook_search *search = &hooked->search;
	int err = 0;

	hooked->uprobes = (struct uprobes){ .cookies = cookies_of(kernel, true),
					    .tracefs = tracefs,
					    .is_guarded_by_owner = true };
	if (pids && !uprobes_confine_quietly(&hooked->uprobes, pids, tracefs))
		err = -ESRCH;
	err = err ?: attach_groups(hooked, kernel);
	/* A probe does nothing until its hook is in the map. */
	for (size_t i = 0; i < search->hooks.count && !err; i++)
		err = bpf_map_update_elem(kernel_map(kernel, "hooks"), &hooked->keys.items[i],
					  &search->hooks.items[i], BPF_NOEXIST);
	hooked->is_attached = true;
	if (err)
		hooked_file_detach(hooked, kernel);
	return err;
}

void hooked_file_detach(struct hooked_file *hooked, struct kernel *kernel)
{
	if (!hooked->is_attached)
		return;
	hooked->is_attached = false;
	for (size_t i = hooked->keys.count; i--;)
		bpf_map_delete_elem(kernel_map(kernel, "hooks"), &hooked->keys.items[i]);
	vec_free(&hooked->keys);
	uprobes_deinit(&hooked->uprobes);
}
