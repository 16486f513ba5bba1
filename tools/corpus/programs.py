"""The programs of the corpus. One that was ever tried stays here, whatever its figures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from corpus.packages import Packages, conda, crate, debian, go_module, maven, npm, pypi


@dataclass(frozen=True)
class Program:
    """The commands are bash's. They run in a new folder, a copy of tests/workloads/corpus/NAME/.

    There, project/ has unspool's own sources, as input, and $PORT is a free port on loopback.
    """

    name: str
    packages: Sequence[Packages]
    command: str  # what is profiled: one program and its arguments
    prepare: str = ""  # runs first, outside the profile
    load: str = ""  # runs outside the profile, once the command listens on $PORT
    stop: str = "TERM"  # the signal that ends a server after its load
    variables: str = ""  # NAME=VALUE for all of these commands
    runtime: str = ""  # whose account of its own calls is taken: python, ruby, node or java


JDK_17 = debian("openjdk-17-jdk-headless")
JDK_21 = conda("openjdk=21.0")
JDK_25 = conda("openjdk=25.0")
NODE_22 = conda("nodejs=22")
NODE_24 = conda("nodejs=24")
PYTHON_313 = conda("python=3.13")
RUST = conda("rust=1.95.0")
GO = conda("go-nocgo=1.26.3")
AB = debian("apache2-utils")
NETTY = "buffer codec codec-http common handler resolver transport transport-native-unix-common"

C_FLAGS = "-O2 -g -w -D_GNU_SOURCE -Iproject/include -Iproject/user -Iproject/bpf"
AS_NOBODY = "setpriv --reuid nobody --regid nogroup --clear-groups"
POSTGRES = f"{AS_NOBODY} /usr/lib/postgresql/15/bin"
GO_SOURCES = "$(go env GOROOT)/src"
JAVA_SOURCES = "python3 $WORKLOADS/java_sources.py"


def requests(count: int, path: str, options: str = "-k", scheme: str = "http") -> str:
    """Apache's benchmark, which would by itself accept answers that are errors."""
    ab = f"ab -q -s 300 -c 8 -n {count} {options} {scheme}://127.0.0.1:$PORT{path}"
    return f"{ab} >ab.log; if grep Non-2xx ab.log; then exit 1; fi"


SERVERS = [
    Program(
        "postgresql",
        [debian("postgresql-15")],
        f"{POSTGRES}/postgres -D data -h 127.0.0.1 -p $PORT -k '' -c fsync=off",
        prepare=f"install -d -o nobody data; {POSTGRES}/initdb -D data -A trust -U corpus -N",
        load="""until pg_isready; do sleep 0.1; done
            pgbench -i -s 2; pgbench -c 4 -t 700
            psql -c 'select bid, max(md5(aid::text)) from pgbench_accounts group by 1'""",
        variables="PGHOST=127.0.0.1 PGPORT=$PORT PGUSER=corpus PGDATABASE=postgres",
        stop="INT",
    ),
    Program(
        "redis",
        [debian("redis-server")],
        "redis-server --bind 127.0.0.1 --port $PORT",
        load="""redis-benchmark -p $PORT -q -n 100000 -r 100000 -P 16 \
                -t set,get,incr,lpush,sadd,hset,zadd,lrange_100,mset
            redis-cli -p $PORT bgsave
            redis-benchmark -p $PORT -q -n 20000 -P 16 \
                eval 'return cjson.encode(redis.call("lrange", "mylist", 0, 20))' 0""",
    ),
    Program(
        "nginx",
        [debian("nginx openssl"), AB],
        "nginx -p . -e stderr -c nginx.conf",
        prepare="""sed -i s/PORT/$PORT/ nginx.conf
            openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=corpus -keyout key -out cert""",
        load=f"""{requests(500, "/README.md", "-H Accept-Encoding:gzip", "https")}
            {requests(10000, "/README.md", "-k", "https")}""",
        stop="QUIT",
    ),
    Program(
        "caddy",
        [debian("caddy"), AB],
        "caddy run --config Caddyfile",
        load=requests(7000, "/README.md", "-H Accept-Encoding:gzip"),
    ),
    Program(
        "netty",
        [JDK_21, maven(" ".join(f"io.netty:netty-{n}:4.1.118.Final" for n in NETTY.split())), AB],
        "java Server $PORT",
        prepare="javac Server.java",
        load=requests(10000, "/items?count=40", "-k -H Accept-Encoding:gzip"),
        runtime="java",
    ),
    Program(
        "gunicorn-django",
        [pypi("gunicorn==23.0.0 django==5.2.20"), AB],
        "gunicorn --bind 127.0.0.1:$PORT --workers 2 --timeout 0 shop:application",
        prepare="python3 shop.py",
        load=requests(600, "/items/7/", ""),
        runtime="python",
    ),
    Program(
        "express",
        [npm("express@5.1.0", NODE_22), AB],
        "node server.js $PORT",
        load=requests(10000, "/items/7?count=40"),
        runtime="node",
    ),
    Program(
        "puma-rails",
        [debian("puma ruby-railties ruby-actionpack ruby-actionview"), AB],
        "puma --bind tcp://127.0.0.1:$PORT --threads 4:4 --environment production",
        load=requests(600, "/items/7", ""),
        stop="INT",
        runtime="ruby",
    ),
]

BUILD_TOOLS = [
    Program("gcc", [debian("gcc")], f"gcc {C_FLAGS} -c project/user/profile/*.c"),
    Program("clang", [debian("clang")], f"clang {C_FLAGS} -c project/user/profile/*.c"),
    Program("make", [debian("make gcc")], "make -s -j2"),
    Program(
        "cmake-ninja",
        [debian("cmake ninja-build g++")],
        "sh -c 'cmake -G Ninja -B out && ninja -C out -j2'",
    ),
    Program(
        "javac",
        [JDK_25],
        "javac -d classes src/*.java",
        prepare=f"{JAVA_SOURCES} src 30",
        runtime="java",
    ),
    Program(
        "maven",
        [JDK_17, debian("maven")],
        "mvn -B -q --offline compile",
        prepare=f"{JAVA_SOURCES} src/main/java 3; mvn -B -q compile; rm -r target",
        variables="CLASSPATH=/usr/share/maven/lib/*:/usr/share/maven/boot/*",
        runtime="java",
    ),
    Program(
        "tsc",
        [npm("typescript@5.9.3", NODE_24)],
        "tsc --allowJs --target es2022 --outDir out flamegraph.js",
        prepare="(cat project/user/export/flamegraph/*.js; echo 'export {}') >flamegraph.js",
        runtime="node",
    ),
    Program("rustc", [RUST], "rustc -O -g -C linker=gcc words.rs"),
    Program("go-build", [GO], "go build -p 2 words.go", variables="CGO_ENABLED=0"),
]

TOOLS = [
    Program("numpy", [pypi("numpy==2.4.6")], "python3 arrays.py", runtime="python"),
    Program(
        "pandas",
        [pypi("pandas==3.1.2 numpy==2.4.6", PYTHON_313)],
        "python3 tables.py",
        runtime="python",
    ),
    Program(
        "cryptography",
        [pypi("cryptography==51.0.1", PYTHON_313)],
        "python3 ciphers.py",
        runtime="python",
    ),
    Program(
        "sphinx",
        [debian("python3-sphinx")],
        "sphinx-build -q -j 2 -C -D extensions=sphinx.ext.autodoc,sphinx.ext.viewcode . out",
        runtime="python",
    ),
    Program(
        "openssl",
        [debian("openssl")],
        "sh sign_and_encrypt.sh",
        prepare="head -c 64M /dev/urandom >data",
    ),
    Program(
        "ffmpeg",
        [debian("ffmpeg")],
        "ffmpeg -v error -i in.mkv -vf scale=854:480 -c:v libx264 -preset fast -c:a aac out.mp4",
        prepare="ffmpeg -v error -f lavfi -i testsrc2=s=1280x720 -f lavfi -i sine -t 6 "
        "-c:v mpeg4 -c:a flac in.mkv",
    ),
    Program("sqlite", [debian("sqlite3")], "sqlite3 shop.db '.read orders.sql'"),
    Program(
        "zstd",
        [debian("zstd")],
        "zstd -q -T2 -15 libraries.tar",
        prepare=(
            "tar -chf libraries.tar /usr/bin/python3 /usr/bin/perl /usr/bin/bash /usr/bin/zstd"
        ),
    ),
    Program("git", [debian("git")], "sh history.sh"),
    Program(
        "perl",
        [debian("perl")],
        "pod2man --errors=none manual.pod manual.1",
        prepare="cat /usr/share/perl/5.36/[A-T]*/*.pm >manual.pod",
    ),
    Program(
        "ripgrep",
        [debian("ripgrep"), GO],
        rf"rg -j2 --count --ignore-case '\b\w+(er|ing)\b.*\d' {GO_SOURCES}",
    ),
    Program(
        "ruff",
        [pypi("ruff==0.17.8")],
        "ruff check --isolated --no-cache -e --select ALL --statistics /usr/lib/python3.11",
    ),
    Program(
        "b3sum",
        [crate("b3sum@1.8.2", RUST)],
        "b3sum $(yes data | head -n 100)",
        prepare="head -c 64M /dev/urandom >data",
    ),
    Program(
        "gofumpt",
        [go_module("mvdan.cc/gofumpt@v0.9.2", GO)],
        f"gofumpt -l {GO_SOURCES}/net {GO_SOURCES}/crypto {GO_SOURCES}/encoding",
    ),
    Program(
        "esbuild",
        [npm("esbuild@0.28.2 typescript@5.9.3", NODE_24)],
        "esbuild --minify --sourcemap --outdir=out $NODE_PATH/typescript/lib/{typescript,_tsc}.js",
        variables="NODE_PATH=${NODE_PATH%%:*}",
    ),
    Program(
        "rubocop",
        [debian("rubocop")],
        "rubocop --cache false --fail-level fatal --format offenses set.rb",
        prepare="cp /usr/lib/ruby/3.1.0/set.rb .",
        runtime="ruby",
    ),
    Program(
        "rdoc",
        [debian("ruby")],
        "rdoc -q lib",
        prepare="mkdir lib; cp /usr/lib/ruby/3.1.0/*.rb lib",
        runtime="ruby",
    ),
]

PROGRAMS = [*SERVERS, *BUILD_TOOLS, *TOOLS]
