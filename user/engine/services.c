#include "engine/services.h"

#include <stdatomic.h>

#include "base/threads.h"
#include "runtime/registry.h"

void services_init(struct services *services)
{
	*services = (struct services){ .containers_lock = PTHREAD_MUTEX_INITIALIZER,
				       .containers = containers_create(),
				       .publishing = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
				       .walks_lock = PTHREAD_MUTEX_INITIALIZER };
}

void services_deinit(struct services *services)
{
	vec_for_each(host, &services->spare_walks)
		host_walk_destroy(*host);
	vec_free(&services->spare_walks);
	kernel_names_deinit(&services->kernel_names);
	containers_destroy(services->containers);
}

struct steps_job {
	struct job job;
	struct services *services;
};

static bool load_steps(struct job *job)
{
	struct services *services = ((struct steps_job *)job)->services;

	if (!services->closing)
		kernel_load_runtimes(services->walker.kernel, services->steps_asked);
	return true;
}

static void free_job(struct job *job)
{
	free(job);
}

void services_load_steps(struct services *services, owner_set owners)
{
	struct steps_job job = { { .run = load_steps, .finish = free_job }, services };

	if (walker_has_runtimes(&services->walker, owners))
		return;
	/* Each load verifies the earlier runtimes again. So on a mixed machine, the second is the
	 * last. */
	if (services->is_long_run && services->steps_asked && owners & ~services->steps_asked)
		owners |= runtimes_in_common_use();
	if (!(owners & ~atomic_fetch_or(&services->steps_asked, owners)))
		return;
	loader_post(services->loader, LANE_PROCESSES, services, xdup(&job, sizeof(job)));
	loader_dispatch(services->loader);
}

struct host_walk *services_borrow_walk(struct services *services)
{
	LOCKED(&services->walks_lock);

	if (!services->spare_walks.count)
		return host_walk_create();
	return services->spare_walks.items[--services->spare_walks.count];
}

void services_return_walk(struct services *services, struct host_walk *host)
{
	LOCKED(&services->walks_lock);

	vec_push(&services->spare_walks, host);
}
