#include "os/container_name.h"

#include <string.h>

/* ID, docker-ID.scope, cri-containerd-ID.scope, crio-ID, libpod-ID.scope, SLICE:PREFIX:ID */
const char *container_id_in(const char *part, size_t length)
{
	static const char scope[] = ".scope", monitor[] = "conmon-";
	const char *id;

	if (length > strlen(scope) && !strncmp(part + length - strlen(scope), scope, strlen(scope)))
		length -= strlen(scope);
	if (length < CONTAINER_ID_DIGITS || memmem(part, length, monitor, strlen(monitor)))
		return NULL;
	id = part + length - CONTAINER_ID_DIGITS;
	if (strspn(id, "0123456789abcdef") != CONTAINER_ID_DIGITS)
		return NULL;
	return id == part || id[-1] == '-' || id[-1] == ':' ? id : NULL;
}

/* The length of `pod` without its last part, if that has `min` to `max` of `letters`. */
static size_t cut_suffix(const char *pod, size_t length, const char *letters, size_t min,
			 size_t max)
{
	const char *dash = memrchr(pod, '-', length);
	size_t size = dash && dash != pod ? (size_t)(pod + length - dash - 1) : 0;

	if (size < min || size > max || strspn(dash + 1, letters) < size)
		return length;
	return dash - pod;
}

size_t pod_workload_length(const char *pod)
{
	/* Kubernetes generates names without vowels and easily confused digits. */
	static const char generated[] = "bcdfghjklmnpqrstvwxz2456789", digits[] = "0123456789";
	size_t whole = strlen(pod), owner = cut_suffix(pod, whole, generated, 5, 5), deployment;

	if (owner == whole)
		return cut_suffix(pod, whole, digits, 1, 4); /* a StatefulSet's ordinal */
	deployment = cut_suffix(pod, owner, generated, 8, 10);
	return deployment < owner ? deployment : cut_suffix(pod, owner, digits, 8, 8); /* CronJob */
}
