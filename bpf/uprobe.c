// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Undoes what uprobes, ours or anybody's, do to a thread's pc and return addresses. */
#include "maps.h"

#include <bpf/bpf_core_read.h>

#include "unwind/step.h"
#include "uprobe.h"

ASSERT_SHORT_LOOP(RETURN_INSTANCE_LIMIT);

/* A uretprobe keeps the true return address with the stack address that it came from. */
INLINE u64 real_return(const struct uprobe_task *utask, u64 slot)
{
	const struct return_instance *instance = BPF_CORE_READ(utask, return_instances);

	for (u64 i = 0; i < RETURN_INSTANCE_LIMIT && instance; i++) {
		if (arch_untagged(BPF_CORE_READ(instance, stack)) == arch_untagged(slot))
			return BPF_CORE_READ(instance, orig_ret_vaddr);
		instance = BPF_CORE_READ(instance, next);
	}
	return 0;
}

STEP u64 real_return_address(u64 address, u64 caller_sp)
{
	const struct task_struct *task = current_task();

	if (address != BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr))
		return address;
	return real_return(BPF_CORE_READ(task, utask), arch_uretprobe_key(caller_sp));
}

STEP u64 env_real_pc(struct walk *w)
{
	const struct task_struct *task = current_task();
	const struct uprobe_task *utask = BPF_CORE_READ(task, utask);
	const struct control *control;
	u64 area, offset;

	if (!w)
		return 0;
	if (!utask)
		return w->at.pc;
	area = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	control = the_control();
	if (!area || !control || w->at.pc - area >= control->page_size)
		return w->at.pc;
	/* The page's first slot is the return trampoline; the others run displaced instructions. */
	if (w->at.pc - area < ARCH_UPROBE_SLOT_SIZE) {
		w->at.exact = false;
		return real_return(utask, arch_uretprobe_key(walk_sp(w)));
	}
	offset = w->at.pc - BPF_CORE_READ(utask, xol_vaddr);
	/* Where one instruction fills the slot, the pc is at its end until the kernel moves it
	 * back. */
	return offset <= ARCH_UPROBE_SLOT_SIZE ? BPF_CORE_READ(utask, vaddr) + offset : 0;
}
