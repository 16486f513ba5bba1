"""Return probes and other uprobes leave their target alive, and agree with its own count."""

import json
import re
from pathlib import Path
from typing import Any

import harness
import pytest
import scripts
from scripts import maps, stacks, trace

LATENCY = """
    uprobe:PROBE { @calls[func] = count(); @start[callid] = nsecs; }
    uretprobe:PROBE {
        @returns[func] = count(); @sum[func] = sum((int32)retval); @unpaired = sum(!@start[callid]);
    }"""
RETURNS = "uretprobe:PROBE { @returns[func] = count(); @sum[func] = sum((int32)retval); }"


def workload(build: str = "gcc") -> Path:
    return harness.workload(f"script/returns-{build}")


def traced_and_tallied(
    script: str, program: Path, functions: str
) -> tuple[dict[str, Any], dict[str, dict[str, int]]]:
    """The script's maps, and the same maps as the program itself has counted them."""
    result = trace(script.replace("PROBE", f"{program}:{functions}"), "-f", "json", "--", program)
    truth: dict[str, dict[str, int]] = {"@calls": {}, "@returns": {}, "@sum": {}}
    for line in result.stderr.splitlines():
        assert re.fullmatch(r"\S+ \d+ \d+ -?\d+", line), "unspool had something to warn of"
        name, calls, returns, total = line.split()
        truth["@calls"][name] = int(calls)
        if int(returns):
            truth["@returns"][name], truth["@sum"][name] = int(returns), int(total)
    return scripts.maps_in(result.stdout), truth


def maps_after_ready(script: str, *command: harness.Word) -> dict[str, Any]:
    """For a program that says "ready", reads a line, and must then end well."""
    with harness.Process(command, ready="ready") as target:
        options: list[harness.Word] = ["-p", target.pid, "-f", "json", "-e", script]
        with harness.start("trace", *options, ready="attached_probes") as tracer:
            target.send()
            assert target.wait() == 0 and tracer.wait() == 0
            return scripts.maps_in(tracer.stdout)


@pytest.mark.arm64
def test_calls_that_throw_jump_switch_stacks_and_fork_are_counted_exactly() -> None:
    found, truth = traced_and_tallied(LATENCY, workload(), "t_*")
    assert len(truth["@calls"]) == 19
    assert {name: found[name] for name in truth} == truth
    assert found["@unpaired"] == 1  # the child's return from t_forks


@pytest.mark.parametrize("build", ["clang", "fixed", "stripped"])
@pytest.mark.arm64_matrix
def test_the_returns_of_other_builds_are_all_found(build: str) -> None:
    found, truth = traced_and_tallied(RETURNS, workload(build), "t_*")
    assert len(truth["@returns"]) == 17
    assert found == {"@returns": truth["@returns"], "@sum": truth["@sum"]}


@pytest.mark.parametrize(
    ("build", "functions"),
    [
        ("go", "main.t_*s"),
        pytest.param("go-stripped", "main.t_*s", marks=pytest.mark.vm),
        ("rust", "t_*"),
    ],
)
@pytest.mark.arm64_matrix
def test_panics_and_moving_stacks_are_counted_exactly(build: str, functions: str) -> None:
    found, truth = traced_and_tallied(LATENCY, workload(build), functions)
    assert truth["@returns"] and truth["@returns"] != truth["@calls"]
    assert {name: found[name] for name in truth} == truth
    assert found["@unpaired"] == 0


@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_functions_that_read_their_return_address_still_work() -> None:
    script = "ur:libc:_setjmp, ur:libc:vfork, ur:libc:dlsym { @[func, retval != 0] = count(); }"
    # libc itself calls _setjmp once before main, and vfork returns in both processes.
    assert maps(script, "--", workload(), "libc")["@"] == {
        "_setjmp,0": 2,
        "vfork,0": 1,
        "vfork,1": 1,
        "dlsym,1": 1,
    }


def test_an_entry_comes_before_its_return_and_an_inner_return_before_an_outer() -> None:
    script = r"""
        uprobe:FILE:only_ret { printf("("); }
        uretprobe:FILE:helper { @last[tid] = 1; }
        uretprobe:FILE:only_ret { printf(")"); }
        uretprobe:FILE:t_tail /retval % 2/ { @in_order = sum(@last[tid]); }
        uprobe:FILE:t_tail { @last[tid] = 0; }"""
    # With JSON, what the program prints goes to stderr, and so cannot come between the two.
    output = trace(script.replace("FILE", str(workload())), "-f", "json", "--", workload()).stdout
    records = map(json.loads, output.splitlines())
    assert "".join(each["data"] for each in records if each["type"] == "printf") == "()" * 40
    assert scripts.maps_in(output)["@in_order"] == 20


def test_a_call_that_was_running_before_the_probe_does_not_fire() -> None:
    script = f"uretprobe:{workload()}:reads_line {{ @[retval] = count(); }}"
    assert maps_after_ready(script, workload(), "waiting") == {"@": {"2": 1}}


@pytest.mark.arm64_matrix
def test_the_stack_starts_in_the_caller_wherever_the_call_ends() -> None:
    probes = ", ".join(f"ur:{workload()}:t_tail_{end}" for end in ("to_variant", "by_pointer"))
    profile = stacks(f"{probes} {{ @[ustack] = count(); }}", "--", workload())
    # Of the 40 calls that can throw, 8 are not reached and 10 more do throw.
    assert scripts.count(profile, "compiled_shapes") == profile.samples == 40 + 40 + 22


@pytest.mark.arm64_matrix
def test_what_cannot_be_made_safe_is_refused_unless_asked_for() -> None:
    script = f"uretprobe:{workload()}:unknowable {{ @ = sum(retval); }}"
    refusal = trace(script, "--", workload(), status=1)
    assert "jump through a pointer" in refusal.stderr and "--unsafe" in refusal.stderr
    assert not refusal.stdout
    assert maps(script, "--unsafe", "--", workload()) == {"@": 3 * sum(range(40))}

    script = f"uretprobe:{workload()}:[ul]*[et] {{ @[func] = count(); }}"
    result = trace(script, "-f", "json", "--", workload())
    assert "skipping unknowable" in result.stderr
    assert scripts.maps_in(result.stdout) == {"@": {"locks_first": 40}}


@pytest.mark.arm64_matrix
def test_returns_to_a_caller_that_was_not_found_are_counted_as_missed() -> None:
    program = workload("stripped")
    result = trace(f"ur:{program}:t_tail_by_pointer {{ @ = count(); }}", "--", program, "by-name")
    assert result.stdout.split() == ["@:", "1"]
    assert "missed the returns of 2 calls" in result.stderr


def test_a_longjmp_is_never_taken_for_a_return() -> None:
    script = f"uretprobe:{workload()}:leaves_by_pointer {{ @ = count(); }}"
    assert (
        "a longjmp would look like its return"
        in trace(script, "--", workload(), "longjmp", status=1).stderr
    )


def test_the_usual_functions_need_no_target_and_no_unsafe() -> None:
    names = "malloc calloc realloc free read write open getaddrinfo pthread_mutex_lock".split()
    probes = [f"libc:{name}" for name in names]
    probes += ["bash:readline", "libssl:SSL_read", "libssl:SSL_write"]
    script = ", ".join(f"uretprobe:{probe}" for probe in probes) + " { @ = count(); }"
    assert harness.unspool("trace", "--check", "-e", script).stderr == ""


def test_a_jvm_walks_its_stack_under_probed_native_methods() -> None:
    classes = harness.workload("script/Walker.class").parent
    script = """uretprobe:libjava:Java_java_lang_Throwable_fillInStackTrace { @traces = count(); }
                uretprobe:libjava:Java_java_lang_Runtime_gc { @collections = count(); }"""
    found = maps_after_ready(script, harness.program("java"), "-cp", classes, "Walker")
    assert found == {"@traces": 100, "@collections": 4}


def test_v8_walks_its_stack_under_a_probed_builtin() -> None:
    program = """
        console.log("ready");
        require("fs").readSync(0, Buffer.alloc(1));
        for (let i = 0; i < 50; i++) {
            try { JSON.parse("{"); }
            catch (error) { if (!/at JSON/.test(error.stack)) throw error; }
            JSON.parse("1", () => i % 10 || gc());
        }"""
    script = "uretprobe:*:_ZN2v88internal17Builtin_JsonParse* { @ = count(); }"
    assert maps_after_ready(script, harness.program("node"), "--expose-gc", "-e", program) == {
        "@": 100
    }


HARMFUL_PLACES = {
    "x86_64": [
        ("t_around_data+19", "an instruction of the function starts"),  # within its constant
        ("saves_flags", "not an instruction that the kernel runs rightly"),
    ],
    "arm64": [
        ("t_around_data+2", "an instruction of the function starts"),
        ("loads_literal", "not an instruction that the kernel runs rightly"),
        ("locks_first+4", "not an instruction that the kernel runs rightly"),
        ("signs_return+4", "the kernel cannot probe this instruction"),
    ],
}


@pytest.mark.parametrize(
    ("place", "reason"),
    [
        ("t_around_data+16", "an instruction of the function starts"),  # its data
        ("not_code", "not an instruction"),
        ("locks_first", "the kernel cannot probe this instruction"),
        *HARMFUL_PLACES[harness.ARCH],
    ],
)
@pytest.mark.arm64_matrix
def test_a_breakpoint_that_would_harm_or_never_fire_is_refused(
    place: str, reason: str, tmp_path: Path
) -> None:
    probe = f"uprobe:{workload()}:{place}"
    assert reason in trace(f"{probe} {{}}", "--", workload(), status=1).stderr
    recorded = harness.unspool(
        "record", "-e", probe, "-o", tmp_path / "out", "--", workload(), status=None
    )
    assert recorded.returncode and reason in recorded.stderr


def test_an_instruction_behind_data_can_be_probed() -> None:
    offset = {"x86_64": 18, "arm64": 20}[harness.ARCH]
    script = f"uprobe:{workload()}:t_around_data+{offset} {{ @ = count(); }}"
    assert maps(script, "--", workload()) == {"@": 40}


@pytest.mark.vm
def test_a_vector_instruction_is_run_or_refused() -> None:
    script = f"uprobe:{workload()}:stores_vector {{ @ = count(); }}"
    result = trace(script, "--", workload(), "vector", status=None)
    has_vectors = {"avx", "asimd"} & set(Path("/proc/cpuinfo").read_text().split())
    if has_vectors and not result.returncode:
        assert result.stdout.split() == ["@:", "1"]
    else:
        assert "runs rightly" in result.stderr
