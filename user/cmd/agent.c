/* `unspool agent`: profiles a node continuously. */
#include "agent/agent.h"

#include <ctype.h>

#include "agent/otlp.h"
#include "base/clock.h"
#include "base/text.h"
#include "cmd/sampling.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define LONGEST_INTERVAL (600 * SECOND)
#define LABEL_SIZE_LIMIT 1024

enum {
	OPTION_OTLP = OPTION_FIRST_FREE,
	OPTION_PYROSCOPE,
	OPTION_PARCA,
	OPTION_HEADER,
	OPTION_TOKEN_FILE,
	OPTION_USERNAME,
	OPTION_CA_FILE,
	OPTION_CERT_FILE,
	OPTION_KEY_FILE,
	OPTION_LABEL,
	OPTION_CHECK,
	OPTION_INTERVAL,
	OPTION_DIR,
	OPTION_MAX_SIZE,
	OPTION_LISTEN,
};

/* The first two stand in for the shared rows, since the agent has other defaults. */
static const struct flag own_rows[] = {
	{ 'F', "frequency", "HZ", .help = "Take this many samples a second (default: 19)." },
	{ OPTION_MEMORY, "memory", "MIB",
	  .help = "Limit the memory for all caches, tables and maps (default: 256)." },
	{ OPTION_INTERVAL, "interval", "TIME",
	  .help = "Set the time between pushes or recordings (default: 10s)." },
	{ OPTION_DIR, "dir", "FOLDER", VALUE_FOLDER,
	  .help = "Keep recordings and unsent pushes here (default: /var/lib/unspool)." },
	{ OPTION_MAX_SIZE, "max-size", "SIZE",
	  .help = "Limit the size of that folder (default: 256M). The oldest files are deleted first." },
	{ OPTION_LISTEN, "listen", "[IP:]PORT",
	  .help = "Serve /healthz, /metrics and /debug/pprof/ here (default: "
		  "127.0.0.1:7071). `none` serves nothing." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct flag backend_rows[] = {
	{ OPTION_OTLP, "otlp", "URL",
	  .help = "Push OTLP/HTTP profiles " OTLP_VERSION ", such as to http://collector:4318." },
	{ OPTION_PYROSCOPE, "pyroscope", "URL",
	  .help = "Push to Pyroscope, such as at http://pyroscope:4040." },
	{ OPTION_PARCA, "parca", "URL", .help = "Push to Parca, such as at http://parca:7070." },
	{ OPTION_HEADER, "header", "'KEY: TEXT'",
	  .help = "Send this header too. It may be repeated." },
	{ OPTION_TOKEN_FILE, "token-file", "FILE", VALUE_FILE,
	  .help = "Send the bearer token in this file. It is read again for every request." },
	{ OPTION_USERNAME, "username", "NAME",
	  .help = "Use basic authentication, with the token as the password." },
	{ OPTION_CA_FILE, "ca-file", "FILE", VALUE_FILE,
	  .help = "Trust these certificates instead of the system's." },
	{ OPTION_CERT_FILE, "cert-file", "FILE", VALUE_FILE,
	  .help = "Present this client certificate." },
	{ OPTION_KEY_FILE, "key-file", "FILE", VALUE_FILE,
	  .help = "Read the client certificate's key from this file." },
	{ OPTION_LABEL, "label", "KEY=VALUE",
	  .help = "Add this label to all that is pushed. It may be repeated." },
	{ OPTION_CHECK, "check", .help = "Only try the back end, and exit." },
	{ 0 },
};

static const struct flag_group backend_flags = { "Back end", .flags = backend_rows };

static const struct example examples[] = {
	{ "Push to an OpenTelemetry Collector", "sudo unspool agent --otlp http://collector:4318" },
	{ "Keep up to 1 GiB of recordings on the node",
	  "sudo unspool agent --dir /var/lib/unspool --max-size 1G" },
	{ 0 },
};

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static void set_backend(const struct command *self, struct backend_options *backend,
			const struct protocol *protocol)
{
	if (backend->protocol)
		command_misuse(self, "give only one of --otlp, --pyroscope and --parca");
	backend->protocol = protocol;
	backend->url = optarg;
}

/* The message leaves the header out, since it may be a secret. */
static void add_header(const struct command *self, struct backend_options *backend)
{
	size_t name = strspn(optarg, WORD_LETTERS "-.");

	if (!name || optarg[name] != ':' || strpbrk(optarg, "\r\n"))
		command_misuse(self, "--header takes one line, 'NAME: VALUE'");
	vec_push(&backend->headers, optarg);
}

static bool backend_option(const struct command *self, int option, struct backend_options *backend)
{
	const char **text = option == OPTION_TOKEN_FILE	 ? &backend->token_file
			    : option == OPTION_USERNAME	 ? &backend->username
			    : option == OPTION_CA_FILE	 ? &backend->ca_file
			    : option == OPTION_CERT_FILE ? &backend->cert_file
			    : option == OPTION_KEY_FILE	 ? &backend->key_file
							 : NULL;

	if (text)
		*text = optarg;
	else if (option == OPTION_HEADER)
		add_header(self, backend);
	else if (option == OPTION_OTLP)
		set_backend(self, backend, &protocol_otlp);
	else if (option == OPTION_PYROSCOPE)
		set_backend(self, backend, &protocol_pyroscope);
	else if (option == OPTION_PARCA)
		set_backend(self, backend, &protocol_parca);
	else
		return false;
	return true;
}

static void add_label(const struct command *self, struct agent_options *options)
{
	size_t length = strspn(optarg, WORD_LETTERS ".");
	char *text = xdup_string(optarg);
	struct label label = { text, text + length + 1 };

	if (!isalpha((u8)*text) || text[length] != '=' || !*label.value)
		command_misuse(self, "--label takes KEY=VALUE, such as cluster=east, not '%s'",
			       text);
	if (options->labels.count == EXTRA_LABEL_LIMIT || strlen(text) > LABEL_SIZE_LIMIT)
		command_misuse(self, "there may be %d labels of %d bytes each", EXTRA_LABEL_LIMIT,
			       LABEL_SIZE_LIMIT);
	text_sanitize(text)[length] = '\0';
	/* The back ends' own spellings would otherwise appear twice. */
	if (!strcmp(text, "service_name") || !strcmp(text, "service.name"))
		text[strlen("service")] = '\0';
	vec_for_each(earlier, &options->labels)
		if (!strcmp(earlier->key, label.key))
			command_misuse(self, "the label %s is given twice", label.key);
	vec_push(&options->labels, label);
}

/* 4096, 512K, 256M, 256MB, 256Mi or 2G: all are powers of 1024. */
static u64 parse_size(const struct command *self, const char *text)
{
	static const char units[] = "KMG";
	size_t digits = strspn(text, "0123456789");
	const char *rest = text + digits, *unit = *rest ? strchr(units, toupper((u8)*rest)) : NULL;
	int shift = unit ? 10 * (int)(unit - units + 1) : 0;
	AUTO_FREE char *number = xdup(text, digits);
	u64 size;

	if (unit)
		rest += 1 + (rest[1] == 'i');
	if (rest[toupper((u8)*rest) == 'B'] ||
	    !text_to_number(number, 1, 1ULL << (50 - shift), &size))
		command_misuse(self, "--max-size takes a size such as 512K, 256M or 2G, not '%s'",
			       text);
	return size << shift;
}

static void agent_option(const struct command *self, int option, struct agent_options *options)
{
	if (option == OPTION_LABEL)
		add_label(self, options);
	else if (option == OPTION_INTERVAL)
		options->interval = command_duration(self, "--interval", optarg);
	else if (option == OPTION_DIR)
		options->folder = optarg;
	else if (option == OPTION_MAX_SIZE)
		options->folder_cap = parse_size(self, optarg);
	else if (option == OPTION_LISTEN)
		options->listen = strcasecmp(optarg, "none") ? optarg : NULL;
}

static void check_usage(const struct command *self, const struct agent_options *options, bool check)
{
	const struct backend_options *backend = &options->backend;

	if (options->interval < SHORTEST_INTERVAL || options->interval > LONGEST_INTERVAL)
		command_misuse(self, "--interval must be from 100ms to 10m");
	if (!backend->protocol && (check || backend->token_file || backend->headers.count ||
				   backend->ca_file || backend->cert_file || options->labels.count))
		command_misuse(self, "these options need --otlp, --pyroscope or --parca");
	if (backend->username && !backend->token_file)
		command_misuse(self, "--username needs its password in --token-file");
	if (backend->key_file && !backend->cert_file)
		command_misuse(self, "--key-file needs --cert-file");
	vec_for_each(label, &options->labels)
		if (backend->protocol != &protocol_otlp && strchr(label->key, '.'))
			command_misuse(self, "only OTLP takes a label with dots, like %s",
				       label->key);
}

static int run(const struct command *self, int argc, char **argv)
{
	CLEANUP(scope_deinit) struct scope scope = { 0 };
	struct agent_options options = {
		.engine = { .scope = &scope, .frequency = 19 },
		.interval = 10 * SECOND,
		.folder = "/var/lib/unspool",
		.folder_cap = 256 << 20,
		.listen = "7071",
	};
	bool check = false;
	int option, status;

	while ((option = pids_next_option(self, argc, argv, &scope)) != -1) {
		check |= option == OPTION_CHECK;
		if (!sampling_option(self, option, &scope, &options.engine) &&
		    !backend_option(self, option, &options.backend))
			agent_option(self, option, &options);
	}
	target_operands(self, argc, argv, &scope);
	check_usage(self, &options, check);
	if (scope.kind == SCOPE_NONE)
		scope.kind = SCOPE_ALL;
	status = check ? agent_check(&options) : agent_run(&options);
	vec_for_each(label, &options.labels)
		free((char *)label->key);
	vec_free(&options.labels);
	vec_free(&options.backend.headers);
	return status;
}

COMMAND(agent, .summary = "Profile a node continuously and push to a back end",
	.usage = STRINGS("[OPTIONS] [TARGET]"),
	.description =
		"Samples TARGET, or else the whole node, until it is stopped. It pushes the profiles "
		"to a back end. With no back end, it keeps the latest recordings in a folder.",
	.groups = GROUPS(&own_flags, &backend_flags, &target_flags, &sampling_flags,
			 &unwinding_flags),
	.operands.kind = VALUE_FILE, .runs_command = true, .examples = examples,
	.exit_status = COMMAND_EXIT_STATUS, .order = 90, .run = run);
