#include "os/container_state.h"

#include <fcntl.h>
#include <glob.h>
#include <jansson.h>
#include <stdint.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "os/container_sandbox.h"
#include "os/files.h"

#define FILE_LIMIT (8 << 20)
#define FIELD_LIMIT 512
#define KEEP_TIME (60 * SECOND)
#define SERVICE_ANNOTATION "resource.opentelemetry.io/service.name"

/* One of a runtime's files, as it was last read. */
struct state_file {
	struct stat status;
	u64 seen;
	VEC(u64) containers; /* keys of `by_id` */
};

struct reading {
	struct container_state *state;
	struct state_file *file;
	const char *path;
};

static u64 hash_text(const char *text, size_t length)
{
	return XXH3_64bits(text, length);
}

/* The first source that knows a field decides. */
static void set_field_part(struct container *container, enum container_field field,
			   const char *value, size_t length)
{
	if (length && !container->fields[field])
		container->fields[field] = text_sanitize(xdup(value, MIN(length, FIELD_LIMIT)));
}

static void set_field(struct container *container, enum container_field field, const char *value)
{
	set_field_part(container, field, value, value ? strlen(value) : 0);
}

static void clear_fields(struct container *container)
{
	for (int i = 0; i < CONTAINER_FIELD_COUNT; i++)
		free(TAKE(container->fields[i]));
}

/* NULL without an id. */
static struct container *add_container(struct reading *reading, const char *id, size_t length)
{
	struct hashmap_entry *entry;
	struct container *container;

	if (!length)
		return NULL;
	entry = hashmap_put(&reading->state->by_id, hash_text(id, length));
	if (!entry->pointer)
		entry->pointer = xcalloc(1, sizeof(*container));
	container = entry->pointer;
	/* An id that a person chose may come back as another container. */
	if (length != CONTAINER_ID_DIGITS && container->seen != reading->file->seen)
		clear_fields(container);
	container->seen = reading->file->seen;
	set_field_part(container, CONTAINER_ID, id, length);
	vec_push(&reading->file->containers, entry->key);
	return container;
}

static struct container *add_container_of(struct reading *reading, const json_t *id)
{
	return add_container(reading, json_string_value(id), json_string_length(id));
}

static const char *member(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* The value of `key` in an object, or in an array of "KEY=VALUE". */
static const char *lookup(const json_t *pairs, const char *key)
{
	for (size_t i = 0; i < json_array_size(pairs); i++) {
		const char *pair = json_string_value(json_array_get(pairs, i));

		if (pair && starts_with(pair, key) && pair[strlen(key)] == '=')
			return pair + strlen(key) + 1;
	}
	return member(pairs, key);
}

static void read_annotations(struct container *container, const json_t *pairs)
{
	static const struct {
		const char *key;
		enum container_field field;
	} known[] = {
		{ "OTEL_SERVICE_NAME", CONTAINER_SERVICE },
		{ SERVICE_ANNOTATION, CONTAINER_SERVICE },
		{ "com.docker.compose.service", CONTAINER_SERVICE },
		/* containerd's CRI plugin */
		{ "io.kubernetes.cri.sandbox-namespace", CONTAINER_NAMESPACE },
		{ "io.kubernetes.cri.sandbox-name", CONTAINER_POD },
		{ "io.kubernetes.cri.container-name", CONTAINER_NAME },
		{ "io.kubernetes.cri.image-name", CONTAINER_IMAGE },
		/* The kubelet's own, which CRI-O and cri-dockerd keep */
		{ "io.kubernetes.pod.namespace", CONTAINER_NAMESPACE },
		{ "io.kubernetes.pod.name", CONTAINER_POD },
		{ "io.kubernetes.container.name", CONTAINER_NAME },
		{ "io.kubernetes.cri-o.ImageName", CONTAINER_IMAGE },
		{ "nerdctl/name", CONTAINER_NAME },
		{ "io.containerd.image.name", CONTAINER_IMAGE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		set_field(container, known[i].field, lookup(pairs, known[i].key));
}

/* An OCI cgroupsPath is a path, or "SLICE:PREFIX:NAME" for the systemd driver. */
static void set_cgroup(struct container *container, const char *path)
{
	const char *prefix = path ? strchr(path, ':') : NULL;
	const char *name = prefix ? strchr(prefix + 1, ':') : NULL;
	AUTO_FREE char *ending = NULL;

	if (name)
		ending = xformat("/%.*s-%s.scope", (int)(name - prefix - 1), prefix + 1, name + 1);
	else if (path && path[strspn(path, "/")])
		ending = xformat("/%s", path + strspn(path, "/"));
	set_field(container, CONTAINER_CGROUP, ending);
}

/* containerd copies a pod's annotations to a bundle only if `pod_annotations` lists them. */
static void read_pod_service(const struct reading *reading, struct container *container,
			     const char *sandbox_id)
{
	json_auto_t *annotations = NULL;

	if (!sandbox_id || container->fields[CONTAINER_SERVICE])
		return;
	annotations = sandbox_annotations(reading->state->root_fd, sandbox_id);
	set_field(container, CONTAINER_SERVICE, member(annotations, SERVICE_ANNOTATION));
}

/* ID/config.json or ID/userdata/config.json: the OCI runtime specification of one container. */
static void read_bundle(struct reading *reading, const json_t *spec)
{
	const char *end = strstr(reading->path, "/userdata/") ?: strrchr(reading->path, '/');
	const char *id = (const char *)memrchr(reading->path, '/', end - reading->path) + 1;
	struct container *container = add_container(reading, id, end - id);
	const json_t *annotations = json_object_get(spec, "annotations");

	if (!container)
		return;
	read_annotations(container, json_object_get(json_object_get(spec, "process"), "env"));
	read_annotations(container, annotations);
	read_pod_service(reading, container, member(annotations, "io.kubernetes.cri.sandbox-id"));
	set_cgroup(container, member(json_object_get(spec, "linux"), "cgroupsPath"));
}

static void read_runc(struct reading *reading, const json_t *state)
{
	struct container *container = add_container_of(reading, json_object_get(state, "id"));
	const json_t *config = json_object_get(state, "config");
	const json_t *cgroups = json_object_get(config, "cgroups");
	const char *prefix = member(cgroups, "scope_prefix"), *name = member(cgroups, "name");
	AUTO_FREE char *unit = prefix && *prefix && name ? xformat(":%s:%s", prefix, name) : NULL;

	if (!container)
		return;
	read_annotations(container, json_object_get(config, "labels"));
	set_cgroup(container, member(cgroups, "path"));
	set_cgroup(container, unit ?: name);
}

static void read_docker(struct reading *reading, const json_t *state)
{
	struct container *container = add_container_of(reading, json_object_get(state, "ID"));
	const json_t *config = json_object_get(state, "Config");
	const char *name = member(state, "Name") ?: "";

	if (!container)
		return;
	read_annotations(container, json_object_get(config, "Env"));
	read_annotations(container, json_object_get(config, "Labels"));
	set_field(container, CONTAINER_NAME, name + (*name == '/'));
	set_field(container, CONTAINER_IMAGE, member(config, "Image"));
}

/* The list that Podman and CRI-O keep through containers/storage. */
static void read_storage(struct reading *reading, const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		const json_t *name = json_array_get(json_object_get(item, "names"), 0);
		json_auto_t *metadata = json_loads(member(item, "metadata") ?: "", 0, NULL);
		struct container *container =
			add_container_of(reading, json_object_get(item, "id"));

		if (!container)
			continue;
		/* CRI-O's names here are mangled; its bundles have the plain ones. */
		if (!json_object_get(metadata, "pod-name"))
			set_field(container, CONTAINER_NAME, json_string_value(name));
		set_field(container, CONTAINER_IMAGE, member(metadata, "image-name"));
	}
}

/* The kubelet's link POD_NAMESPACE_CONTAINER-ID.log, which serves for any runtime. */
static void read_log_link(struct reading *reading)
{
	const char *pod = strrchr(reading->path, '/') + 1, *id = strrchr(pod, '-');
	const char *space = strchr(pod, '_'), *name = space ? strchr(space + 1, '_') : NULL;
	struct container *container;

	if (!name || !id || id < name || !container_id_in(id + 1, strcspn(id + 1, ".")))
		return;
	container = add_container(reading, id + 1, CONTAINER_ID_DIGITS);
	set_field_part(container, CONTAINER_POD, pod, space - pod);
	set_field_part(container, CONTAINER_NAMESPACE, space + 1, name - space - 1);
	set_field_part(container, CONTAINER_NAME, name + 1, id - name - 1);
}

#define STORAGE "{/var/lib,/run,/home/*/.local/share}/containers/storage/overlay-containers"

static const struct source {
	const char *pattern;
	void (*read)(struct reading *reading, const json_t *json); /* NULL for a log link */
} sources[] = {
	{ "{/var/lib/docker,/var/snap/docker/common/var-lib-docker}/containers/*/config.v2.json",
	  read_docker },
	{ "{/run,/run/k3s,/run/k0s,/run/docker,/var/snap/microk8s/common/run}"
	  "/containerd/{,daemon/}io.containerd.runtime.v2.task/*/*/config.json",
	  read_bundle },
	{ STORAGE "/*/userdata/config.json", read_bundle },
	{ STORAGE "/{,volatile-}containers.json", read_storage },
	{ "/run/runc/*/state.json", read_runc },
	{ "/var/log/containers/*.log", NULL },
};

static bool same_version(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       !memcmp(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim));
}

static void read_json(struct reading *reading, const struct source *source)
{
	json_auto_t *json = NULL;
	AUTO_FREE char *text = NULL;
	size_t size;

	if (file_read_in_root(reading->state->root_fd, reading->path, FILE_LIMIT, &text, &size))
		return;
	/* Memory limits and capability masks overflow a signed integer. */
	json = json_loadb(text, size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
	if (json)
		source->read(reading, json);
}

static void refresh_file(struct container_state *state, const struct source *source,
			 const char *path, u64 now)
{
	struct reading reading = { .state = state, .path = path };
	struct hashmap_entry *entry;
	struct stat status;

	if (fstatat(state->root_fd, path + 1, &status, AT_SYMLINK_NOFOLLOW))
		return;
	entry = hashmap_put(&state->files, hash_text(path, strlen(path)));
	if (!entry->pointer)
		entry->pointer = xcalloc(1, sizeof(*reading.file));
	reading.file = entry->pointer;
	reading.file->seen = now;
	if (same_version(&status, &reading.file->status)) {
		vec_for_each(key, &reading.file->containers)
			((struct container *)hashmap_get(&state->by_id, *key))->seen = now;
		return;
	}
	reading.file->status = status;
	reading.file->containers.count = 0;
	if (source->read)
		read_json(&reading, source);
	else
		read_log_link(&reading);
}

/* Forgets the files that were not seen at `now`, and the containers last seen before `oldest`. */
static void forget(struct container_state *state, u64 now, u64 oldest)
{
	struct hashmap files = { 0 }, by_id = { 0 };

	hashmap_for_each(entry, &state->files) {
		struct state_file *file = entry->pointer;

		if (file->seen == now) {
			hashmap_put(&files, entry->key)->pointer = TAKE(entry->pointer);
			continue;
		}
		vec_free(&file->containers);
	}
	hashmap_for_each(entry, &state->by_id) {
		struct container *container = entry->pointer;

		if (container->seen >= oldest)
			hashmap_put(&by_id, entry->key)->pointer = TAKE(entry->pointer);
		else
			clear_fields(container);
	}
	hashmap_deinit_and_free(&state->files);
	hashmap_deinit_and_free(&state->by_id);
	state->files = files;
	state->by_id = by_id;
}

void container_state_deinit(struct container_state *state)
{
	forget(state, UINT64_MAX, UINT64_MAX);
}

void container_state_refresh(struct container_state *state, u64 now)
{
	AUTO_FREE char *root = xformat("/proc/self/fd/%d", state->root_fd);

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		AUTO_FREE char *pattern = xformat("%s%s", root, sources[i].pattern);
		CLEANUP(globfree) glob_t found = { 0 };

		if (glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found))
			continue;
		for (size_t j = 0; j < found.gl_pathc; j++)
			refresh_file(state, &sources[i], found.gl_pathv[j] + strlen(root), now);
	}
	forget(state, now, now - MIN(now, KEEP_TIME));
}

static const struct container *find_by_ending(const struct container_state *state, const char *path,
					      size_t length)
{
	const struct container *best = NULL;

	hashmap_for_each(entry, &state->by_id) {
		const struct container *container = entry->pointer;
		const char *ending = container->fields[CONTAINER_CGROUP];
		size_t size = ending ? strlen(ending) : 0;

		if (size && size <= length && !memcmp(path + length - size, ending, size) &&
		    (!best || container->seen > best->seen))
			best = container;
	}
	return best;
}

/* Outermost first: a container can name the cgroups below its own as it likes. */
const struct container *container_state_find(const struct container_state *state, const char *path)
{
	const struct container *found = NULL;

	for (const char *part = path; *part == '/' && !found;) {
		size_t length = strcspn(++part, "/");
		const char *id = container_id_in(part, length);

		part += length;
		if (id)
			found = hashmap_get(&state->by_id, hash_text(id, CONTAINER_ID_DIGITS));
		else
			found = find_by_ending(state, path, part - path);
	}
	return found;
}
