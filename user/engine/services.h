/* What the drain and the jobs of all processes share. */
#pragma once

#include <pthread.h>

#include "engine/kernel_names.h"
#include "engine/loader.h"
#include "engine/pace.h"
#include "engine/walker.h"
#include "os/container.h"
#include "os/sideband.h"
#include "target/file_cache.h"
#include "unwind/host.h"

struct services {
	struct loader *loader;
	struct walker walker;
	struct file_cache *files;
	struct budget *budget;
	bool jvm_debug_info; /* as in the engine's options */
	bool is_long_run;    /* it is the agent's */

	pthread_mutex_t containers_lock;
	struct containers *containers;

	/* Recursive. It guards the sideband, and what each process has published. */
	pthread_mutex_t publishing;
	struct sideband *sideband;
	_Atomic size_t open_count; /* processes that have been opened */

	_Atomic owner_set steps_asked; /* runtimes whose steps the kernel has, or is being given */

	pthread_mutex_t walks_lock;
	VEC(struct host_walk *) spare_walks;

	_Atomic bool closing;		  /* the run is over, so no more work is worth beginning */
	size_t names_bytes;		  /* the drain's: the sum over all processes */
	struct kernel_names kernel_names; /* the drain's */
	struct pace pace;		  /* the drain's */
};

/* Sets up the locks and the containers. The engine makes and frees the other members. */
void services_init(struct services *services);
void services_deinit(struct services *services);

/*
 * Has the kernel verify these runtimes' steps, in a job of its own. Until that ends, the kernel
 * defers the walks that need them. Any thread may call it.
 */
void services_load_steps(struct services *services, owner_set owners);

/* A host walk is large, and its cache serves any process, so a few are shared by all threads. */
struct host_walk *services_borrow_walk(struct services *services);
void services_return_walk(struct services *services, struct host_walk *host);
