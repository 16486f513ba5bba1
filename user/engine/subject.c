#include "engine/subject.h"

#include <elf.h>
#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "os/files.h"
#include "runtime/common/warning.h"

#define OWN_STORE_SIZE (1U << 30)
/* A VM that is starting is tried again this often, and then seldom, with a message. */
#define START_RETRY MILLISECOND
#define START_PATIENCE (10 * SECOND)
#define LATE_RETRY SECOND
/* A walk may meet undescribed code in every frame, and one look at the runtimes serves them all. */
#define REFRESHES_PER_WALK 8

void subject_init(struct subject *subject, struct process *process)
{
	*subject = (struct subject){ .process = process };
}

static void detach(struct subject *subject, enum owner owner)
{
	struct attachment *attachment = &subject->runtimes[owner];

	if (attachment->state)
		runtime_of(owner)->destroy(attachment->state);
	process_claim(subject->process, owner, NULL, 0);
	process_publish_data(subject->process, owner, NULL, 0);
	shared_file_release(attachment->file);
	free(attachment->why);
	*attachment = (struct attachment){ 0 };
}

void subject_deinit(struct subject *subject)
{
	for (int owner = 0; owner < OWNER_COUNT; owner++)
		detach(subject, owner);
	process_destroy(subject->process);
}

static bool is_32_bit(pid_t pid)
{
	AUTO_FREE char *path = xformat("/proc/%d/exe", pid);
	AUTO_CLOSE int fd = file_open_regular(path);
	u8 ident[EI_NIDENT];

	return read(fd, ident, sizeof(ident)) == sizeof(ident) && ident[EI_CLASS] == ELFCLASS32;
}

int subject_check_pid(pid_t pid, pid_t *process)
{
	struct proc_status status;
	struct memory memory;
	int err;

	if (proc_read_status(pid, &status))
		return log_failure(-ESRCH, "no such process: %d; `ps -e` lists the running ones",
				   pid);
	if (is_32_bit(pid))
		return log_failure(
			-ENOEXEC,
			"process %d is 32-bit, and unspool unwinds only x86-64; use a 64-bit build",
			pid);
	err = memory_init(&memory, pid);
	memory_deinit(&memory);
	if (err == -EACCES || err == -EPERM)
		return log_failure(
			err,
			"no privileges to read process %d; run as root (sudo), or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
			pid);
	*process = status.tgid;
	return 0;
}

int subject_open(pid_t pid, struct subject **out)
{
	struct store *store;
	struct file_cache *files;
	struct subject *subject;
	int err = subject_check_pid(pid, &pid);

	if (err)
		return err;
	store = store_create(NULL, NULL, OWN_STORE_SIZE);
	files = file_cache_create(store, OWN_STORE_SIZE);
	subject = xcalloc(1, sizeof(*subject));
	subject_init(subject, process_create(pid, files));
	subject->own_store = store;
	subject->own_files = files;
	process_read_mappings(subject->process);
	do
		subject_refresh(subject, 0);
	while (subject_is_behind(subject));
	process_load_tables(subject->process, -1ULL);
	process_update_tables(subject->process);
	*out = subject;
	return 0;
}

void subject_destroy(struct subject *subject)
{
	subject_deinit(subject);
	file_cache_destroy(subject->own_files);
	store_destroy(subject->own_store);
	free(subject);
}

bool subject_has_vm(struct subject *subject)
{
	vec_for_each(mapping, &subject->process->mappings) {
		if (mapping->object && runtimes_in_file(mapping->file))
			return true;
	}
	return false;
}

static void find_runtimes(struct subject *subject)
{
	struct process *process = subject->process;

	for (int owner = 0; owner < OWNER_COUNT; owner++) {
		const struct attachment *attachment = &subject->runtimes[owner];
		const struct mapping *now =
			process_find_mapping(process, attachment->address, -1ULL);

		if (attachment->file && (!now || now->file != attachment->file))
			detach(subject, owner);
	}
	vec_for_each(mapping, &process->mappings) {
		owner_set found = mapping->object ? runtimes_in_file(mapping->file) : 0;

		for (int owner = 0; found && owner < OWNER_COUNT; owner++) {
			struct attachment *attachment = &subject->runtimes[owner];

			if (found >> owner & 1 && !attachment->file) {
				attachment->file = shared_file_retain(mapping->file);
				attachment->address = mapping->start;
			}
		}
	}
}

/* Many processes may run one runtime, so each file is complained of once. */
static void complain(struct subject *subject, enum owner owner)
{
	struct attachment *attachment = &subject->runtimes[owner];

	if (!attachment->told && attachment->why)
		runtime_warn(subject->process, attachment->file, owner, "%s", attachment->why);
	attachment->told = true;
}

static int attach(struct subject *subject, enum owner owner, void **state)
{
	struct attachment *attachment = &subject->runtimes[owner];
	struct process *process = subject->process;
	const struct runtime_ops *ops = runtime_of(owner);
	const struct file_analysis *analysis;

	process->traits[owner] = ops->traits;
	if (!attachment->file)
		return ops->attach(process, NULL, NULL, state, &attachment->why);
	analysis = &attachment->file->analyses[owner];
	if (analysis->why) {
		attachment->why = xdup_string(analysis->why);
		return -ENOEXEC;
	}
	return ops->attach(process, process_find_mapping(process, attachment->address, -1ULL),
			   analysis->result, state, &attachment->why);
}

static void try_to_attach(struct subject *subject, enum owner owner, u64 now)
{
	struct attachment *attachment = &subject->runtimes[owner];
	struct process *process = subject->process;
	void *state = NULL;
	int err;

	if (now < attachment->last_try + (attachment->told ? LATE_RETRY : START_RETRY))
		return;
	attachment->first_try = attachment->first_try ?: now;
	attachment->last_try = now;
	free(TAKE(attachment->why));
	err = attach(subject, owner, &state);
	attachment->state = err ? NULL : state;
	attachment->refused = !attachment->state && err != -EAGAIN;
	if (!err || process->ended_at || memory_read(&process->memory, 0, &err, 1) == -ESRCH)
		return;
	if (attachment->refused || subject->own_store ||
	    now > attachment->first_try + START_PATIENCE)
		complain(subject, owner);
}

static void note_missing_vms(struct subject *subject)
{
	struct process *process = subject->process;
	bool starting = false, unknown = false;

	for (int owner = 0; owner < OWNER_COUNT; owner++) {
		const struct attachment *attachment = &subject->runtimes[owner];

		if (attachment->file && !attachment->state &&
		    runtime_of(owner)->traits.omits_frame_pointers) {
			unknown = true;
			starting |= !attachment->refused && !attachment->told;
		}
	}
	process->tables_outdated |=
		starting != process->vm_starting || unknown != process->vm_unknown;
	process->vm_starting = starting;
	process->vm_unknown = unknown;
}

void subject_refresh(struct subject *subject, u64 pc)
{
	struct process *process = subject->process;

	subject->refreshed_at = clock_now();
	process_open(process);
	if (subject->mappings_seen != process->mapping_changes)
		find_runtimes(subject);
	subject->mappings_seen = process->mapping_changes;

	for_each_runtime(owner) {
		struct attachment *attachment = &subject->runtimes[owner];
		const struct runtime_ops *ops = runtime_of(owner);

		if (attachment->state && ops->refresh)
			ops->refresh(attachment->state, pc);
		else if (!attachment->state && !attachment->refused &&
			 (attachment->file || !ops->match))
			try_to_attach(subject, owner, subject->refreshed_at);
	}
	note_missing_vms(subject);
}

bool subject_is_behind(const struct subject *subject)
{
	for_each_runtime(owner) {
		void *state = subject->runtimes[owner].state;

		if (state && runtime_of(owner)->is_behind && runtime_of(owner)->is_behind(state))
			return true;
	}
	return false;
}

/* Code that no record announced: the kernel stops following a process that gains privileges. */
static void look_for_code(struct subject *subject, u64 address)
{
	struct process *process = subject->process;
	u64 now = clock_now();

	if (process->ended_at || now < subject->scanned_at + 250 * MILLISECOND ||
	    process_find_mapping(process, address, -1ULL))
		return;
	subject->scanned_at = now;
	process_read_mappings(process);
}

/* Gets what a deferred walk may be waiting for. */
static void provide(struct subject *subject, struct walk_state *at, int *refreshes)
{
	u64 address = at->pc - !at->exact;

	at->retried_pc = at->pc;
	look_for_code(subject, address);
	process_open(subject->process);
	if (process_load_table(subject->process, address) && subject->refreshed_at)
		return;
	if (++*refreshes <= REFRESHES_PER_WALK)
		subject_refresh(subject, at->pc);
}

void subject_walk(struct subject *subject, struct host_walk *host)
{
	struct walk_state *at = &host->walk.at;
	int refreshes = 0;

	host->memory = &subject->process->memory;
	host->store = subject->process->store;
	if (at->stop == STOP_UNKNOWN_PROCESS ||
	    subject->mappings_seen != subject->process->mapping_changes)
		subject_refresh(subject, 0);
	else if (at->deferred)
		provide(subject, at, &refreshes);
	for (int runs = 0; runs < 2 * WALK_MAX_FRAMES; runs++) {
		process_update_tables(subject->process);
		host_walk_run(host, &subject->process->tables);
		if (!at->deferred || at->retried_pc == at->pc)
			break;
		provide(subject, at, &refreshes);
	}
	/* A stack with no frame at least shows its pc. */
	if (!at->depth && at->stop != STOP_ROOT)
		host->walk.frames[at->depth++] =
			(struct frame){ .address = at->pc, .flags = FRAME_EXACT };
}

static enum naming ask_runtime(struct subject *subject, enum owner owner,
			       const struct frame_query *query, struct symbol_list *out)
{
	void *state = owner < OWNER_COUNT ? subject->runtimes[owner].state : NULL;

	return state ? runtime_of(owner)->symbolize(state, query, out) : NAMING_NOT_MINE;
}

static void add_unnamed(const struct mapping *mapping, u64 address, struct symbol_list *out)
{
	AUTO_FREE char *name = NULL;

	if (mapping && mapping->path[0])
		name = xformat("%s+0x%llx", basename(mapping->path),
			       address - mapping->start + mapping->offset);
	else
		name = xdup_string(mapping ? "[anonymous code]" : "[unknown]");
	symbol_list_add(out,
			&(struct symbol){ .name = name, .module = mapping ? mapping->path : "" });
}

enum naming subject_symbolize(struct subject *subject, const struct frame_query *query,
			      struct symbol_list *out)
{
	u64 address = frame_instruction(&query->frame);
	const struct mapping *mapping;
	enum naming naming;

	if (query->frame.owner != OWNER_NATIVE) {
		naming = ask_runtime(subject, query->frame.owner, query, out);
		if (naming != NAMING_NOT_MINE)
			return naming;
		symbol_list_add_stale(out);
		return NAMING_FOR_NOW;
	}

	mapping = process_find_mapping(subject->process, address, query->time);
	if (mapping && mapping->object) {
		mapping->file->used_at = MAX(mapping->file->used_at, query->time);
		object_symbolize(mapping->object, address - mapping->bias, out);
		return mapping->replaced_at ? NAMING_FOR_NOW : NAMING_LASTING;
	}
	for_each_runtime(owner) {
		naming = ask_runtime(subject, owner, query, out);
		if (naming != NAMING_NOT_MINE)
			return naming;
	}
	add_unnamed(mapping, address, out);
	return NAMING_FOR_NOW;
}

char *subject_thread_name(struct subject *subject, pid_t inner_tid)
{
	char *name = NULL;

	for_each_runtime(owner) {
		void *state = subject->runtimes[owner].state;

		if (!name && state && runtime_of(owner)->thread_name)
			name = runtime_of(owner)->thread_name(state, inner_tid);
	}
	return name;
}
