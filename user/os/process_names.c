#include "os/process_names.h"

#include "base/text.h"
#include "os/process_list.h"

#define DELETED " (deleted)"
/* A longer command line is not offered as a name. */
#define OFFERED_TITLE_LIMIT 64

/* The strings are NULL where a process has none. */
struct named_process {
	pid_t pid;
	char comm[COMM_SIZE];
	char *program;	  /* the path of its file */
	char *first_word; /* of its command line */
	char *script;	  /* or the module, jar or class that an interpreter runs */
	char *title;	  /* its whole command line */
	bool is_class;	  /* the script is a name with a package before it */
};

struct process_names {
	VEC(struct named_process) processes;
};

/* How to find the script among an interpreter's arguments. Lists have a space around each word. */
struct interpreter {
	const char *programs;  /* without a version, such as the "3.11" of python3.11 */
	const char *no_script; /* letters of the options that give the code itself */
	const char
		*with_value; /* options whose value is the next argument, and is not the script */
};

static const struct interpreter interpreters[] = {
	{ " python pypy ", "c", " -W -X --check-hash-based-pycs " },
	{ " node nodejs ", "ep",
	  " -r --require --import --loader --experimental-loader -C --conditions --env-file --title " },
	{ " bun deno ", "e", " run -r --preload -c --config " },
	{ " ruby ", "e", " -I -r -C -E " },
	{ " perl ", "eE", " -I " },
	{ " php ", "r", " -c -d -S -t " },
	{ " lua luajit ", "e", " -l " },
	{ " sh bash dash ash ksh zsh fish ", "cs", " -o -O --rcfile --init-file " },
	{ " java ", "",
	  " -cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules"
	  " --add-opens --add-exports --add-reads --patch-module --enable-native-access --source " },
};

static bool is_listed(const char *list, const char *word, size_t length)
{
	AUTO_FREE char *spaced = xformat(" %.*s ", (int)length, word);

	return strstr(list, spaced);
}

static const struct interpreter *interpreter_of(const char *path)
{
	const char *name = path ? basename(path) : "";

	for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++) {
		if (is_listed(interpreters[i].programs, name, strcspn(name, "0123456789")))
			return &interpreters[i];
	}
	return NULL;
}

/* Such an option comes last in a group of letters, as in `bash -lc` or `perl -ne`. */
static bool gives_code(const struct interpreter *interpreter, const char *option)
{
	size_t length = strlen(option);

	if (!strcmp(option, "--eval") || !strcmp(option, "--print"))
		return true;
	return length == 1 || (length <= 4 && option[1] != '-' &&
			       strchr(interpreter->no_script, option[length - 1]));
}

static char *find_script(const struct interpreter *interpreter, const char *arguments, size_t size)
{
	bool is_value = true; /* the first is the interpreter */

	for (const char *word = arguments; word < arguments + size; word += strlen(word) + 1) {
		if (is_value)
			is_value = false;
		else if (is_listed(interpreter->with_value, word, strlen(word)))
			is_value = true;
		else if (*word && !strchr("-@", *word))
			return xdup_string(word);
		else if (*word == '-' && gives_code(interpreter, word))
			break;
	}
	return NULL;
}

static struct named_process describe(const struct process_entry *entry)
{
	struct named_process process = { entry->pid, .program = proc_program_path(entry->pid) };
	const struct interpreter *interpreter;
	size_t size;

	memcpy(process.comm, entry->name, sizeof(process.comm));
	if (process.program && ends_with(process.program, DELETED))
		process.program[strlen(process.program) - strlen(DELETED)] = '\0';
	process.title = process_arguments(entry->pid, &size);
	if (!process.title)
		return process;
	process.first_word = xdup_string(process.title);
	interpreter = interpreter_of(process.first_word) ?: interpreter_of(process.program);
	if (interpreter)
		process.script = find_script(interpreter, process.title, size);
	process.is_class = process.script && !strcmp(interpreter->programs, " java ") &&
			   !ends_with(process.script, ".jar") &&
			   !ends_with(process.script, ".java");
	for (size_t i = 0; i + 1 < size; i++)
		process.title[i] = process.title[i] ?: ' ';
	return process;
}

struct process_names *process_names_create(void)
{
	struct process_names *names = xcalloc(1, sizeof(*names));
	AUTO_VEC process_list all = { 0 };
	AUTO_VEC pid_list own = { 0 };

	process_list_own_command(&own);
	process_list_read(&all);
	vec_for_each(entry, &all) {
		if (!entry->has_ended && !pid_list_has(&own, entry->pid))
			vec_push(&names->processes, describe(entry));
	}
	return names;
}

void process_names_destroy(struct process_names *names)
{
	vec_for_each(process, &names->processes) {
		free(process->program);
		free(process->first_word);
		free(process->script);
		free(process->title);
	}
	vec_free(&names->processes);
	free(names);
}

static bool is_path_of(const char *path, const char *name)
{
	return path && (!strcmp(path, name) || !strcmp(basename(path), name));
}

/* A title such as "nginx: worker process" begins with "nginx" too. */
static bool begins_with_words(const char *title, const char *words)
{
	return starts_with(title, words) && strchr(" :", title[strlen(words)]);
}

static bool title_matches(const struct named_process *process, const char *name)
{
	const char *title = process->title;

	if (!title)
		return false;
	if (begins_with_words(title, name))
		return true;
	/* Only a path has a folder to leave out; "postgres: 15/main" has none. */
	if (!strchr("/.", *title) && strchr(process->first_word, ' '))
		return false;
	title += basename(process->first_word) - process->first_word;
	return begins_with_words(title, name);
}

/* The kernel cuts a name after 15 bytes. What is left counts only if the whole is not known. */
static bool cut_name_matches(const struct named_process *process, const char *name)
{
	const char *whole[] = { process->program, process->first_word, process->script };

	if (strlen(process->comm) < COMM_SIZE - 1 || !starts_with(name, process->comm))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(whole); i++) {
		if (whole[i] && strstr(whole[i], process->comm))
			return false;
	}
	return true;
}

static bool is_called(const struct named_process *process, const char *name)
{
	const char *last_dot = process->is_class ? strrchr(process->script, '.') : NULL;

	return !strcmp(process->comm, name) || is_path_of(process->program, name) ||
	       is_path_of(process->script, name) || (last_dot && !strcmp(last_dot + 1, name)) ||
	       title_matches(process, name) || cut_name_matches(process, name);
}

size_t process_names_find(const struct process_names *names, const char *name, pid_list *out)
{
	size_t before = out->count;

	vec_for_each(process, &names->processes) {
		if (is_called(process, name))
			vec_push(out, process->pid);
	}
	return out->count - before;
}

char *process_names_nearest(const struct process_names *names, const char *name)
{
	AUTO_VEC VEC(const char *) offered = { 0 };

	vec_for_each(process, &names->processes) {
		const char *word = process->first_word;

		vec_push(&offered, process->comm);
		if (process->program)
			vec_push(&offered, basename(process->program));
		if (process->script)
			vec_push(&offered, basename(process->script));
		if (word && strlen(word) <= OFFERED_TITLE_LIMIT)
			vec_push(&offered, strchr(word, ' ') ? word : basename(word));
	}
	return text_nearest(name, offered.items, offered.count);
}
