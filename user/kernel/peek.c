#include "kernel/peek.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "arch/thread_registers.h"
#include "base/log.h"
#include "kernel/image.h"
#include "kernel/requirements.h"

struct peek {
	struct bpf_object *object;
	struct peek_area *area;
	int look_program, copy_program;
	int link; /* of the iterator over the selected thread */
};

static int print_libbpf(enum libbpf_print_level level, const char *fmt, va_list args)
{
	return level != LIBBPF_DEBUG && getenv("UNSPOOL_DEBUG") ? vfprintf(stderr, fmt, args) : 0;
}

static bool requirements_are_met(void)
{
	struct requirement first;

	requirement_of_proc(&first);
	if (first.met && requirements_of_bpf_are_met(&first))
		return true;
	log_debug("%s", first.text);
	return false;
}

static int program_fd(const struct peek *peek, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(peek->object, name));
}

static int load(struct peek *peek)
{
	size_t size;
	const void *bytes = image_of_peek(&size);
	void *area;

	libbpf_set_print(print_libbpf);
	peek->object = bpf_object__open_mem(bytes, size, NULL);
	if (!peek->object || bpf_object__load(peek->object))
		return -errno;
	area = mmap(NULL, sizeof(*peek->area), PROT_READ | PROT_WRITE, MAP_SHARED,
		    bpf_object__find_map_fd_by_name(peek->object, "peek_area"), 0);
	if (area == MAP_FAILED)
		return -errno;
	peek->area = area;
	peek->look_program = program_fd(peek, "look_at_thread");
	peek->copy_program = program_fd(peek, "copy_running_thread");
	return 0;
}

int peek_create(struct peek **out)
{
	AUTO(peek) struct peek *peek = xcalloc(1, sizeof(*peek));
	int err;

	peek->link = -1;
	err = requirements_are_met() ? load(peek) : -EPERM;
	/* A security module may allow the loading and still refuse the iterator. */
	err = err ?: peek_select(peek, gettid());
	if (!err)
		*out = TAKE(peek);
	return err;
}

void peek_destroy(struct peek *peek)
{
	cleanup_close(&peek->link);
	if (peek->area)
		munmap(peek->area, sizeof(*peek->area));
	bpf_object__close(peek->object);
	free(peek);
}

int peek_select(struct peek *peek, pid_t tid)
{
	/* The kernel looks the id up in our own pid namespace. */
	union bpf_iter_link_info thread = { .task.tid = tid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &thread,
		    .iter_info_len = sizeof(thread));

	peek->area->tid = tid;
	cleanup_close(&peek->link);
	peek->link = bpf_link_create(peek->look_program, 0, BPF_TRACE_ITER, &options);
	return MIN(peek->link, 0);
}

static int run_look(struct peek *peek)
{
	AUTO_CLOSE int iterator = bpf_iter_create(peek->link);
	char unused;

	if (iterator < 0)
		return iterator;
	peek->area->look = (struct thread_look){ 0 };
	if (read(iterator, &unused, sizeof(unused)) < 0)
		return -errno;
	return peek->area->look.has_memory ? 0 : -ESRCH;
}

static void get_registers(const struct peek *peek, struct registers *out)
{
	const struct walk_state *leaf = &peek->area->leaf;

	*out = (struct registers){ .pc = leaf->pc,
				   .tls = leaf->tls,
				   .unused_address_bits = arch_unused_address_bits() };
	memcpy(out->r, leaf->regs, sizeof(out->r));
}

int peek_look(struct peek *peek, struct thread_look *look, struct registers *registers)
{
	int err = run_look(peek);

	if (err)
		return err;
	*look = peek->area->look;
	get_registers(peek, registers);
	return 0;
}

bool peek_is_unmoved(struct peek *peek, const struct thread_look *look)
{
	const struct thread_look *now = &peek->area->look;

	return !look->is_on_cpu && !run_look(peek) && !now->is_on_cpu &&
	       now->kernel_tid == look->kernel_tid && now->switches_after == look->switches_before;
}

struct thread_copy *peek_copy(struct peek *peek)
{
	return &peek->area->copy;
}

bool peek_sample(struct peek *peek, struct registers *registers)
{
	/* Unlike a timer, this needs no perf event, and has ended when the call returns. */
	LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU,
		    .cpu = peek->area->look.cpu);

	if (bpf_prog_test_run_opts(peek->copy_program, &run) || !run.retval)
		return false;
	get_registers(peek, registers);
	return true;
}
