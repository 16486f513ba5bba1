#include "kernel/requirements.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "kernel/features.h"
#include "os/procfs.h"

#define VERSION(major, minor, patch) ((major) << 24 | (minor) << 16 | (patch))
#define BTF_PATH "/sys/kernel/btf/vmlinux"

void requirement_judge(struct requirement *out, const char *name, bool met, const char *fmt, ...)
{
	va_list args;

	out->name = name;
	out->met = met;
	va_start(args, fmt);
	vsnprintf(out->text, sizeof(out->text), fmt, args);
	va_end(args);
}

static u32 parse_version(const char *text)
{
	char *at;
	u32 major = strtoul(text, &at, 10);
	u32 minor = *at == '.' ? strtoul(at + 1, &at, 10) : 0;

	return VERSION(major, minor, *at == '.' ? (u32)strtoul(at + 1, NULL, 10) : 0);
}

/* Reading user memory from an interrupt can deadlock these; commit d319f344561d mends it. */
static bool can_freeze(u32 version)
{
	return (version >= VERSION(5, 19, 0) && version <= VERSION(6, 1, 35)) ||
	       (version >= VERSION(6, 2, 0) && version < VERSION(6, 3, 10));
}

void requirement_of_kernel(const char *release, const char *version, struct requirement *out)
{
	/* Debian's release hides the patch level, as in "6.1.0-18-amd64"; its version has it. */
	const char *debian = strstr(version, "Debian ");
	u32 number = parse_version(debian ? debian + strlen("Debian ") : release);

	if (can_freeze(number) && !getenv("UNSPOOL_ALLOW_UNSAFE_KERNEL"))
		requirement_judge(
			out, "kernel", false,
			"Linux %s can freeze when BPF reads user memory; upgrade to 6.1.36, 6.3.10 or later, or set UNSPOOL_ALLOW_UNSAFE_KERNEL=1 if it has the fix d319f344561d",
			release);
	else
		requirement_judge(out, "kernel", true, "Linux %s", release);
}

bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[capability / 32].effective >> capability % 32 & 1;
}

static void judge_privileges(struct requirement *out)
{
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		requirement_judge(out, "privileges", true, "enough to load BPF programs");
	else
		requirement_judge(
			out, "privileges", false,
			"no privileges to load BPF programs; run as root (sudo), or with CAP_BPF and CAP_PERFMON (`unspool doctor` lists all capabilities)");
}

/* The kernel answers these arguments with EINVAL or E2BIG, so these errors are a filter's. */
static bool is_filtered(long number)
{
	return syscall(number, -1L, -1L, -1L, -1L, -1L) < 0 && (errno == ENOSYS || errno == EPERM);
}

/* Container runtimes build their default filter from the capabilities that a container has. */
static void judge_call(struct requirement *out, long number, const char *name, const char *remedy)
{
	if (prctl(PR_GET_SECCOMP) != SECCOMP_MODE_FILTER)
		requirement_judge(out, "seccomp", true, "no filter");
	else if (!is_filtered(number))
		requirement_judge(out, "seccomp", true, "the filter allows what sampling needs");
	else
		requirement_judge(
			out, "seccomp", false,
			"a seccomp filter refuses the system call %s (%s); %s, or allow the call in its seccomp profile or the unit's SystemCallFilter",
			name, strerror(errno), remedy);
}

void requirement_of_perf_calls(struct requirement *out)
{
	judge_call(out, SYS_perf_event_open, "perf_event_open",
		   "add both CAP_SYS_ADMIN and CAP_PERFMON to the container");
}

static void judge_seccomp(struct requirement *out)
{
	requirement_of_perf_calls(out);
	if (out->met)
		judge_call(out, SYS_bpf, "bpf", "add CAP_SYS_ADMIN to the container");
}

static void judge_btf(struct requirement *out)
{
	if (access(BTF_PATH, R_OK) == 0)
		requirement_judge(out, "BTF", true, BTF_PATH);
	else
		requirement_judge(out, "BTF", false,
				  "the kernel has no BTF at " BTF_PATH
				  "; mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF=y");
}

/* Pids from the kernel are looked up in /proc, so both must be of one namespace. */
void requirement_of_proc(struct requirement *out)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	    strtol(self, NULL, 10) == getpid())
		requirement_judge(out, "/proc", true, "of this pid namespace");
	else
		requirement_judge(
			out, "/proc", false,
			"/proc is missing or belongs to another pid namespace; mount it again (unshare --mount-proc)");
}

static void judge_features(struct requirement *out)
{
	const char *name = "BPF features", *missing = features_missing_for_walk();

	if (missing)
		requirement_judge(out, name, false, "this kernel lacks %s; boot a newer one",
				  missing);
	else if (features_walk_variant())
		requirement_judge(out, name, true,
				  "enough for the basic programs, which do without %s",
				  features_walk_variant());
	else
		requirement_judge(out, name, true, "all that the programs use");
}

size_t requirements_of_bpf(struct requirement out[BPF_REQUIREMENT_COUNT])
{
	struct utsname system;
	size_t count = 0;

	uname(&system);
	requirement_of_kernel(system.release, system.version, &out[count++]);
	judge_privileges(&out[count++]);
	judge_seccomp(&out[count++]);
	judge_btf(&out[count++]);
	for (size_t i = 0; i < count; i++) {
		if (!out[i].met)
			return count;
	}
	judge_features(&out[count++]);
	return count;
}

bool requirements_of_bpf_are_met(struct requirement *unmet)
{
	struct requirement all[BPF_REQUIREMENT_COUNT];
	size_t count = requirements_of_bpf(all);

	for (size_t i = 0; i < count; i++) {
		*unmet = all[i];
		if (!unmet->met)
			return false;
	}
	return true;
}
