import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pumice import Shader
from pumice.errors import ShaderError, UnsupportedError, UsageError
from pumice.shaders import cache, compiler, glsl, tools
from pumice.shaders.compiler import load
from pumice.shaders.source import describe

SOURCE = '#version 450\n#include "size.glsl"\nlayout(local_size_x = SIZE) in;\nbuffer B { int b; };\nvoid main() {}\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "my 着色器"
    folder.mkdir()
    (folder / "size.glsl").write_text("#define SIZE 4")
    (folder / "a.comp").write_text(SOURCE)
    monkeypatch.setenv("PUMICE_CACHE", str(tmp_path / "缓 存"))
    return folder


@pytest.fixture
def runs(monkeypatch):
    calls, run = [], tools.run
    monkeypatch.setattr(tools, "run", lambda *given, **named: calls.append(given) or run(*given, **named))
    return calls


def size(shader, **options):
    return load(describe(shader, "compute", **options), "compute").local_size[0]


def sized(expression, before=""):
    return f"#version 450\n{before}\nlayout(local_size_x = {expression}) in; void main() {{}}"


def test_every_kind_of_shader(folder, monkeypatch):
    module = load(folder / "a.comp", "compute")
    assert (module.label, module.resources[0].name) == ("a.comp", "B")
    (folder / "a.bin").write_bytes(module.code)
    monkeypatch.chdir(folder)
    for shader in "a.comp", SOURCE, "\n\n    " + SOURCE, module.code, memoryview(module.code), "a.bin":
        assert size(shader) == 4
    with pytest.raises(TypeError, match="not NoneType"):
        load(None, "compute")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_files_as_people_save_them(folder, encoding, newline, monkeypatch):
    (folder / "size.glsl").write_text("// café\n#define SIZE 4\n", encoding, newline=newline)
    (folder / "a.comp").write_text("/* café */\n" + SOURCE, encoding, newline=newline)
    monkeypatch.chdir(folder)
    assert size("a.comp") == size("\ufeff" + SOURCE.replace("\n", newline)) == 4


def test_includes_behave_as_in_c(folder):
    (folder / "lib").mkdir()
    (folder / "lib/one.glsl").write_text('#ifndef ONE\n#define ONE 1\n#include "two.glsl"\n#endif')
    (folder / "lib/two.glsl").write_text('#include "one.glsl"\n/* c */\n#define TWO /* over\nlines */ 2')
    (folder / "size.glsl").write_text("""
        /*
        #include "lib/two.glsl"
        */ #include <lib/one.glsl> /* a comment
        that goes on */
        // #include "missing.glsl"
        #if 0
        #include "missing.glsl"
        #endif
        #define SIZE (ONE + TWO)""")
    assert size(folder / "a.comp") == 3


@pytest.mark.parametrize(("word", "encoding"), [("計算可能", "shift_jis"), ("成功", "big5"), ("搬運", "gbk")])
@pytest.mark.parametrize("name", ["a.comp", "size.glsl"])
def test_a_comment_never_swallows_the_next_line(folder, name, word, encoding):
    assert word.encode(encoding).endswith(b"\\")
    text = f"// {word}\n{(folder / name).read_text()}"
    (folder / name).write_text(text, encoding)
    with pytest.raises(ShaderError, match=f"{name} is not UTF-8.*save it as UTF-8"):
        size(folder / "a.comp")
    (folder / name).write_text(text, "utf-8")
    assert size(folder / "a.comp") == 4


def test_pragma_once(folder):
    (folder / "lib").mkdir()
    (folder / "lib/two.glsl").write_text('#include "../one.glsl"\n#include "../again.glsl"')
    (folder / "one.glsl").write_text('#pragma once // why\n#include "lib/two.glsl"\nconst int ONE = 1;')
    (folder / "again.glsl").write_text("// #pragma once\n#ifdef SEEN\n#define SIZE 3\n#endif\n#define SEEN")
    (folder / "size.glsl").write_text('#include "one.glsl"\n#include "lib/two.glsl"')
    assert size(folder / "a.comp") == 3
    (folder / "one.glsl").write_text("#pragma once\n\nint f() { return oops; }")
    with pytest.raises(ShaderError, match=r"one.glsl:3: 'oops'"):
        size(folder / "a.comp")


def test_the_version_may_come_from_a_header(folder):
    (folder / "head.glsl").write_text(sized(5))
    assert size('#include "head.glsl"\n', include=folder) == 5


def test_an_include_bomb_is_refused(folder, monkeypatch):
    monkeypatch.setattr(glsl, "COMPILER", glsl.COMPILER._replace(seconds=300))  # a busy emulator is slow with pipes
    for i in range(40):
        (folder / f"{i}.glsl").write_text(f'#include "{i + 1}.glsl"\n' * 2)
    (folder / "40.glsl").touch()
    with pytest.raises(ShaderError, match="over 4096 includes"):
        size(folder / "0.glsl")


def test_an_error_shows_file_line_and_source(folder):
    (folder / "size.glsl").write_text("#define SIZE 4\n\nint f() { return oops; }\n")
    with pytest.raises(ShaderError, match=r"着色器.size.glsl:3: 'oops' : undeclared(.|\n)*\n> +3 \| int f\(\) "):
        size(folder / "a.comp")
    (folder / "size.glsl").write_text("\n" * 20)
    with pytest.raises(ShaderError, match=r"a.comp:3: 'SIZE'(.|\n)*\n> +3 \| layout"):
        size(folder / "a.comp")
    with pytest.raises(ShaderError, match=r'shader:2: .*no such file(.|\n)*\n> +2 \| #include "size.glsl"'):
        size(SOURCE)
    with pytest.raises(ShaderError, match="entry point"):
        size("#version 450\n")


def test_mistakes_are_named(folder):
    (folder / "wide.comp").write_text(SOURCE, "utf-16")
    (folder / "empty.spv").touch()
    for shader, message in [
        ("shaders/blur.comp", "taken as a path, but .*blur.comp does not exist"),
        (folder, "Cannot read"),
        ("x" * 5000, "does not exist" if sys.platform == "win32" else "Cannot read"),
        (folder / "wide.comp", "save it as UTF-8"),
        (folder / "empty.spv", "empty.spv is not valid SPIR-V"),
        (SOURCE.encode(), "If it is GLSL, pass it as a str"),
        ("#version 450\nvoid\xa0main() {}", r"U\+00A0"),
        ("void main() {}", "#version 450"),
        ("", "#version 450"),
    ]:
        with pytest.raises(ShaderError, match=message):
            size(shader)
    with pytest.raises(ShaderError, match="another stage"):
        load(folder / "a.comp", "vertex")


def test_other_languages_are_recognised(folder):
    wgsl = "@compute @workgroup_size(1) fn main() { let a = 1; }"
    (folder / "a.wgsl").write_text(wgsl)
    for make in lambda: wgsl, lambda: folder / "a.wgsl", lambda: Shader(wgsl, language="wgsl"):
        with pytest.raises(UnsupportedError, match=r"WGSL.*naga"):
            size(make())
    with pytest.raises(ShaderError, match='language="slang"'):
        size("[numthreads(1, 1, 1)] void main() {}")
    with pytest.raises(UsageError, match="Did you mean 'hlsl'"):
        Shader("", language="hsls")


def test_defines():
    values = {"A": 3, "B": np.uint8(2), "C": True, "D": "(A + B)", "E": 0.5, "EMPTY": None}
    assert size(sized("D * 10 + C + int(E * 4) EMPTY"), defines=values) == 53
    assert [size(sized("N"), defines={"N": n}) for n in (1, 2, 1)] == [1, 2, 1]
    for defines in {"A B": 1}, {1: 1}, {"A": "1\n#define B"}, {"A": "1\\"}, {"A": float("nan")}, {"A": [1]}:
        with pytest.raises(UsageError, match="Can't define"):
            size(sized(1), defines=defines)
    with pytest.raises(TypeError, match="dict of macros"):
        size(sized(1), defines=["A"])


def test_include_folders_come_after_the_shaders_own(folder, tmp_path):
    (tmp_path / "size.glsl").write_text("#define SIZE 9")
    assert (size(SOURCE, include=folder), size(SOURCE, include=[tmp_path, str(folder)])) == (4, 9)
    assert size(folder / "a.comp", include=tmp_path) == 4
    (folder / "size.glsl").unlink()
    assert size(folder / "a.comp", include=tmp_path) == 9
    (folder / "size.glsl").write_text("#define SIZE 5")  # the cache knows where it looked in vain
    assert size(folder / "a.comp", include=tmp_path) == 5


def test_an_entry_point_of_another_name():
    source = "#version 450\nbuffer A { int a; }; buffer B { int b; }; void main() { a = 1; } void other() { b = 1; }"
    for entry, written in (None, "A"), ("other", "B"):
        assert [r.name for r in load(Shader(source, entry=entry), "compute").resources if r.writes] == [written]
    with pytest.raises(ShaderError, match=r"no compute entry point called `other`\. It has `main`"):
        load(Shader(load(source, "compute").code, entry="other"), "compute")


def test_the_systems_library_serves_where_the_package_has_none(tmp_path, monkeypatch):
    elsewhere = glsl.COMPILER._replace(subfolder="absent")
    monkeypatch.setattr(glsl, "COMPILER", elsewhere)
    assert size(sized(7)) == 7 and "pumice" not in tools.library(elsewhere).removeprefix(sys.prefix)
    monkeypatch.setattr(glsl, "COMPILER", elsewhere._replace(patterns=("libabsent.so",)))
    with pytest.raises(UnsupportedError, match=r"(?s)Linux.*macOS.*Windows"):
        size(sized(7))
    monkeypatch.setattr(glsl, "COMPILER", elsewhere._replace(subfolder="", patterns=("glsl.py",)))
    with pytest.raises(UnsupportedError, match="does not load"):
        size(sized(7))


def test_python_outlives_a_crash_or_a_hang_of_the_compiler(folder, monkeypatch):
    size(sized(1))
    worker = tools._idle[-1].popen
    with monkeypatch.context() as patch, pytest.raises(ShaderError, match=r"crashed on .*a\.comp"):
        patch.setattr(glsl, "decode", lambda *_: worker.kill() or "")  # in the middle of a compile
        size(folder / "a.comp")
    assert size(sized(2)) == 2
    monkeypatch.setattr(glsl, "COMPILER", glsl.COMPILER._replace(seconds=0.2))
    doubling = "".join(f"#define M{i} M{i + 1} M{i + 1}\n" for i in range(50)) + "#define M50\nM0"
    with pytest.raises(ShaderError, match=r"did not finish the compute shader in 0\.2 seconds"):
        size(sized(1, doubling))
    monkeypatch.setattr(glsl, "COMPILER", glsl.COMPILER._replace(seconds=30))
    assert size(sized(3)) == 3


def test_an_interrupted_compile_leaves_no_answer_for_the_next(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(glsl, "decode", interrupt)
        size(folder / "a.comp")
    assert size(sized(6)) == 6


def test_threads_compile_at_once():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda n: size(sized(n)), range(1, 20))) == list(range(1, 20))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_worker_alone():
    size(sized(1))
    workers = list(tools._idle)
    if not (child := os.fork()):
        os._exit(len(tools._idle))
    assert os.waitpid(child, 0)[1] == 0
    assert (size(sized(2)), tools._idle) == (2, workers)


def test_a_frozen_application_is_not_started_again(folder, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.delattr(tools, "_take")
    assert size(folder / "a.comp") == 4


def test_the_cache_stays_under_its_limit_and_keeps_what_is_used(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 200_000)
    cache.store("used", b"kept")
    (cache.folder() / "notes.txt").write_text("not an entry")
    for number in range(60):
        cache.store(str(number), bytes(10_000))
        for path in cache.folder().iterdir():  # file times are too coarse to tell these apart
            os.utime(path, (0, path.stat().st_mtime - 1))
        assert cache.fetch("used") == b"kept"
    assert sum(path.stat().st_size for path in cache.folder().iterdir()) < 200_000
    assert (cache.fetch("0"), bool(cache.fetch("59")), (cache.folder() / "notes.txt").exists()) == (None, True, True)


def test_the_cache_follows_includes_and_the_compiler(folder, runs, monkeypatch):
    (folder / "a.comp").write_text(SOURCE.replace("#include", "#inc\\\nlude \\\n"))
    assert (size(folder / "a.comp"), size(folder / "a.comp"), len(runs)) == (4, 4, 1)
    (folder / "size.glsl").write_text("#define SIZE 8")
    assert (size(folder / "a.comp"), len(runs)) == (8, 2)
    monkeypatch.setattr(tools, "identity", lambda compiler: "upgraded")
    assert (size(folder / "a.comp"), len(runs)) == (8, 3)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-4], lambda b: b[:99] + b"\xff" + b[100:]])
def test_a_corrupt_cache_is_mended(folder, runs, damage):
    size(folder / "a.comp")
    for entry in cache.folder().iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert (size(folder / "a.comp"), size(folder / "a.comp"), len(runs)) == (4, 4, 2)


def test_a_cache_that_cannot_be_written_costs_only_time(folder, monkeypatch):
    size(folder / "a.comp")
    entries = set(cache.folder().iterdir())
    for entry in entries:
        entry.unlink()
        entry.mkdir()  # unlike permissions, this stops root too
    assert (size(folder / "a.comp"), set(cache.folder().iterdir())) == (4, entries)
    monkeypatch.setenv("PUMICE_CACHE", str(folder / "a.comp/cache"))
    assert size(folder / "a.comp") == 4


def test_reflection_is_cached_as_plain_data(folder, monkeypatch):
    first = load(folder / "a.comp", "compute")
    with monkeypatch.context() as patch:
        patch.delattr(compiler, "reflect")
        assert vars(load(folder / "a.comp", "compute")) == vars(first)
    monkeypatch.setattr(cache, "fetch", lambda key: pickle.dumps(os.getcwd))
    assert vars(load(first.code, "compute"))["resources"] == first.resources


def test_concurrent_writers_leave_whole_entries():
    values = [bytes([i]) * 200_000 for i in range(4)]
    cache.store("key", values[0])

    def race(i):
        cache.store("key", values[i % 4])
        return cache.fetch("key")

    misses = [None] if sys.platform == "win32" else []  # there a file can't be opened while it is being replaced
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(race, range(100))) <= {*values, *misses}
    assert cache.fetch("key") in values
    assert (len(list(cache.folder().iterdir())), cache.fetch("another")) == (1, None)
