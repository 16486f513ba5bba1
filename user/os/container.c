#include "os/container_node.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define LABEL_LIMIT (CONTAINER_CGROUP + 1)
/* A runtime may write its files after the container's first samples, so a miss is tried again. */
#define SHORTEST_PAUSE (50 * MILLISECOND)
#define LONGEST_PAUSE (60 * SECOND)
#define MISS_LIMIT 4096
#define SWEEP_PAUSE (60 * SECOND)

struct label_set {
	struct label labels[LABEL_LIMIT]; /* owns the values */
	size_t count;
	u64 used, expires;
};

/* What the paths of a process's cgroups say. */
struct placement {
	const struct containers *containers;
	const struct container *container;
	u64 hash;			  /* of the paths and the v2 id */
	char id[CONTAINER_ID_DIGITS + 1]; /* of a container that no runtime's file tells of */
	char unit[256];			  /* a systemd service */
};

struct containers *containers_create(void)
{
	struct containers *containers = xcalloc(1, sizeof(*containers));
	const char *root = getenv("UNSPOOL_HOST_ROOT") ?: "/", *node = getenv("UNSPOOL_NODE_NAME");

	containers->state.root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (containers->state.root_fd < 0)
		log_warning("cannot open the node's root %s: %s; containers will have no names",
			    root, strerror(errno));
	cgroup_layout_read(containers->state.root_fd, &containers->layout);
	if (node && *node)
		snprintf(containers->node, sizeof(containers->node), "%s", node);
	else
		gethostname(containers->node, sizeof(containers->node) - 1);
	return containers;
}

static void clear_labels(struct label_set *set)
{
	while (set->count)
		free((char *)set->labels[--set->count].value);
}

static void sweep_labels(struct containers *containers, u64 oldest)
{
	struct hashmap kept = { 0 };

	hashmap_for_each(entry, &containers->labels) {
		struct label_set *set = entry->pointer;

		if (set->used >= oldest)
			hashmap_put(&kept, entry->key)->pointer = TAKE(entry->pointer);
		else
			clear_labels(set);
	}
	hashmap_deinit_and_free(&containers->labels);
	containers->labels = kept;
}

void containers_destroy(struct containers *containers)
{
	sweep_labels(containers, UINT64_MAX);
	hashmap_deinit(&containers->misses);
	container_state_deinit(&containers->state);
	cleanup_close(&containers->state.root_fd);
	vec_free(&containers->layout.hierarchies);
	free(containers);
}

static bool place_by_path(void *arg, const char *path, UNUSED u64 cgroup_id)
{
	static const char service[] = ".service";
	struct placement *place = arg;
	const char *leaf = strrchr(path, '/') + 1;

	place->hash = XXH3_64bits_withSeed(path, strlen(path), place->hash);
	place->container = container_state_find(&place->containers->state, path);
	for (const char *part = path; *part == '/' && !*place->id;) {
		size_t length = strcspn(++part, "/");
		const char *id = container_id_in(part, length);

		if (id)
			memcpy(place->id, id, CONTAINER_ID_DIGITS);
		part += length;
	}
	if (!*place->unit && ends_with(leaf, service))
		snprintf(place->unit, sizeof(place->unit), "%.*s",
			 (int)(strlen(leaf) - strlen(service)), leaf);
	return !place->container;
}

/* False if both the process and its cgroup are gone. */
static bool place_process(const struct containers *containers, pid_t pid, u64 cgroup_id,
			  struct placement *place)
{
	AUTO_FREE char *path =
		cgroup_path_of(containers->state.root_fd, &containers->layout, cgroup_id);

	*place = (struct placement){ .containers = containers, .hash = cgroup_id };
	/* The id comes first: the process may have moved since, as every container's first does. */
	if (path && (!place_by_path(place, path, cgroup_id) || containers->layout.unified))
		return true;
	return !cgroup_each_of_process(pid, place_by_path, place) || path;
}

static void add_label(struct label_set *set, const char *key, const char *value, size_t limit)
{
	if (value && *value)
		set->labels[set->count++] = (struct label){
			key,
			text_sanitize(xdup(value, strnlen(value, limit))),
		};
}

static void fill_labels(struct label_set *set, const char *node, const struct placement *place)
{
	static const struct container unknown;
	char *const *fields = (place->container ?: &unknown)->fields;
	const char *id = fields[CONTAINER_ID] ?: place->id, *pod = fields[CONTAINER_POD];
	const char *name = fields[CONTAINER_NAME] ?: (pod ? "POD" : id); /* POD is the sandbox */
	size_t name_limit = name == id && strlen(id) == CONTAINER_ID_DIGITS ? 12 : SIZE_MAX;

	clear_labels(set);
	add_label(set, "node", node, SIZE_MAX);
	add_label(set, "namespace", fields[CONTAINER_NAMESPACE], SIZE_MAX);
	add_label(set, "pod", pod, SIZE_MAX);
	add_label(set, "container", name, name_limit);
	add_label(set, "container_id", id, SIZE_MAX);
	add_label(set, "image", fields[CONTAINER_IMAGE], SIZE_MAX);
	if (fields[CONTAINER_SERVICE])
		add_label(set, "service", fields[CONTAINER_SERVICE], SIZE_MAX);
	else if (pod)
		add_label(set, "service", pod, pod_workload_length(pod));
	else
		add_label(set, "service", *name ? name : place->unit, name_limit);
}

/* How long to wait before looking again for a cgroup's container: as long as it has had none. */
static u64 patience(struct containers *containers, u64 cgroups_hash, u64 now)
{
	struct hashmap_entry *first_miss;

	if (containers->misses.count >= MISS_LIMIT)
		hashmap_deinit(&containers->misses);
	first_miss = hashmap_put(&containers->misses, cgroups_hash);
	first_miss->value = first_miss->value ?: now;
	return MIN(MAX(now - first_miss->value, SHORTEST_PAUSE), LONGEST_PAUSE);
}

static void update_labels(struct containers *containers, pid_t pid, u64 cgroup_id, u64 now,
			  struct label_set *set)
{
	struct placement place;
	bool placed = place_process(containers, pid, cgroup_id, &place);
	/* A container that is new to us may have started just after the last look. */
	bool is_new = *place.id && !hashmap_find(&containers->misses, place.hash);
	u64 pause = place.container ? LONGEST_PAUSE : patience(containers, place.hash, now);

	if (!place.container && placed && (*place.id || !*place.unit) &&
	    now - containers->refreshed_at >= (is_new ? MILLISECOND : pause)) {
		containers->refreshed_at = now;
		container_state_refresh(&containers->state, now);
		place_process(containers, pid, cgroup_id, &place);
	}
	if (placed || !set->count)
		fill_labels(set, containers->node, &place);
	set->expires = now + (place.container ? LONGEST_PAUSE : pause);
}

size_t containers_labels(struct containers *containers, pid_t pid, u64 cgroup_id,
			 const struct label **labels)
{
	/* Beside v1, a runtime may leave all its containers in one v2 cgroup. */
	u64 key = containers->layout.unified && cgroup_id ? cgroup_id : cgroup_id ^ (u64)pid << 40;
	u64 now = clock_now();
	struct hashmap_entry *entry;
	struct label_set *set;

	if (now - containers->swept_at >= SWEEP_PAUSE) {
		sweep_labels(containers, containers->swept_at);
		containers->swept_at = now;
	}
	entry = hashmap_put(&containers->labels, key);
	if (!entry->pointer)
		entry->pointer = xcalloc(1, sizeof(*set));
	set = entry->pointer;
	set->used = now;
	if (now >= set->expires)
		update_labels(containers, pid, cgroup_id, now, set);
	*labels = set->labels;
	return set->count;
}
