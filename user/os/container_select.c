/* Turns --cgroup, --container and --pod into the cgroup ids that the kernel filters by. */
#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "os/container_node.h"

#define ID_PREFIX_MIN 4

struct search {
	struct containers *containers;
	const struct cgroup_hierarchy *hierarchy;
	enum container_selector selector;
	const char *name;
	bool by_prefix; /* only when nothing has the very name */
	char first_id[CONTAINER_ID_DIGITS + 1];
	bool ambiguous;
	VEC(u64) ids;
	VEC(char *) others; /* names that could have been meant */
};

static void search_deinit(struct search *search)
{
	vec_for_each(name, &search->others)
		free(*name);
	vec_free(&search->others);
	vec_free(&search->ids);
}

static void add_id(struct search *search, u64 id)
{
	vec_for_each(known, &search->ids)
		if (*known == id)
			return;
	vec_push(&search->ids, id);
}

static void add_other(struct search *search, const char *name)
{
	vec_for_each(known, &search->others)
		if (!strcmp(*known, name))
			return;
	vec_push(&search->others, xdup_string(name));
}

static bool note_cgroup(void *arg, const char *path, UNUSED u64 id)
{
	struct search *search = arg;

	vec_push(&search->others, xdup_string(path));
	return true;
}

/* The path is either the folder's, or within a hierarchy as /proc/PID/cgroup has it. */
static void find_cgroup(struct search *search)
{
	const char *mount = search->hierarchy->mount, *path = search->name;
	int root_fd = search->containers->state.root_fd;
	u64 id;

	if (starts_with(path, mount) && strchr("/", path[strlen(mount)]))
		path += strlen(mount);
	if (*search->name && !cgroup_id_of(root_fd, search->hierarchy, path, &id))
		add_id(search, id);
}

/* The pod's own cgroup also holds the containers that start later. */
static void match_pod(struct search *search, const struct container *container, const char *path,
		      u64 id)
{
	const char *pod = container->fields[CONTAINER_POD];
	AUTO_FREE char *parent = xdup(path, strrchr(path, '/') - path);
	const char *leaf = strrchr(parent, '/') ?: "";
	AUTO_FREE char *name = NULL;

	if (!pod)
		return;
	name = xformat("%s/%s", container->fields[CONTAINER_NAMESPACE] ?: "default", pod);
	if (strcmp(name, search->name) != 0) {
		add_other(search, name);
		return;
	}
	if (strstr(parent, "kubepods") && (starts_with(leaf, "/pod") || strstr(leaf, "-pod")))
		cgroup_id_of(search->containers->state.root_fd, search->hierarchy, parent, &id);
	add_id(search, id);
}

static void match_container(struct search *search, const char *name, const char *container_id,
			    u64 id)
{
	bool matches = !strcmp(name, search->name) || !strcmp(container_id, search->name);

	if (search->by_prefix && starts_with(container_id, search->name)) {
		matches = true;
		search->ambiguous |= *search->first_id && strcmp(search->first_id, container_id);
		snprintf(search->first_id, sizeof(search->first_id), "%s", container_id);
	}
	if (matches)
		add_id(search, id);
	else
		add_other(search, name);
}

static bool match_cgroup(void *arg, const char *path, u64 id)
{
	struct search *search = arg;
	const struct container *container = container_state_find(&search->containers->state, path);
	const char *leaf = strrchr(path, '/') + 1, *digits = container_id_in(leaf, strlen(leaf));
	AUTO_FREE char *bare_id = digits ? xdup(digits, CONTAINER_ID_DIGITS) : NULL;
	const char *container_id = container ? container->fields[CONTAINER_ID] : bare_id;
	const char *name = container ? container->fields[CONTAINER_NAME] : NULL;

	if (search->selector == SELECT_POD && container)
		match_pod(search, container, path, id);
	else if (search->selector == SELECT_CONTAINER && container_id)
		match_container(search, name ?: container_id, container_id, id);
	return !container;
}

static void find_container(struct search *search)
{
	int root_fd = search->containers->state.root_fd;
	size_t length = strlen(search->name);

	search->by_prefix = false;
	cgroup_walk(root_fd, search->hierarchy, match_cgroup, search);
	if (search->ids.count || search->selector != SELECT_CONTAINER || length < ID_PREFIX_MIN ||
	    strspn(search->name, "0123456789abcdef") < length)
		return;
	search->by_prefix = true;
	cgroup_walk(root_fd, search->hierarchy, match_cgroup, search);
}

static int report_missing(struct search *search, const char *name)
{
	static const char *const nouns[] = {
		[SELECT_CGROUP] = "cgroup",
		[SELECT_CONTAINER] = "container",
		[SELECT_POD] = "pod",
	};
	const struct cgroup_layout *layout = &search->containers->layout;
	const char *noun = nouns[search->selector];
	AUTO_FREE char *nearest = NULL;

	if (!layout->hierarchies.count)
		return log_failure(-ENOENT, "cannot find %s '%s': no cgroups are mounted at %s",
				   noun, name, CGROUP_MOUNT);
	if (search->ambiguous)
		return log_failure(-EINVAL, "several containers' ids start with '%s'", name);
	if (search->selector == SELECT_CGROUP)
		cgroup_walk(search->containers->state.root_fd, layout->hierarchies.items,
			    note_cgroup, search);
	if (!search->others.count)
		return log_failure(-ENOENT, "no %s '%s': this node shows no %ss", noun, name, noun);
	nearest = text_nearest(search->name, (const char *const *)search->others.items,
			       search->others.count);
	return log_failure(-ENOENT, "no %s '%s' on this node; nearest: %s", noun, name, nearest);
}

/* Takes a container's id also as kubectl prints it, and a pod without its namespace. */
static char *canonical_name(enum container_selector selector, const char *name)
{
	const char *scheme = strstr(name, "://");

	if (selector == SELECT_POD && !strchr(name, '/'))
		return xformat("default/%s", name);
	return xdup_string(selector == SELECT_CONTAINER && scheme ? scheme + strlen("://") : name);
}

int containers_select(struct containers *containers, enum container_selector selector,
		      const char *name, bool quiet, struct cgroup_match *out)
{
	AUTO_FREE char *wanted = canonical_name(selector, name);
	CLEANUP(search_deinit) struct search search = { .containers = containers };

	search.selector = selector;
	search.name = wanted;
	if (selector != SELECT_CGROUP) {
		containers->refreshed_at = clock_now();
		container_state_refresh(&containers->state, containers->refreshed_at);
	}
	vec_for_each(hierarchy, &containers->layout.hierarchies) {
		/* The kernel's filter was set up for the hierarchy of the first answer. */
		if (quiet && out->ids.count && cgroup_subsystem(hierarchy) != out->subsystem)
			continue;
		search.hierarchy = hierarchy;
		if (selector == SELECT_CGROUP)
			find_cgroup(&search);
		else
			find_container(&search);
		if (search.ids.count)
			break;
	}
	if (!search.ids.count || search.ambiguous)
		return quiet ? -ENOENT : report_missing(&search, name);
	if (cgroup_subsystem(search.hierarchy) == -ENOENT)
		return quiet ? -ENOENT
			     : log_failure(
				       -ENOENT,
				       "the kernel's BTF does not name the cgroup controller %s",
				       search.hierarchy->controller);
	out->subsystem = cgroup_subsystem(search.hierarchy);
	out->ids.count = 0;
	vec_for_each(id, &search.ids)
		vec_push(&out->ids, *id);
	return 0;
}
