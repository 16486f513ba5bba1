/*
 * arm64's loads and stores. Only those of whole general registers at a constant distance from a
 * base become OP_LOAD and OP_STORE. Of the others it matters what they overwrite, and how far they
 * move their base.
 */
#include "arch/arm64/encoding.h"

#define VECTOR_BIT (1U << 26)
#define LOAD_BIT (1U << 22)

/* Pairs and single registers encode these alike. */
#define MODE_POST_INDEX 1
#define MODE_PRE_INDEX 3

struct access {
	bool is_load, is_vector, is_whole, is_pair;
	u32 mode;
	s64 distance;
};

static void set_access(u32 word, struct access access, struct instruction *out)
{
	bool advances = access.mode == MODE_POST_INDEX || access.mode == MODE_PRE_INDEX;
	s64 offset = access.mode == MODE_POST_INDEX ? 0 : access.distance;
	u8 base = A64_RN(word), first = a64_register_or_none(A64_RD(word));

	if (access.is_vector || !access.is_whole) {
		if (access.is_load && !access.is_vector)
			out->writes = a64_written(A64_RD(word)) |
				      (access.is_pair ? a64_written(A64_RT2(word)) : 0);
		if (advances)
			instruction_set(out, OP_SUM, base, base, access.distance);
		return;
	}
	if (access.is_load)
		instruction_set(out, OP_LOAD, first, base, offset);
	else
		instruction_set(out, OP_STORE, base, first, offset);
	out->is_pair = access.is_pair;
	out->second = access.is_pair ? a64_register_or_none(A64_RT2(word)) : NO_REGISTER;
	out->advance = (s16)(advances ? access.distance : 0);
}

/* ldp, stp and their kin. */
static void classify_pair(u32 word, struct instruction *out)
{
	u32 width = a64_bits(word, 30, 2);
	struct access access = { .is_load = word & LOAD_BIT,
				 .is_vector = word & VECTOR_BIT,
				 .is_whole = width == 2,
				 .is_pair = true,
				 .mode = a64_bits(word, 23, 2) };
	bool stores_tag = width == 1 && !access.is_load; /* stgp */
	int unit = access.is_vector ? 4 << width : access.is_whole ? 8 : stores_tag ? 16 : 4;

	access.distance = a64_signed_bits(word, 15, 7) * unit;
	if (width == 3)
		out->operation = OP_INVALID;
	else
		set_access(word, access, out);
}

/* ldr, str, their narrow and unscaled forms, and the atomic operations. */
static void classify_single(u32 word, struct instruction *out)
{
	u32 width = a64_bits(word, 30, 2), kind = a64_bits(word, 22, 2);
	u32 mode = a64_bits(word, 10, 2);
	bool is_prefetch = width == 3 && kind == 2;
	struct access access = { .is_load = kind && !is_prefetch,
				 .is_vector = word & VECTOR_BIT,
				 .is_whole = width == 3 && kind < 2 };

	if (a64_bits(word, 24, 1)) { /* a scaled offset */
		access.distance = (s64)a64_bits(word, 10, 12) << width;
	} else if (!a64_bits(word, 21, 1)) {
		access.mode = mode;
		access.distance = a64_signed_bits(word, 12, 9);
	} else { /* an index register if the mode is 2; else an atomic operation, or ldraa */
		access.is_whole = false;
		access.is_load |= mode != 2;
		if (mode == MODE_PRE_INDEX) {
			out->writes = a64_written(A64_RD(word)) | 1U << A64_RN(word);
			return;
		}
	}
	set_access(word, access, out);
}

/* ldxr, stxr, ldar, stlr, cas and their kin. */
static u32 written_by_exclusive(u32 word)
{
	bool is_ordered = a64_bits(word, 23, 1), has_two = a64_bits(word, 21, 1);
	u32 status = a64_written(A64_RM(word));

	if (has_two && is_ordered) /* cas */
		return status;
	if (has_two && !a64_bits(word, 31, 1)) /* casp */
		return status | a64_written(A64_RM(word) | 1);
	if (word & LOAD_BIT)
		return a64_written(A64_RD(word)) | (has_two ? a64_written(A64_RT2(word)) : 0);
	return is_ordered ? 0 : status;
}

/* ld1 to ld4 and st1 to st4, with which assembly also pushes and pops vector registers. */
static void classify_structures(u32 word, struct instruction *out)
{
	static const u8 register_counts[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };
	bool advances = a64_bits(word, 23, 1), is_one_lane = a64_bits(word, 24, 1);
	u8 base = A64_RN(word);

	if (advances && (is_one_lane || A64_RM(word) != REG_SP))
		out->writes = 1U << base;
	else if (advances)
		instruction_set(out, OP_SUM, base, base,
				register_counts[a64_bits(word, 12, 4)]
					<< (3 + a64_bits(word, 30, 1)));
}

/* stg, ldg and their kin. */
static void classify_tags(u32 word, struct instruction *out)
{
	u32 mode = a64_bits(word, 10, 2);

	if (mode == MODE_POST_INDEX || mode == MODE_PRE_INDEX)
		instruction_set(out, OP_SUM, A64_RN(word), A64_RN(word),
				a64_signed_bits(word, 12, 9) * 16);
	else if (!mode && word & LOAD_BIT)
		out->writes = a64_written(A64_RD(word));
}

void a64_classify_memory(u32 word, struct instruction *out)
{
	u32 loaded = a64_written(A64_RD(word));

	if ((word & 0x3a000000) == 0x38000000)
		classify_single(word, out);
	else if ((word & 0x3a000000) == 0x28000000)
		classify_pair(word, out);
	else if ((word & 0x3f000000) == 0x08000000)
		out->writes = written_by_exclusive(word);
	else if ((word & 0xbe000000) == 0x0c000000)
		classify_structures(word, out);
	else if ((word & 0x3b000000) == 0x18000000) /* ldr or prfm of a literal */
		out->writes = word & VECTOR_BIT || a64_bits(word, 30, 2) == 3 ? 0 : loaded;
	else if ((word & 0xff200000) == 0xd9200000)
		classify_tags(word, out);
	else if ((word & 0x3f200c00) == 0x19000000) /* ldapur and stlur */
		out->writes = a64_bits(word, 22, 2) ? loaded : 0;
	else if ((word & 0x3b200c00) == 0x19000400) /* cpy, or set, which only reads its Rm */
		out->writes = loaded | a64_written(A64_RN(word)) |
			      (a64_bits(word, 22, 2) == 3 ? 0 : a64_written(A64_RM(word)));
	else
		out->operation = OP_INVALID;
}
