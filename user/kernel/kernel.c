#include "kernel/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/thread_registers.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/vec.h"
#include "call_guard.h"
#include "kernel/features.h"
#include "kernel/held_blocks.h"
#include "kernel/map_memory.h"
#include "kernel/programs.h"
#include "os/perf.h"

#define INITIAL_PID_NAMESPACE 0xeffffffc
#define RECORDS_PER_CLOCK_READ 32

static const char *const program_names[PROGRAM_COUNT] = {
	"on_perf_event", "on_tracepoint", "on_switch",	   "find_sleepers",
	"on_uprobe",	 "on_hook",	  "walk_for_hook", "time_target",
};

/* A kernel may be built without modules, and then lacks their tracepoint. */
static const struct {
	const char *name;
	bool optional;
} followers[] = {
	{ "follow_fork", false },
	{ "follow_exec", false },
	{ "follow_cpus", true },
	{ "follow_modules", true },
};

struct kernel {
	struct programs *programs;
	enum bpf_build build;
	struct bpf_link *followers[ARRAY_SIZE(followers)];
	struct control *control;
	int processes_fd;
	size_t memory;
	VEC(u64) cgroups;

	struct ring_buffer *ring;
	void (*visit)(void *arg, const void *record, size_t size);
	void *visit_arg;
	u64 deadline, records;
};

/* libbpf's own messages, the verifier's log among them, are for UNSPOOL_DEBUG. */
static int print_libbpf(enum libbpf_print_level level, const char *fmt, va_list args)
{
	return level != LIBBPF_DEBUG && getenv("UNSPOOL_DEBUG") ? vfprintf(stderr, fmt, args) : 0;
}

static struct bpf_map *find_map(const struct kernel *kernel, const char *name)
{
	return bpf_object__find_map_by_name(programs_object(kernel->programs), name);
}

int kernel_map(const struct kernel *kernel, const char *name)
{
	return bpf_map__fd(find_map(kernel, name));
}

struct bpf_program *kernel_program_named(const struct kernel *kernel, const char *name)
{
	return programs_entry(kernel->programs, name);
}

struct bpf_program *kernel_program(const struct kernel *kernel, enum sampling_program program)
{
	return kernel_program_named(kernel, program_names[program]);
}

const char *kernel_program_name(enum sampling_program program)
{
	return program_names[program];
}

u32 kernel_verified_instructions(const struct kernel *kernel, const char *name)
{
	return programs_verified_instructions(kernel->programs, name);
}

/* A sample can interrupt a probe's walk, and a uprobe's walk can be preempted by another. */
static u32 spare_slots(const struct kernel_options *options)
{
	if (options->script || options->programs & (1U << PROGRAM_UPROBE | 1U << PROGRAM_HOOK))
		return MAX(perf_cpu_count(), 8);
	return MAX(perf_cpu_count() / 4, 2);
}

static u32 ring_size(const struct kernel_options *options)
{
	return MAX(options->ring_size, (size_t)getpagesize());
}

static int link_hook_walker(struct kernel *kernel, const struct kernel_options *options)
{
	int walker = bpf_program__fd(kernel_program(kernel, PROGRAM_HOOK_WALKER));

	if (!(options->programs >> PROGRAM_HOOK_WALKER & 1))
		return 0;
	return bpf_map_update_elem(kernel_map(kernel, "hook_walker"), &(u32){ 0 }, &walker,
				   BPF_ANY);
}

static int load_build(struct kernel *kernel, const struct kernel_options *options,
		      enum bpf_build build)
{
	int err = programs_create(build, options->script, options->script_size, options->owners,
				  &kernel->programs);

	if (err)
		return err;
	kernel->build = build;
	for (int program = 0; program < PROGRAM_COUNT; program++)
		bpf_program__set_autoload(kernel_program(kernel, program),
					  options->programs >> program & 1);
	bpf_map__set_max_entries(find_map(kernel, "ring"), ring_size(options));
	bpf_map__set_max_entries(find_map(kernel, "walk_slots"),
				 perf_cpu_count() + spare_slots(options));
	if (options->script) {
		bpf_map__set_max_entries(find_map(kernel, "open_calls"), OPEN_CALL_LIMIT);
		bpf_map__set_max_entries(find_map(kernel, "seen_calls"), SEEN_CALL_LIMIT);
	}
	vec_for_each(size, &options->map_sizes)
		bpf_map__set_max_entries(find_map(kernel, size->name), size->entries);
	held_blocks_size_maps(programs_object(kernel->programs), options->held_places);
	if (options->count_instructions && features_lack_instruction_count())
		programs_log_totals(kernel->programs);
	return programs_load(kernel->programs) ?: link_hook_walker(kernel, options);
}

static int load(struct kernel *kernel, const struct kernel_options *options)
{
	enum bpf_build build = features_walk_variant() ? BUILD_BASIC : BUILD_FULL;
	const char *missing;
	int err;

	log_progress("loading the BPF programs");
	err = load_build(kernel, options, build);
	/* A vendor's kernel may have all the helpers, and yet an older verifier. */
	if (err && err != -EPERM && build == BUILD_FULL && !options->count_instructions) {
		log_debug("the kernel refused the full build of the BPF programs: %s",
			  strerror(-err));
		programs_cleanup(&kernel->programs);
		kernel->programs = NULL;
		err = load_build(kernel, options, BUILD_BASIC);
	}
	log_progress_end();
	if (err == -EPERM && features_memlock_is_limited())
		return log_failure(
			err,
			"this kernel counts BPF maps as locked memory, and its limit is too low; run `ulimit -l unlimited` first, or add CAP_SYS_RESOURCE");
	if (err == -EPERM)
		return log_failure(
			err,
			"no privileges to load BPF programs; run as root outside a user namespace, and check for seccomp or kernel lockdown");
	missing = err ? features_missing_for_walk() : NULL;
	if (missing)
		return log_failure(err,
				   "cannot load the BPF programs without %s; see `unspool doctor`",
				   missing);
	if (err)
		return log_failure(
			err, "the kernel refused the BPF programs: %s; UNSPOOL_DEBUG=1 shows why",
			strerror(-err));
	return 0;
}

static int map_control(struct kernel *kernel, const struct kernel_options *options)
{
	struct control *control = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED,
				       kernel_map(kernel, "control_block"), 0);
	struct stat namespace;

	if (control == MAP_FAILED)
		return -errno;
	kernel->control = control;
	if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != INITIAL_PID_NAMESPACE)
		control->pid_namespace = namespace.st_ino;
	control->own_pid = getpid();
	control->page_size = getpagesize();
	control->unused_address_bits = arch_unused_address_bits();
	control->loaded_owners = programs_owners(kernel->programs);
	control->cpu_count = perf_cpu_count();
	control->spare_slots = spare_slots(options);
	control->ring_size = ring_size(options);
	return 0;
}

static int on_record(void *arg, void *record, size_t size)
{
	struct kernel *kernel = arg;

	kernel->visit(kernel->visit_arg, record, size);
	return ++kernel->records % RECORDS_PER_CLOCK_READ || clock_now() < kernel->deadline
		       ? 0
		       : -ETIME;
}

static int connect_maps(struct kernel *kernel, const struct kernel_options *options)
{
	int err = map_control(kernel, options);

	if (err)
		return err;
	kernel->processes_fd = kernel_map(kernel, "processes");
	kernel->ring = ring_buffer__new(kernel_ring_fd(kernel), on_record, kernel, NULL);
	if (!kernel->ring)
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(followers); i++) {
		kernel->followers[i] =
			bpf_program__attach(kernel_program_named(kernel, followers[i].name));
		if (!kernel->followers[i] && !(followers[i].optional && errno == ENOENT))
			return -errno;
	}
	return 0;
}

int kernel_create(const struct kernel_options *options, struct kernel **out)
{
	AUTO(kernel) struct kernel *kernel = xcalloc(1, sizeof(*kernel));
	int err;

	libbpf_set_print(print_libbpf);
	err = load(kernel, options);
	if (err)
		return err;
	err = connect_maps(kernel, options);
	if (err)
		return log_failure(err, "cannot attach the BPF programs: %s; see `unspool doctor`",
				   strerror(-err));
	/* No slab exists yet, and a script has made its maps already. */
	kernel->memory = map_memory_held();
	*out = TAKE(kernel);
	return 0;
}

void kernel_destroy(struct kernel *kernel)
{
	for (size_t i = 0; i < ARRAY_SIZE(followers); i++)
		bpf_link__destroy(kernel->followers[i]);
	ring_buffer__free(kernel->ring);
	if (kernel->control)
		munmap(kernel->control, sizeof(*kernel->control));
	programs_cleanup(&kernel->programs);
	vec_free(&kernel->cgroups);
	free(kernel);
}

struct control *kernel_control(const struct kernel *kernel)
{
	return kernel->control;
}

size_t kernel_memory(const struct kernel *kernel)
{
	return kernel->memory;
}

bool kernel_has_runtimes(const struct kernel *kernel, owner_set owners)
{
	return !(owners & ~__atomic_load_n(&kernel->control->loaded_owners, __ATOMIC_ACQUIRE));
}

int kernel_load_runtimes(struct kernel *kernel, owner_set owners)
{
	int err;

	if (kernel_has_runtimes(kernel, owners))
		return 0;
	err = programs_add_runtimes(kernel->programs, owners);
	__atomic_fetch_or(&kernel->control->loaded_owners, programs_owners(kernel->programs),
			  __ATOMIC_RELEASE);
	return err;
}

int kernel_add_slab(void *kernel, u32 index, void *address)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	/* As struct slab_map in bpf/kernel_env.h has it. */
	u32 slack = ((struct kernel *)kernel)->build == BUILD_FULL ? TABLE_SPAN : 0;
	AUTO_CLOSE int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "slab", sizeof(u32),
					   SLAB_SIZE + slack, 1, &options);

	if (fd < 0)
		return fd;
	if (mmap(address, SLAB_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
	    MAP_FAILED)
		return -errno;
	return bpf_map_update_elem(kernel_map(kernel, "slabs"), &index, &fd, BPF_ANY);
}

int kernel_publish(struct kernel *kernel, pid_t pid, const struct process_tables *tables)
{
	int err = bpf_map_update_elem(kernel->processes_fd, &pid, tables, BPF_ANY);

	__atomic_fetch_add(&kernel->control->epoch, 1, __ATOMIC_SEQ_CST);
	return err;
}

void kernel_withdraw(struct kernel *kernel, pid_t pid)
{
	bpf_map_delete_elem(kernel->processes_fd, &pid);
	__atomic_fetch_add(&kernel->control->epoch, 1, __ATOMIC_SEQ_CST);
}

/* The page is never touched, so a file that shrinks can do no harm. */
u64 kernel_known_code_key(void *kernel, int fd, u64 offset)
{
	int program = bpf_program__fd(kernel_program_named(kernel, "tell_mapping_key"));
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, (off_t)offset);
	u32 halves[2] = { 0 };

	if (page == MAP_FAILED)
		return 0;
	for (u64 half = 0; half < ARRAY_SIZE(halves); half++) {
		u64 arguments[] = { (u64)page, half };
		LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments,
			    .ctx_size_in = sizeof(arguments));

		if (!bpf_prog_test_run_opts(program, &run))
			halves[half] = run.retval;
	}
	munmap(page, 1);
	return halves[0] && halves[1] ? (u64)halves[1] << 32 | halves[0] : 0;
}

int kernel_add_known_code(void *kernel, u64 key, const struct known_code *code)
{
	if (code->runtime)
		__atomic_store_n(&kernel_control(kernel)->knows_runtimes, true, __ATOMIC_RELAXED);
	return bpf_map_update_elem(kernel_map(kernel, "known_code"), &key, code, BPF_NOEXIST);
}

void kernel_remove_known_code(void *kernel, u64 key)
{
	bpf_map_delete_elem(kernel_map(kernel, "known_code"), &key);
}

void kernel_target_pid(struct kernel *kernel, pid_t pid)
{
	__atomic_fetch_or(&kernel->control->targets[pid % PID_LIMIT / 64], 1ULL << pid % 64,
			  __ATOMIC_RELAXED);
}

bool kernel_targets_pid(const struct kernel *kernel, pid_t pid)
{
	return kernel->control->targets[pid % PID_LIMIT / 64] >> pid % 64 & 1;
}

void kernel_target_cgroups(struct kernel *kernel, int subsystem, const u64 *ids, size_t count)
{
	int fd = kernel_map(kernel, "target_cgroups");

	vec_for_each(old, &kernel->cgroups) {
		size_t i = 0;

		while (i < count && ids[i] != *old)
			i++;
		if (i == count)
			bpf_map_delete_elem(fd, old);
	}
	kernel->cgroups.count = 0;
	kernel->control->cgroup_subsystem = subsystem;
	for (size_t i = 0; i < count; i++) {
		bpf_map_update_elem(fd, &ids[i], &(u8){ 1 }, BPF_NOEXIST);
		vec_push(&kernel->cgroups, ids[i]);
	}
}

int kernel_ring_fd(const struct kernel *kernel)
{
	return kernel_map(kernel, "ring");
}

bool kernel_consume(struct kernel *kernel, u64 deadline,
		    void (*visit)(void *arg, const void *record, size_t size), void *arg)
{
	kernel->visit = visit;
	kernel->visit_arg = arg;
	kernel->deadline = deadline;
	return ring_buffer__consume(kernel->ring) >= 0;
}
