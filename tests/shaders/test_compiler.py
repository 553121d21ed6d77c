import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pumice.errors import ShaderError, UnsupportedError
from pumice.shaders import cache, tools
from pumice.shaders.compiler import load

SOURCE = '#version 450\n#include "size.glsl"\nlayout(local_size_x = SIZE) in;\nbuffer B { int b; };\nvoid main() {}\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "my 着色器"
    folder.mkdir()
    (folder / "size.glsl").write_text("#define SIZE 4")
    (folder / "a.comp").write_text(SOURCE)
    monkeypatch.setenv("PUMICE_CACHE", str(tmp_path / "缓 存"))
    return folder


@pytest.fixture(params=["glslc", "glslangValidator"])
def compiler(request, monkeypatch):
    find = tools.find
    monkeypatch.setattr(tools, "find", lambda name: find(name) if name == request.param else None)


@pytest.fixture
def runs(monkeypatch):
    calls, run = [], tools.run
    monkeypatch.setattr(tools, "run", lambda *arguments: calls.append(arguments) or run(*arguments))
    return calls


def size(shader):
    return load(shader, "compute").local_size({})[0]


def test_every_kind_of_shader(folder, compiler, monkeypatch):
    module = load(folder / "a.comp", "compute")
    assert (module.label, module.resources[0].name) == ("a.comp", "B")
    (folder / "a.bin").write_bytes(module.code)
    monkeypatch.chdir(folder)
    for shader in "a.comp", SOURCE, "\n\n    " + SOURCE, module.code, memoryview(module.code), "a.bin":
        assert size(shader) == 4
    with pytest.raises(TypeError, match="not NoneType"):
        load(None, "compute")


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-8", "\r"), ("cp1252", "\n"), ("gbk", "\r\n")]
)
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


def test_an_include_bomb_is_refused(folder):
    for i in range(40):
        (folder / f"{i}.glsl").write_text(f'#include "{i + 1}.glsl"\n' * 2)
    with pytest.raises(ShaderError, match="over 4096 includes"):
        size(folder / "0.glsl")


def test_an_error_shows_file_line_and_source(folder, compiler):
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
        ("x" * 5000, "Cannot read"),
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


def test_where_compilers_are_sought(folder, tmp_path, monkeypatch):
    glslc = shutil.which("glslc")
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("VULKAN_SDK", raising=False)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    with pytest.raises(UnsupportedError, match=r"(?s)Linux.*macOS.*Windows"):
        size(folder / "a.comp")
    (folder / "a.slang").touch()
    with pytest.raises(UnsupportedError, match="needs slangc"):
        size(folder / "a.slang")
    monkeypatch.setenv("VULKAN_SDK", str(Path(glslc).parent.parent))
    assert size(folder / "a.comp") == 4


def test_the_cache_follows_includes_and_the_compiler(folder, runs, monkeypatch):
    assert (size(folder / "a.comp"), size(folder / "a.comp"), len(runs)) == (4, 4, 1)
    (folder / "size.glsl").write_text("#define SIZE 8")
    assert (size(folder / "a.comp"), len(runs)) == (8, 2)
    monkeypatch.setattr(tools, "identity", lambda program: "upgraded")
    assert (size(folder / "a.comp"), len(runs)) == (8, 3)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-4], lambda b: b[:99] + b"\xff" + b[100:]])
def test_a_corrupt_cache_is_mended(folder, runs, damage):
    size(folder / "a.comp")
    [entry] = cache.folder().iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert (size(folder / "a.comp"), size(folder / "a.comp"), len(runs)) == (4, 4, 2)


def test_a_cache_that_cannot_be_written_costs_only_time(folder, monkeypatch):
    size(folder / "a.comp")
    [entry] = cache.folder().iterdir()
    entry.unlink()
    entry.mkdir()  # unlike permissions, this stops root too
    assert (size(folder / "a.comp"), list(cache.folder().iterdir())) == (4, [entry])
    monkeypatch.setenv("PUMICE_CACHE", str(folder / "a.comp/cache"))
    assert size(folder / "a.comp") == 4


def test_concurrent_writers_leave_whole_entries():
    values = [bytes([i]) * 200_000 for i in range(4)]
    cache.store("key", values[0])

    def race(i):
        cache.store("key", values[i % 4])
        return cache.fetch("key")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(race, range(100))) <= set(values)
    assert (len(list(cache.folder().iterdir())), cache.fetch("another")) == (1, None)
