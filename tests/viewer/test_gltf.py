"""Reading glTF, with no GPU."""

import copy
import math
import random

import numpy as np
import pytest

import pumice
from pumice.viewer import gltf
from support.lacking import symlink
from support.models import SQUARE, SQUARE_UV, Model, png


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def read(model, tmp_path):
    return lambda name="model.glb", **options: gltf.read(model.save(tmp_path / name, **options))


def positions(shape):
    return shape.mesh.vertices["position"] @ shape.transform[:3, :3].T + shape.transform[:3, 3]


@pytest.mark.parametrize("name", ["model.glb", "model.gltf"])
def test_nodes_compose_their_transforms(model, read, name):
    leaf = model.add("nodes", mesh=model.mesh(), matrix=[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 5, 0, 0, 1])
    quarter_turn = [0, 0, math.sqrt(0.5), math.sqrt(0.5)]
    root = model.add("nodes", children=[leaf], translation=[0, 0, 7], rotation=quarter_turn, scale=[2, 1, 1])
    model.add("scenes", nodes=[model.add("nodes", mesh=0)])
    model.json["scene"] = model.add("scenes", nodes=[root])
    (shape,) = read(name)
    assert np.allclose(positions(shape), [(-y, 2 * (x + 5), 7) for x, y, _ in SQUARE], atol=1e-5)


def test_without_a_scene_the_roots_show_and_without_nodes_the_meshes(model, read):
    model.mesh()
    assert len(read()) == 1
    model.add("nodes", mesh=0, children=[model.add("nodes", mesh=0)])
    first, second = read()
    assert first.mesh is second.mesh


def test_a_very_deep_tree(model, read):
    node = model.add("nodes", mesh=model.mesh())
    for _ in range(1500):
        node = model.add("nodes", children=[node], translation=[1, 0, 0])
    assert read()[0].transform[0, 3] == 1500


@pytest.mark.parametrize(
    ("mode", "topology", "indices"),
    [
        (0, "point_list", [3, 2, 1, 0]),
        (1, "line_list", [3, 2, 1, 0]),
        (2, "line_list", [3, 2, 2, 1, 1, 0, 0, 3]),
        (3, "line_list", [3, 2, 2, 1, 1, 0]),
        (4, "triangle_list", [3, 2, 1]),
        (5, "triangle_list", [3, 2, 1, 0, 1, 2]),
        (6, "triangle_list", [2, 1, 3, 1, 0, 3]),
    ],
)
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4"])
def test_every_mode_becomes_a_list(model, read, mode, topology, indices, dtype):
    model.mesh(indices=np.array([3, 2, 1, 0], dtype), mode=mode)
    (shape,) = read()
    assert (shape.mesh.topology, shape.mesh.indices.tolist()) == (topology, indices)
    assert shape.material.unlit == (mode < 4)


def test_interleaved_quantised_and_normalised_attributes(model, read):
    rows = np.zeros(4, [("position", "i2", 4), ("normal", "i1", 4), ("color", "u1", 4)])
    rows["position"][:, :3], rows["normal"], rows["color"] = SQUARE * 300, (-128, 0, 127, 9), (255, 51, 0, 9)
    shared = {"bufferView": model.view(rows.tobytes()[:-1], byteStride=16), "count": 4, "type": "VEC3"}
    model.mesh(
        POSITION=model.add("accessors", componentType=5122, **shared),
        NORMAL=model.add("accessors", componentType=5120, byteOffset=8, normalized=True, **shared),
        COLOR_0=model.add("accessors", componentType=5121, byteOffset=12, normalized=True, **shared),
    )
    model.json["extensionsRequired"] = ["KHR_mesh_quantization"]
    vertices = read()[0].mesh.vertices
    assert np.array_equal(vertices["position"], SQUARE * 300)
    assert np.allclose(vertices["normal"], (-1, 0, 1))
    assert np.allclose(vertices["tint"], (1, 0.2, 0, 1))


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_accessors(model, read, has_base):
    sparse = {
        "count": 2,
        "indices": {"bufferView": model.view(bytes([9, 1, 3])), "byteOffset": 1, "componentType": 5121},
        "values": {"bufferView": model.view(np.array([(7, 8, 9), (4, 5, 6)], "f4").tobytes())},
    }
    model.mesh(POSITION=model.accessor(SQUARE, sparse=sparse))
    if not has_base:
        del model.json["accessors"][0]["bufferView"]
    assert np.array_equal(positions(read()[0]), [SQUARE[0] * has_base, (7, 8, 9), SQUARE[2] * has_base, (4, 5, 6)])


def test_each_map_takes_its_own_coordinates_and_transform(model, read):
    texture = model.texture([[0]])
    # The extension's own example, which picks the lower left quarter.
    transform = {"offset": [0, 1], "rotation": math.pi / 2, "scale": [0.5, 0.5], "texCoord": 0}
    material = {
        "emissiveTexture": texture | {"texCoord": 2},
        "normalTexture": texture | {"texCoord": 1, "extensions": {"KHR_texture_transform": transform}},
    }
    model.mesh(material, TEXCOORD_0=SQUARE_UV, TEXCOORD_1=SQUARE_UV + 1, TEXCOORD_2=SQUARE_UV + 2)
    (shape,) = read()
    assert np.array_equal(shape.mesh.vertices["emissive_uv"], SQUARE_UV + 2)
    assert np.allclose(shape.mesh.vertices["normal_uv"], [(0, 1), (0.5, 1), (0, 0.5), (0.5, 0.5)], atol=1e-6)
    assert {slot: map.picture.srgb for slot, map in shape.material.maps.items()} == {"emissive": True, "normal": False}


def test_morph_weights_of_the_node_beat_those_of_the_mesh(model, read):
    mesh = model.mesh(targets=[np.ones((4, 3), "f4")])
    model.json["meshes"][mesh]["weights"] = [0.5]
    model.add("nodes", mesh=mesh)
    model.add("nodes", mesh=mesh, weights=[2])
    assert np.array_equal([positions(shape) for shape in read()], [SQUARE + 0.5, SQUARE + 2])


def test_a_skin_is_placed_by_its_joints_and_not_its_node(model, read):
    inverse = np.array([np.eye(4)] * 2, "f4")
    inverse[1, 3, 0] = -1
    joints = [model.add("nodes", translation=[0, 4, 0]), model.add("nodes", translation=[9, 0, 0])]
    skin = model.add("skins", joints=joints, inverseBindMatrices=model.accessor(inverse))
    mesh = model.mesh(JOINTS_0=np.array([(0, 1, 0, 0)] * 4, "u1"), WEIGHTS_0=np.array([(0.75, 0.25, 0, 0)] * 4, "f4"))
    model.add("nodes", mesh=mesh, skin=skin, translation=[100, 0, 0])
    assert np.allclose(positions(read()[0]), np.add(SQUARE, (2, 3, 0)))


def test_instances_and_hidden_nodes(model, read):
    instancing = {"attributes": {"TRANSLATION": model.accessor(np.array([(1, 0, 0), (2, 0, 0)], "f4"))}}
    model.add("nodes", mesh=model.mesh(), scale=[3, 3, 3], extensions={"EXT_mesh_gpu_instancing": instancing})
    model.add("nodes", children=[model.add("nodes", mesh=0)], extensions={"KHR_node_visibility": {"visible": False}})
    assert [shape.transform[0, 3] for shape in read()] == [3, 6]


@pytest.mark.parametrize("uri", ["sub/%E6%A8%A1%20型.bin", "sub/模 型.bin", "./sub\\模 型.bin", "sub/../sub/模 型.bin"])
def test_names_as_exporters_write_them(model, read, tmp_path, uri):
    model.mesh()
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/模 型.bin").write_bytes(model.binary)
    assert np.array_equal(positions(read("a.gltf", uri=uri)[0]), SQUARE)


def test_a_byte_order_mark_and_windows_line_ends(model, tmp_path):
    model.mesh()
    path = model.save(tmp_path / "a.gltf")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert np.array_equal(positions(gltf.read(path)[0]), SQUARE)


@pytest.mark.parametrize("kind", ["buffer", "image"])
@pytest.mark.parametrize(
    "uri",
    [
        "../data",
        "%2e%2e%2fdata",
        "..\\data",
        "{outside}",
        "file://{outside}",
        "https://a.invalid/data",
        "link",
        "up/data",
    ],
)
def test_nothing_outside_the_folder_is_read(model, read, tmp_path, kind, uri):
    outside, folder = tmp_path / "data", tmp_path / "folder"
    uri = uri.format(outside=outside)
    model.mesh({"emissiveTexture": model.texture([[0]])})
    outside.write_bytes(model.binary if kind == "buffer" else png([[0]]))
    folder.mkdir()
    if uri in ("link", "up/data"):
        symlink(folder / "link", outside)
        symlink(folder / "up", tmp_path)
    if kind == "image":
        model.json["images"] = [{"uri": uri}]
    with pytest.raises(pumice.FileFormatError, match="outside the model's folder"):
        read("folder/a.gltf", uri=uri if kind == "buffer" else None)


@pytest.mark.parametrize("uri", ["../shared/data", "{root}/shared/data", "link"])
def test_a_root_lets_uris_into_a_wider_folder_and_no_further(model, tmp_path, uri):
    model.mesh()
    for name in "models", "shared", "other":
        (tmp_path / name).mkdir()
    (tmp_path / "shared/data").write_bytes(model.binary)
    if uri == "link":
        symlink(tmp_path / "models/link", tmp_path / "shared/data")
    path = model.save(tmp_path / "models/a.gltf", uri.format(root=tmp_path))
    for root in tmp_path, tmp_path / "shared":
        assert np.array_equal(positions(gltf.read(path, root)[0]), SQUARE)
    for root in None, tmp_path / "other":
        with pytest.raises(pumice.FileFormatError, match=r"outside the model's folder.*--root"):
            gltf.read(path, root)


def test_a_name_with_a_percent_sign_that_was_not_encoded(model, read, tmp_path):
    model.mesh()
    (tmp_path / "a%20b.bin").write_bytes(model.binary)
    assert np.array_equal(positions(read("a.gltf", uri="a%20b.bin")[0]), SQUARE)


def test_a_primitive_keeps_only_the_vertices_that_it_uses(model, read):
    points = np.arange(30, dtype="f4").reshape(10, 3)
    model.mesh(indices=np.array([7, 2, 9], "u1"), mode=4, POSITION=points, targets=[points])
    model.json["meshes"][0]["weights"] = [1]
    mesh = read()[0].mesh
    assert len(mesh.vertices) == 3 and np.array_equal(mesh.vertices["position"][mesh.indices], 2 * points[[7, 2, 9]])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.", "Git LFS"),
        (b"\x89\xe9", "JSON breaks at line 1"),
        (b"[]", "wrong type"),
    ],
)
def test_a_file_that_is_no_model(tmp_path, data, message):
    (tmp_path / "a.glb").write_bytes(data)
    with pytest.raises(pumice.FileFormatError, match=message):
        gltf.read(tmp_path / "a.glb")


def test_versions(model, read):
    model.mesh()
    model.json["asset"] = {"version": "2.1"}
    assert read()
    for asset in {"version": "1.0"}, {"version": "2.1", "minVersion": "2.1"}:
        model.json["asset"] = asset
        with pytest.raises(pumice.UnsupportedError, match=f"is glTF {asset['version']}"):
            read()


def test_a_missing_file_is_named(model, read):
    model.mesh()
    with pytest.raises(pumice.FileFormatError, match=r"'gone\.bin', which is missing"):
        read("a.gltf", uri="gone.bin")


@pytest.mark.parametrize("children", [[[0]], [[1], [0]], [[], [2], [1]]])
def test_nodes_that_are_no_tree(model, read, children):
    for indices in children:
        model.add("nodes", mesh=model.mesh(), children=indices)
    model.add("scenes", nodes=[0])
    with pytest.raises(pumice.FileFormatError, match="cycle"):
        read()


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("accessors", {"count": 5}, r"accessors\[0\].*past the end"),
        ("accessors", {"count": 10**12}, "past the end"),
        ("accessors", {"byteOffset": -4}, "byteOffset is -4"),
        ("accessors", {"bufferView": -1}, r"bufferViews\[-1\] does not exist"),
        ("accessors", {"componentType": 1}, "1 is missing or unknown"),
        ("bufferViews", {"byteLength": 999}, "past the end of its buffer"),
        ("bufferViews", {"byteStride": 4}, "stride"),
        ("nodes", {"scale": [1, math.nan, 1]}, r"nodes\[0\].*scale"),
        ("nodes", {"mesh": 3}, r"meshes\[3\] does not exist"),
    ],
)
def test_damage_is_named(model, read, kind, change, message):
    model.add("nodes", mesh=model.mesh(indices=np.arange(4, dtype="u2")))
    model.json[kind][0] |= change
    with pytest.raises(pumice.FileFormatError, match=rf"model\.glb.*{message}"):
        read()


@pytest.mark.parametrize("name", ["a.glb", "a.gltf"])
def test_a_file_cut_anywhere(model, tmp_path, name):
    model.mesh()
    path = model.save(tmp_path / name)
    data = path.read_bytes()
    for length in range(0, len(data), 7):
        path.write_bytes(data[:length])
        with pytest.raises(pumice.FileFormatError):
            gltf.read(path)


def test_any_value_in_any_place_reads_or_raises_our_own_error(model, read):
    material = {"pbrMetallicRoughness": {"baseColorTexture": model.texture([[0]]), "baseColorFactor": [1, 1, 1, 1]}}
    mesh = model.mesh(material, np.arange(4, dtype="u1"), targets=[SQUARE], TEXCOORD_0=SQUARE_UV, NORMAL=SQUARE)
    leaf = model.add("nodes", mesh=mesh, weights=[1], rotation=[0, 0, 0, 1])
    model.json["scene"] = model.add("scenes", nodes=[model.add("nodes", children=[leaf])])
    whole, chance, outcomes = model.json, random.Random(1), set()
    for _ in range(600):
        model.json = parent = copy.deepcopy(whole)
        while True:
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not isinstance(parent[key], dict | list) or chance.random() < 0.15:
                break
            parent = parent[key]
        parent[key] = chance.choice(
            [None, -1, 0, 1, 2, 1.5, 1e300, 10**30, math.inf, "x", [], [[]], {}, {"a": 1}, True]
        )
        try:
            outcomes.add(bool(read()))
        except (pumice.FileFormatError, pumice.UnsupportedError):
            outcomes.add(False)
    assert outcomes == {True, False}
