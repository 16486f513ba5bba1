/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The few kernel fields that we read. CO-RE finds their offsets when the programs load. */
#pragma once

#include "arch/thread_state.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	u32 inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	u32 level;
	struct upid numbers[1];
};

struct kernfs_node {
	u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct xol_area {
	u64 vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

#define RETURN_INSTANCE_LIMIT 64 /* the kernel's own */

struct return_instance {
	u64 stack;
	u64 orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	u64 vaddr;
	u64 xol_vaddr;
	struct return_instance *return_instances;
};

struct timespec64 {
	s64 tv_sec;
	long tv_nsec;
};

struct super_block {
	u32 s_dev;
};

struct inode {
	struct super_block *i_sb;
	u64 i_ino;
	s64 i_size;
	u32 i_generation;
	struct timespec64 i_mtime;   /* up to 6.6 */
	struct timespec64 __i_mtime; /* up to 6.10 */
	s64 i_mtime_sec;
	u32 i_mtime_nsec;
};

struct file {
	struct inode *f_inode;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct vm_area_struct {
	u64 vm_start, vm_end, vm_pgoff;
	struct rb_node vm_rb; /* these two up to 6.0 */
	struct vm_area_struct *vm_next;
	struct mm_struct *vm_mm;
	struct file *vm_file;
};

struct maple_tree {
	void *ma_root;
};

struct mm_struct {
	struct maple_tree mm_mt;
	struct rb_root mm_rb; /* these two up to 6.0 */
	struct vm_area_struct *mmap;
	u64 start_code;
	u64 end_code;
	u64 start_stack;
	struct uprobes_state uprobes_state;
};

struct sched_entity {
	u64 sum_exec_runtime;
	u64 prev_sum_exec_runtime; /* as of the start of its present turn on a CPU */
};

struct task_struct {
	u32 __state;
	long state; /* up to 5.13 */
	void *stack;
	u32 flags;
	int pid, tgid;
	u32 on_cpu; /* libbpf adapts a read to a narrower field only if it is unsigned */
	struct sched_entity se;
	u64 nvcsw, nivcsw;
	u64 start_time;
	u64 self_exec_id;
	u32 in_execve : 1;
	char comm[16];
	struct mm_struct *mm;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	struct uprobe_task *utask;
	struct thread_struct thread;
};

struct hw_perf_event {
	u64 interrupts;
};

struct perf_event {
	struct hw_perf_event hw;
};

struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop

/* From include/linux/sched.h. */
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000
#define TASK_RUNNING 0
#define TASK_DEAD 0x80
