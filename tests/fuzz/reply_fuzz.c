/* What a back end answers: a byte for the protocol and type, two for the status, and the body. */
#include "agent/protocol.h"
#include "base/cursor.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const struct protocol *const protocols[] = { &protocol_otlp, &protocol_pyroscope,
							    &protocol_parca };
	static const char *const types[] = { "", "application/x-protobuf", "text/plain" };
	struct cursor input = cursor_over(data, size);
	u8 choice = cursor_u8(&input);
	struct reply reply = { .status = cursor_u16(&input) % 600 };
	AUTO_FREE u8 *body = NULL;
	struct outcome outcome;

	if (input.failed)
		return 0;
	reply.content_type = types[choice / ARRAY_SIZE(protocols) % ARRAY_SIZE(types)];
	reply.grpc_status = choice & 0x40 ? cursor_string(&input) : NULL;
	reply.grpc_message = choice & 0x80 ? cursor_string(&input) : NULL;
	reply.size = cursor_left(&input);
	reply.body = body = xdup(data + input.at, reply.size);
	protocols[choice % ARRAY_SIZE(protocols)]->judge(&reply, &outcome);
	if (!memchr(outcome.reason, '\0', sizeof(outcome.reason)))
		abort();
	return 0;
}
