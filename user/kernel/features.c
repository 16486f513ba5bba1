#include "kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "tables.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define ENOTSUPP 524 /* from the kernel's include/linux/errno.h */

/* Loads a program that does this to a word of its stack. Every kernel has BPF_ADD. */
static int load_atomic(s32 operation)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_STX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8 },
		{ .code = BPF_STX | BPF_ATOMIC | BPF_DW,
		  .dst_reg = BPF_REG_10,
		  .off = -8,
		  .imm = operation },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", code, ARRAY_SIZE(code), NULL);
}

static int try_atomic(s32 operation)
{
	AUTO_CLOSE int fd = load_atomic(operation);

	return MIN(fd, 0);
}

static bool has_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helper, NULL) > 0;
}

static bool has_mappable_array(u32 value_size)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	AUTO_CLOSE int fd =
		bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(u32), value_size, 1, &options);

	return fd >= 0;
}

static const char *first_missing(void)
{
	int err = try_atomic(BPF_ADD);

	if (err == -EPERM || err == -EACCES)
		return "the right to load BPF programs";
	if (err)
		return "BPF programs for perf events";
	if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, NULL) <= 0)
		return "BPF ring buffers";
	if (!has_mappable_array(sizeof(u64)))
		return "BPF arrays that can be mapped";
	if (!has_helper(BPF_FUNC_probe_read_user))
		return "bpf_probe_read_user";
	/* Lockdown takes this one away. */
	if (!has_helper(BPF_FUNC_probe_read_kernel))
		return "bpf_probe_read_kernel";
	return access(BTF_PATH, R_OK) == 0 ? NULL : "BTF at " BTF_PATH;
}

const char *features_missing_for_walk(void)
{
	const char *missing = first_missing();

	/* Then a trial may fail for want of memory alone. Loading will tell, and name the remedy.
	 */
	return missing && features_memlock_is_limited() ? NULL : missing;
}

const char *features_walk_variant(void)
{
	if (getenv("UNSPOOL_BASIC_BPF"))
		return "bpf_loop, which UNSPOOL_BASIC_BPF hides";
	if (!has_helper(BPF_FUNC_loop))
		return "bpf_loop";
	if (features_lack_atomics())
		return "atomic compare-and-swap";
	if (!has_helper(BPF_FUNC_task_pt_regs))
		return "bpf_task_pt_regs";
	return has_mappable_array(SLAB_SIZE + TABLE_SPAN) ? NULL : "BPF map values above 4 MiB";
}

bool features_lack_atomics(void)
{
	int err = getenv("UNSPOOL_BASIC_BPF") ? -EINVAL : try_atomic(BPF_CMPXCHG);

	/* The verifier has them from 5.12 on, but some JITs only from 5.18. */
	return err == -EINVAL || err == -ENOTSUPP;
}

bool features_lack_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, helper, NULL) == 0;
}

bool features_lack_loops(void)
{
	return getenv("UNSPOOL_BASIC_BPF") || features_lack_helper(BPF_FUNC_loop);
}

/* No program can be tried once the limit is reached, so this looks for the type that keeps count.
 */
bool features_memlock_is_limited(void)
{
	struct rlimit limit;
	struct btf *types;
	bool counts;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return false;
	types = btf__parse_raw(BTF_PATH);
	counts = types && btf__find_by_name_kind(types, "bpf_map_memory", BTF_KIND_STRUCT) > 0;
	btf__free(types);
	return counts;
}

bool features_lack_instruction_count(void)
{
	AUTO_CLOSE int fd = load_atomic(BPF_ADD);
	struct bpf_prog_info info = { 0 };

	bpf_obj_get_info_by_fd(fd, &info, &(u32){ sizeof(info) });
	return !info.verified_insns;
}
