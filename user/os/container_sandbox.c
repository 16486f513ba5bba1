#include "os/container_sandbox.h"

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/util.h"
#include "os/bolt.h"
#include "os/files.h"

#define DATABASE "io.containerd.metadata.v1.bolt/meta.db"

/* The tag of `value` in a google.protobuf.Any: field 2, with a length. */
#define ANY_VALUE_TAG (2 << 3 | 2)

static const char *const containerd_roots[] = {
	"/var/lib/containerd",
	"/var/lib/rancher/k3s/agent/containerd",
	"/var/lib/k0s/containerd",
	"/var/snap/microk8s/common/var/lib/containerd",
};

/* The CRI plugin stores the kubelet's whole request for the sandbox as JSON, inside an Any. */
static json_t *annotations_in(const u8 *any, size_t size)
{
	struct cursor fields = cursor_over(any, size);

	while (cursor_left(&fields)) {
		u64 tag = cursor_uleb(&fields);
		struct cursor text = cursor_slice(&fields, cursor_uleb(&fields));
		json_auto_t *stored = NULL;

		if (tag != ANY_VALUE_TAG || text.failed)
			continue;
		stored = json_loadb((const char *)text.data, text.size,
				    JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
		return json_incref(json_object_get(
			json_object_get(json_object_get(stored, "Metadata"), "Config"),
			"annotations"));
	}
	return NULL;
}

json_t *sandbox_annotations(int root_fd, const char *sandbox_id)
{
	const char *const keys[] = {
		"v1",	    "k8s.io",	  "containers",
		sandbox_id, "extensions", "io.cri-containerd.sandbox.metadata",
		NULL,
	};

	for (size_t i = 0; i < ARRAY_SIZE(containerd_roots); i++) {
		AUTO_FREE char *path = xformat("%s/" DATABASE, containerd_roots[i]);
		AUTO_CLOSE int fd = file_open_in_root(root_fd, path);
		AUTO_FREE u8 *any = NULL;
		size_t size;

		if (fd >= 0 && !bolt_read(fd, keys, &any, &size))
			return annotations_in(any, size);
	}
	return NULL;
}
