"""Seeded random scripts: expressions against a C compiler, programs against the verifier."""

import random
import subprocess
from pathlib import Path

import harness
import pytest
import scripts

EDGES = [0, 1, 2, 7, 63, 64, 255, 2**31 - 1, 2**31, 2**32, 2**63 - 1, 2**63, 2**64 - 1]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
VARIABLES = 6


def literal(rng: random.Random) -> int:
    return rng.choice([rng.choice(EDGES), rng.randrange(100), rng.getrandbits(64)])


def expression(rng: random.Random, depth: int) -> tuple[str, str]:
    """One expression as a script and as C, where every result is widened to 64 bits."""
    if depth == 0 or rng.random() < 0.1:
        value, index = literal(rng), rng.randrange(VARIABLES)
        return rng.choice([(f"{value}", f"(int64_t){value}ULL"), (f"$v{index}", f"v{index}")])
    (a, ca), (b, cb) = expression(rng, depth - 1), expression(rng, depth - 1)
    match rng.randrange(8):
        case 0:
            name = rng.choice(INTEGERS)
            return f"(({name}){a})", f"(({name.rstrip('0123468')}64_t)({name}_t){ca})"
        case 1:
            op = rng.choice("-~")
            return f"({op}{a})", f"({op}{ca})"
        case 2:
            op = rng.choice(["<", "<=", ">", ">=", "==", "!=", "&&", "||", "&& !", "|| !"])
            return f"({a} {op} {b})", f"(int64_t)({ca} {op} {cb})"
        case 3:
            op = rng.choice(["<<", ">>"])
            return f"({a} {op} {b})", f"({ca} {op} ({cb} & 63))"
        case 4:
            # Neither 0 nor -1, for which C has no answer.
            form = rng.choice(["(({} & -4) | 2)", "(({} & 1020) | 2)", "(({} & 60) - 62)"])
            op = rng.choice("/%")
            return f"({a} {op} {form.format(b)})", f"({ca} {op} {form.format(cb)})"
        case 5:
            c, cc = expression(rng, depth - 1)
            return f"({c} ? {a} : {b})", f"({cc} ? {ca} : {cb})"
    first, second = rng.choices("+-*&|^", k=2)
    c, cc = expression(rng, 0)
    return f"({a} {first} {b} {second} {c})", f"({ca} {first} {cb} {second} {cc})"


@pytest.mark.parametrize("seed", range(3))
def test_expressions_have_the_values_that_c_gives_them(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    script, program = [], []
    for index in range(VARIABLES):
        kind, value = INTEGERS[3 + index % 2 * 4], literal(rng)
        script.append(f"$v{index} = ({kind}){value};")
        program.append(f"volatile {kind}_t v{index} = {value}ULL;")
    for _ in range(200):
        ours, theirs = expression(rng, 3)
        script.append(f"print({ours});")
        program.append(f"PRINT({theirs});")

    source = tmp_path / "expressions.c"
    source.write_text(
        "#include <stdint.h>\n#include <stdio.h>\n"
        '#define PRINT(x) printf(_Generic(x, int64_t: "%ld\\n", uint64_t: "%lu\\n"), x)\n'
        f"int main(void) {{ {' '.join(program)} }}\n"
    )
    compiler = [harness.program("gcc"), "-w", "-fwrapv"]
    subprocess.run([*compiler, source, "-o", tmp_path / "expressions"], check=True)
    expected = subprocess.check_output(tmp_path / "expressions", text=True).split()
    assert scripts.trace(f"BEGIN {{ {' '.join(script)} exit(); }}").stdout.split() == expected


# A grammar of well-typed programs. N is a number, S a string, K a stack and X a statement; the
# alternatives of the first list contain no capital letter that needs expanding.
GRAMMAR = {
    "N": (
        "0 1 -1 4294967296 $n @n pid tid uid cpu nsecs elapsed cgroup rand curtask->tgid".split(),
        "(N+N) (N/N) (N%N) (N>>N) (N<N) (N&&N) (N?N:N) (!S) (S==S) strncmp(S,S,9) (int8)(N) "
        "(*(int16*)(N)) @v[N,S] @v[N,S]++ @low[S] @mean has_key(@v,N,S) ($n++) @by[K]".split(),
    ),
    "S": (
        '"" "text" "longer_than_a_word" $s comm probe curtask->comm'.split(),
        "str(N) str(N,N) str(N,3) str(S,N) (N?S:S) @s[N]".split(),
    ),
    "K": (["kstack"], ["(N?K:K)"]),
    "X": (
        ["@c=count();", "clear(@v);", "print(@h);", "time();"],
        "$n=N; $n/=N; $s=S; @n=N; @n%=N; @v[N,S]=N; @v[N,S]-=N; @s[N]=S; @low[S]=min(N); "
        '@mean=avg(N); @h[S]=hist(N); @l=lhist(N,-5,50,7); @by[K]=sum(N); printf("%d%s",N,S); '
        "delete(@v[N,S]); if(N){XX} if(S){X}else{XX} if(N){return;X} if(N){exit();}else{X}".split(),
    ),
}
PRELUDE = (
    '$n=0; $s=""; @n=0; @v[0,""]=0; @s[0]=""; @low[""]=min(0); @mean=avg(0); @h[""]=hist(0);'
    "@by[kstack]=sum(0);"
)


def derive(rng: random.Random, text: str, depth: int) -> str:
    def expand(symbol: str) -> str:
        leaves, branches = GRAMMAR[symbol]
        return derive(rng, rng.choice(branches + leaves[:2] if depth else leaves), depth - 1)

    return "".join(expand(c) if c in GRAMMAR else c for c in text)


@pytest.mark.vm
def test_the_verifier_accepts_any_script_that_type_checks() -> None:
    rng = random.Random(6)
    probes = ["uprobe:CALLS:tick", "tracepoint:syscalls:sys_enter_getppid", "profile:s:99"]
    blocks = [
        f"{probes[i % 3]} {{ @runs = count(); {PRELUDE} {derive(rng, 'X' * 12, 3)} }}"
        for i in range(6 if harness.IN_GUEST else 12)
    ]
    assert scripts.maps("\n".join(blocks), "--max-keys", 64, mode="once")["@runs"] >= 1


def test_a_block_at_the_limit_of_branches_loads() -> None:
    body = "if(rand){$n=7}" * 3990
    assert scripts.maps(f"BEGIN {{ $n = 0; {body} @n = $n; exit(); }}")["@n"] == 7
