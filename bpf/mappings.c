// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * bpf_find_vma() works once in an interrupt, and not while the process changes its mappings. So
 * this reads their tree itself, without a lock, and checks what it finds.
 */
#include "mappings.h"

#include <bpf/bpf_core_read.h>

#include "unwind/step.h"

/*
 * From include/linux/maple_tree.h. A pointer to a node has the node's type in its low bits. A node
 * is its parent, its pivots and its slots; a pivot is the last address of its slot.
 */
#define NODE_MASK 255ULL
#define NODE_TYPE(pointer) ((pointer) >> 3 & 15)
#define LEAF_NODE 1
#define NODE_WITH_GAPS 3
#define MOST_PIVOTS 15
#define PIVOTS_WITH_GAPS 9
#define TREE_HEIGHT 8
#define RED_BLACK_HEIGHT 32 /* enough for 65,535 mappings */
#define BEYOND_ALL (1ULL << 62)

ASSERT_SHORT_LOOP(MOST_PIVOTS);
ASSERT_SHORT_LOOP(TREE_HEIGHT);
ASSERT_SHORT_LOOP(RED_BLACK_HEIGHT);

/* Narrows `range` to the slot of this node that holds `address`, and gives that slot's content. */
STEP_WITH_POINTER u64 descend_mappings(u64 pointer, u64 address, struct kernel_mapping *range)
{
	u64 count = NODE_TYPE(pointer) == NODE_WITH_GAPS ? PIVOTS_WITH_GAPS : MOST_PIVOTS;
	u64 first = (pointer & ~NODE_MASK) + sizeof(u64), pivots[MOST_PIVOTS];
	u64 index = 0, passed = -1ULL, end = 0, content = 0;

	if (!range || bpf_probe_read_kernel(pivots, sizeof(pivots), (void *)first))
		return 0;
	for (u64 i = 0; i < MOST_PIVOTS; i++) {
		/* A pivot of 0 stands for the end of the node's own range. */
		u64 slot_end = (pivots[i] - 1) % BEYOND_ALL + 2, before = passed;

		passed &=
			all_ones_if_at_most(slot_end, address) & all_ones_if_at_most(i + 1, count);
		range->start ^= (range->start ^ slot_end) & passed;
		end |= slot_end & before & ~passed & all_ones_if_at_most(i + 1, count);
		index += passed & 1;
	}
	if (end && end < range->end)
		range->end = end;
	bpf_probe_read_kernel(&content, sizeof(content),
			      (void *)(first + (count + index) * sizeof(u64)));
	return content;
}

INLINE u64 mix_age(u64 hash, const struct inode *inode)
{
	if (bpf_core_field_exists(inode->i_mtime_sec))
		return walk_mix(walk_mix(hash, BPF_CORE_READ(inode, i_mtime_sec)),
				BPF_CORE_READ(inode, i_mtime_nsec));
	if (bpf_core_field_exists(inode->__i_mtime))
		return walk_mix(walk_mix(hash, BPF_CORE_READ(inode, __i_mtime.tv_sec)),
				BPF_CORE_READ(inode, __i_mtime.tv_nsec));
	return walk_mix(walk_mix(hash, BPF_CORE_READ(inode, i_mtime.tv_sec)),
			BPF_CORE_READ(inode, i_mtime.tv_nsec));
}

/* A file that is written in place is another file afterwards. */
INLINE u64 key_of(const struct vm_area_struct *area)
{
	const struct inode *inode = BPF_CORE_READ(area, vm_file, f_inode);
	u64 key;

	if (!inode)
		return 0;
	key = walk_mix(0, BPF_CORE_READ(inode, i_sb, s_dev));
	key = walk_mix(key, BPF_CORE_READ(inode, i_ino));
	key = walk_mix(key, BPF_CORE_READ(inode, i_generation));
	key = walk_mix(key, BPF_CORE_READ(inode, i_size));
	return walk_mix(mix_age(key, inode), BPF_CORE_READ(area, vm_pgoff)) | 1;
}

/* Narrows `range` to the mapping or gap at `address`, and gives that mapping or NULL in `area`. */
INLINE bool search_maple_tree(const struct mm_struct *mm, u64 address, struct kernel_mapping *range,
			      const struct vm_area_struct **area)
{
	u64 pointer = (u64)BPF_CORE_READ(mm, mm_mt.ma_root), type = 0;

	for (u64 level = 0; level < TREE_HEIGHT && type != LEAF_NODE; level++) {
		type = NODE_TYPE(pointer);
		if (type - LEAF_NODE > NODE_WITH_GAPS - LEAF_NODE)
			return false;
		pointer = descend_mappings(pointer, address, range);
	}
	*area = (const struct vm_area_struct *)pointer;
	return pointer || type == LEAF_NODE;
}

/* In the red-black tree of kernels before 6.1, the last mapping that starts at or before `address`.
 */
STEP u64 last_mapping_from(u64 root, u64 address)
{
	u64 node = root, last = 0;

	/* 6.1 verifies a global function even if only dead code calls it. */
	if (!bpf_core_field_exists(struct vm_area_struct, vm_rb))
		return 0;
	for (u64 level = 0; level < RED_BLACK_HEIGHT && node; level++) {
		u64 area = node - bpf_core_field_offset(struct vm_area_struct, vm_rb);
		u64 start = BPF_CORE_READ((const struct vm_area_struct *)area, vm_start);
		u64 right = all_ones_if_at_most(start, address);
		const struct rb_node *links = (const struct rb_node *)node;

		last ^= (last ^ area) & right;
		node = ((u64)BPF_CORE_READ(links, rb_right) & right) |
		       ((u64)BPF_CORE_READ(links, rb_left) & ~right);
	}
	return last;
}

/* The same as search_maple_tree(). A rotation can hide a mapping, so the list must confirm a gap.
 */
INLINE bool search_red_black_tree(const struct mm_struct *mm, u64 address,
				  struct kernel_mapping *range, const struct vm_area_struct **area)
{
	const struct vm_area_struct *below =
		(void *)last_mapping_from((u64)BPF_CORE_READ(mm, mm_rb.rb_node), address);
	const struct vm_area_struct *above;

	if (below && address < BPF_CORE_READ(below, vm_end)) {
		*area = below;
		range->start = BPF_CORE_READ(below, vm_start);
		range->end = BPF_CORE_READ(below, vm_end);
	} else {
		above = below ? BPF_CORE_READ(below, vm_next) : BPF_CORE_READ(mm, mmap);
		range->start = below ? BPF_CORE_READ(below, vm_end) : 0;
		range->end = above ? BPF_CORE_READ(above, vm_start) : BEYOND_ALL;
	}
	return range->start <= address && address < range->end;
}

STEP_WITH_POINTER int find_mapping(u64 address, struct kernel_mapping *out)
{
	const struct mm_struct *mm =
		BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);
	const struct vm_area_struct *area = NULL;

	if (!out || address >= BEYOND_ALL)
		return false;
	*out = (struct kernel_mapping){ .end = BEYOND_ALL };
	if (bpf_core_field_exists(mm->mm_mt) ? !search_maple_tree(mm, address, out, &area)
					     : !search_red_black_tree(mm, address, out, &area))
		return false;
	out->is_gap = !area;
	if (!area)
		return true;
	if (BPF_CORE_READ(area, vm_mm) != mm || BPF_CORE_READ(area, vm_start) != out->start ||
	    BPF_CORE_READ(area, vm_end) != out->end)
		return false;
	out->key = key_of(area);
	return true;
}

/*
 * The loader runs this on a mapping of its own, to learn a file's key: overlays and btrfs show user
 * space other devices and inodes than the kernel uses. The result has 32 bits, so it takes two
 * runs.
 */
SEC("raw_tp")
int tell_mapping_key(const u64 *arguments)
{
	struct kernel_mapping mapping = { 0 };

	find_mapping(arguments[0], &mapping);
	return arguments[1] ? mapping.key >> 32 : mapping.key;
}
