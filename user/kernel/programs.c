#include "kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/threads.h"
#include "base/vec.h"

/* The verifier's limit for one program. */
#define MAPS_PER_PROGRAM 64
#define LOG_LEVEL_TOTALS 4 /* the kernel's BPF_LOG_STATS */
#define TOTALS_LOG_SIZE (64 << 10)
#define TOTALS_LABEL "\nprocessed "

/* A program that walks stacks. */
struct walker {
	const char *name;
	struct bpf_object *dispatch_object;
	struct bpf_program *dispatcher;
};

/* The object, opened with some of the runtimes. libbpf reads the image until it is loaded. */
struct copy {
	struct image image;
	struct bpf_object *object;
};

struct programs {
	struct image whole;
	struct copy first;
	VEC(struct walker) walkers;
	VEC(char *) logs; /* that programs of the first copy write to */

	pthread_mutex_t loading;
	owner_set loaded, refused; /* change only under that lock */
	owner_set wanted;	   /* also by the threads that wait for it */
};

static int copy_init(struct copy *copy, const struct image *whole, owner_set owners)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "unspool");

	image_select(whole, owners, &copy->image);
	copy->object = bpf_object__open_mem(copy->image.bytes, copy->image.size, &options);
	return copy->object ? 0 : -errno;
}

static void copy_deinit(struct copy *copy)
{
	bpf_object__close(copy->object);
	image_deinit(&copy->image);
}

int programs_create(enum bpf_build build, const void *script, size_t script_size, owner_set owners,
		    struct programs **out)
{
	AUTO(programs) struct programs *programs = xcalloc(1, sizeof(*programs));
	int err = image_init(&programs->whole, build, script, script_size);

	pthread_mutex_init(&programs->loading, NULL);
	programs->loaded = image_owners_served(owners);
	err = err ?: copy_init(&programs->first, &programs->whole, programs->loaded);
	if (!err)
		*out = TAKE(programs);
	return err;
}

void programs_destroy(struct programs *programs)
{
	vec_for_each(walker, &programs->walkers)
		bpf_object__close(walker->dispatch_object);
	vec_free(&programs->walkers);
	copy_deinit(&programs->first);
	vec_for_each(log, &programs->logs)
		free(*log);
	vec_free(&programs->logs);
	image_deinit(&programs->whole);
	pthread_mutex_destroy(&programs->loading);
	free(programs);
}

struct bpf_object *programs_object(const struct programs *programs)
{
	return programs->first.object;
}

/* Only a walk reads the tables in the slabs. */
static int find_out_if_it_walks(const struct bpf_program *program, int slabs_fd, bool *walks)
{
	u32 ids[MAPS_PER_PROGRAM] = { 0 };
	struct bpf_prog_info info = { .nr_map_ids = ARRAY_SIZE(ids), .map_ids = (uintptr_t)ids };
	struct bpf_map_info slabs = { 0 };
	int err = bpf_obj_get_info_by_fd(slabs_fd, &slabs, &(u32){ sizeof(slabs) });

	err = err
		      ?: bpf_obj_get_info_by_fd(bpf_program__fd(program), &info,
						&(u32){ sizeof(info) });
	*walks = false;
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		*walks |= ids[i] == slabs.id;
	return err;
}

static int load_dispatcher(struct walker *walker, const struct bpf_program *program)
{
	enum bpf_prog_type type = bpf_program__type(program);
	int err = image_open_one(IMAGE_DISPATCHERS, type, &walker->dispatch_object,
				 &walker->dispatcher);

	/* Such a program is loaded for one function or tracepoint, which its section names. */
	if (!err && type == BPF_PROG_TYPE_TRACING)
		err = bpf_program__set_expected_attach_type(
			      walker->dispatcher, bpf_program__expected_attach_type(program))
			      ?: bpf_program__set_attach_target(
					 walker->dispatcher, 0,
					 strchr(bpf_program__section_name(program), '/') + 1);
	return err ?: bpf_object__load(walker->dispatch_object);
}

/* From now on, each dispatcher jumps to its program in this object, and keeps that loaded. */
static int switch_to(const struct programs *programs, const struct bpf_object *object)
{
	vec_for_each(walker, &programs->walkers) {
		int fd = bpf_program__fd(bpf_object__find_program_by_name(object, walker->name));
		int err = bpf_map_update_elem(
			bpf_object__find_map_fd_by_name(walker->dispatch_object, "current"),
			&(u32){ 0 }, &fd, BPF_ANY);

		if (err)
			return err;
	}
	return 0;
}

int programs_load(struct programs *programs)
{
	struct bpf_object *object = programs->first.object;
	struct bpf_program *program;
	int err = bpf_object__load(object);

	/* libbpf prints no log that it was given a buffer for. */
	vec_for_each(log, &programs->logs) {
		if (err && getenv("UNSPOOL_DEBUG"))
			fputs(*log, stderr);
	}
	bpf_object__for_each_program(program, object) {
		bool walks = false;

		if (!err && bpf_program__autoload(program))
			err = find_out_if_it_walks(
				program, bpf_object__find_map_fd_by_name(object, "slabs"), &walks);
		if (!err && walks) {
			struct walker *walker = vec_extend(&programs->walkers, 1);

			walker->name = bpf_program__name(program);
			err = load_dispatcher(walker, program);
		}
	}
	return err ?: switch_to(programs, object);
}

void programs_log_totals(struct programs *programs)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, programs->first.object) {
		char *log = xcalloc(1, TOTALS_LOG_SIZE);

		bpf_program__set_log_level(program, LOG_LEVEL_TOTALS);
		bpf_program__set_log_buf(program, log, TOTALS_LOG_SIZE);
		vec_push(&programs->logs, log);
	}
}

u32 programs_verified_instructions(const struct programs *programs, const char *name)
{
	const struct bpf_program *program =
		bpf_object__find_program_by_name(programs->first.object, name);
	const char *log = bpf_program__log_buf(program, &(size_t){ 0 });
	const char *total = log ? strstr(log, TOTALS_LABEL) : NULL;
	struct bpf_prog_info info = { 0 };

	if (total)
		return strtoul(total + strlen(TOTALS_LABEL), NULL, 10);
	bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(u32){ sizeof(info) });
	return info.verified_insns;
}

static const struct walker *find_walker(const struct programs *programs, const char *name)
{
	vec_for_each(walker, &programs->walkers) {
		if (!strcmp(walker->name, name))
			return walker;
	}
	return NULL;
}

struct bpf_program *programs_entry(const struct programs *programs, const char *name)
{
	const struct walker *walker = find_walker(programs, name);

	return walker ? walker->dispatcher
		      : bpf_object__find_program_by_name(programs->first.object, name);
}

static int share_maps(const struct bpf_object *first, struct bpf_object *object)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		int err = bpf_map__reuse_fd(
			map, bpf_object__find_map_fd_by_name(first, bpf_map__name(map)));

		if (err)
			return err;
	}
	return 0;
}

static int load_walkers(const struct programs *programs, owner_set owners)
{
	CLEANUP(copy_deinit) struct copy copy = { 0 };
	struct bpf_program *program;
	int err = copy_init(&copy, &programs->whole, owners);

	if (err)
		return err;
	bpf_object__for_each_program(program, copy.object)
		bpf_program__set_autoload(program,
					  find_walker(programs, bpf_program__name(program)));
	err = share_maps(programs->first.object, copy.object);
	err = err ?: bpf_object__load(copy.object);
	return err ?: switch_to(programs, copy.object);
}

/* Serves all the threads that wait, with one load. */
static void load_wanted(struct programs *programs)
{
	owner_set wanted = __atomic_load_n(&programs->wanted, __ATOMIC_RELAXED);
	owner_set owners = image_owners_served(programs->loaded | (wanted & ~programs->refused));
	u64 start = clock_now();
	int err = programs->walkers.count ? load_walkers(programs, owners) : 0;

	if (err) {
		programs->refused |= owners & ~programs->loaded;
		log_warning(
			"the kernel refused the BPF programs with one more runtime (%s), so that runtime's stacks may be marked; UNSPOOL_DEBUG=1 shows why",
			strerror(-err));
		return;
	}
	log_debug("loaded the steps of the runtimes %#x in %.1f ms", owners,
		  (double)(clock_now() - start) / MILLISECOND);
	__atomic_store_n(&programs->loaded, owners, __ATOMIC_RELEASE);
}

int programs_add_runtimes(struct programs *programs, owner_set owners)
{
	__atomic_fetch_or(&programs->wanted, owners, __ATOMIC_RELAXED);

	LOCKED(&programs->loading);

	if (owners & ~programs->loaded & ~programs->refused)
		load_wanted(programs);
	return owners & ~programs->loaded ? -EINVAL : 0;
}

owner_set programs_owners(const struct programs *programs)
{
	return __atomic_load_n(&programs->loaded, __ATOMIC_ACQUIRE);
}
