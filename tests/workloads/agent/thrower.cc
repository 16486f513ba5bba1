// A library for errands.c, which brings the C++ runtime into a program that had none.

struct Refusal {
};

extern "C" void throw_once()
{
	try {
		throw Refusal();
	} catch (const Refusal &) {
	}
}
