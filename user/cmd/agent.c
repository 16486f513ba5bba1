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

static const struct option long_options[] = {
	SAMPLING_OPTIONS,
	{ "otlp", required_argument, NULL, OPTION_OTLP },
	{ "pyroscope", required_argument, NULL, OPTION_PYROSCOPE },
	{ "parca", required_argument, NULL, OPTION_PARCA },
	{ "header", required_argument, NULL, OPTION_HEADER },
	{ "token-file", required_argument, NULL, OPTION_TOKEN_FILE },
	{ "username", required_argument, NULL, OPTION_USERNAME },
	{ "ca-file", required_argument, NULL, OPTION_CA_FILE },
	{ "cert-file", required_argument, NULL, OPTION_CERT_FILE },
	{ "key-file", required_argument, NULL, OPTION_KEY_FILE },
	{ "label", required_argument, NULL, OPTION_LABEL },
	{ "check", no_argument, NULL, OPTION_CHECK },
	{ "interval", required_argument, NULL, OPTION_INTERVAL },
	{ "dir", required_argument, NULL, OPTION_DIR },
	{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
	{ "listen", required_argument, NULL, OPTION_LISTEN },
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
		.engine = { .scope = &scope, .event = "cpu-clock", .frequency = 19 },
		.interval = 10 * SECOND,
		.folder = "/var/lib/unspool",
		.folder_cap = 256 << 20,
		.listen = "7071",
	};
	bool check = false;
	int option, status;

	while ((option = command_option(self, argc, argv, "+" SAMPLING_LETTERS, long_options)) !=
	       -1) {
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

COMMAND(agent, .summary = "Profile a node continuously and push to a back end", .order = 90,
	.run = run,
	.help = "Usage: unspool agent [OPTIONS] [TARGET]\n"
		"\n"
		"Samples the whole node, or TARGET, until it is stopped. With no back end, it keeps\n"
		"rotating recordings in a folder.\n"
		"\n"
		"Back end:\n"
		"      --otlp URL            OTLP/HTTP profiles " OTLP_VERSION
		", as http://collector:4318\n"
		"      --pyroscope URL       as http://pyroscope:4040\n"
		"      --parca URL           as http://parca:7070\n"
		"      --header 'KEY: TEXT'  send this header too; may be repeated\n"
		"      --token-file FILE     a bearer token, read again for every request\n"
		"      --username NAME       use basic authentication, with the token as password\n"
		"      --ca-file FILE        trust these certificates, not the system's\n"
		"      --cert-file FILE      a client certificate, and\n"
		"      --key-file FILE       its key\n"
		"      --label KEY=VALUE     add to all that is pushed; may be repeated\n"
		"      --check               only try the back end, and exit\n"
		"\n"
		"Options:\n"
		"  -F, --frequency HZ        samples a second (19)\n"
		"  -d, --duration TIME       stop after 10, 10s, 500ms or 2m\n"
		"  -e, --event EVENT         as for `unspool record` (cpu-clock)\n"
		"      --memory MIB          the budget for all caches, tables and maps (256)\n"
		"      --interval TIME       between pushes or recordings (10s)\n"
		"      --dir FOLDER          for recordings and waiting pushes (/var/lib/unspool)\n"
		"      --max-size SIZE       of that folder; the oldest make room (256M)\n"
		"      --listen [IP:]PORT    /healthz, /metrics and /debug/pprof/profile, or none\n"
		"                            (127.0.0.1:7071)\n"
		"\n" TARGET_HELP);
