"""Compressed models unpack, and a small file can't ask for much."""

import sys
import tracemalloc

import DracoPy
import meshopt
import numpy as np
import pytest

import pumice
from pumice.viewer import gltf
from support.models import SQUARE, Model, data_uri, png

DRACO, MESHOPT = "KHR_draco_mesh_compression", "EXT_meshopt_compression"
FACES, COLORS = np.uint32([(0, 1, 2), (2, 1, 3)]), np.uint8([(255, 51, 0, 255)] * 4)


def draco_model():
    model, extra = Model(), {7: COLORS}
    data = DracoPy.encode(SQUARE, FACES, quantization_bits=16, preserve_order=True, generic_attributes=extra)
    (positions,) = (each["unique_id"] for each in DracoPy.decode(data).attributes if each["unique_id"] != 7)
    model.mesh(
        indices=model.add("accessors", componentType=5123, count=6, type="SCALAR"),
        mode=4,
        POSITION=model.add("accessors", componentType=5126, count=4, type="VEC3"),
        COLOR_0=model.add("accessors", componentType=5121, count=4, type="VEC4", normalized=True),
    )
    packed = {"bufferView": model.view(data), "attributes": {"POSITION": positions, "COLOR_0": 7}}
    model.json["meshes"][0]["primitives"][0]["extensions"] = {DRACO: packed}
    return model


def meshopt_model(name=MESHOPT):
    plain, model = Model(), Model()
    plain.mesh(indices=FACES.ravel(), mode=4, POSITION=SQUARE, COLOR_0=plain.accessor(COLORS, normalized=True))
    positions = meshopt.encode_filter_exp(SQUARE, 16)
    contents = [
        (COLORS, "ATTRIBUTES", "NONE"),
        (positions, "ATTRIBUTES", "EXPONENTIAL"),
        (FACES.ravel(), "TRIANGLES", "NONE"),
    ]
    for view, (array, mode, filter) in zip(plain.json["bufferViews"], contents, strict=True):
        index = model.view(meshopt.encode_gltf_buffer(array, mode))
        layout = {"count": len(array), "byteStride": array[0].nbytes, "mode": mode, "filter": filter}
        view |= {"buffer": 1, "extensions": {name: model.json["bufferViews"][index] | layout}}
    model.json, model.fallback = plain.json | {"buffers": [{"byteLength": len(plain.binary)}]}, plain.binary
    return model


def assert_is_the_square(shapes):
    (shape,) = shapes
    triangles = shape.mesh.vertices["position"][shape.mesh.indices].reshape(2, 3, 3)
    for got, wanted in zip(triangles, SQUARE[FACES], strict=True):  # meshopt may start a triangle at another corner
        assert any(np.allclose(np.roll(got, turn, 0), wanted, atol=1e-3) for turn in range(3))
    assert np.allclose(shape.mesh.vertices["tint"], (1, 0.2, 0, 1))


@pytest.mark.parametrize("make", [draco_model, meshopt_model, lambda: meshopt_model("KHR_meshopt_compression")])
def test_a_compressed_model(tmp_path, make):
    assert_is_the_square(gltf.read(make().save(tmp_path / "a.glb")))


@pytest.mark.parametrize(("make", "package"), [(draco_model, "DracoPy"), (meshopt_model, "meshopt")])
def test_a_missing_decoder_and_damaged_data_are_named(tmp_path, monkeypatch, make, package):
    model = make()
    model.binary = model.binary[:4] + bytes(len(model.binary) - 4)
    with pytest.raises(pumice.FileFormatError, match=r"damaged (Draco|meshopt) data"):
        gltf.read(model.save(tmp_path / "a.glb"))
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(pumice.UnsupportedError, match=f"pip install {package}"):
        gltf.read(tmp_path / "a.glb")


def test_a_plain_copy_needs_no_decoder(tmp_path, monkeypatch):
    model = meshopt_model()
    model.json["buffers"][0]["uri"] = data_uri(model.fallback)
    monkeypatch.setitem(sys.modules, "meshopt", None)
    assert_is_the_square(gltf.read(model.save(tmp_path / "a.glb")))


def zeros(model, count, type="VEC3", component=5126):
    return model.add("accessors", componentType=component, count=count, type=type)


def many_vertices(model):
    model.mesh(POSITION=zeros(model, 10**7))


def many_indices(model):
    model.mesh(indices=zeros(model, 10**9, "SCALAR", 5125))


def a_large_sparse_accessor(model):
    indices = {"bufferView": model.view(bytes(12)), "componentType": 5121}
    model.mesh(POSITION=zeros(model, 10**8))
    model.json["accessors"][0]["sparse"] = {"count": 1, "indices": indices, "values": {"bufferView": 0}}


def many_morph_targets(model):
    model.mesh(POSITION=zeros(model, 200_000), targets=[0] * 500)
    model.json["meshes"][0]["weights"] = [1] * 500


def many_instances(model):
    instancing = {"attributes": {"SCALE": zeros(model, 900_000)}}
    model.add("nodes", mesh=model.mesh(), extensions={"EXT_mesh_gpu_instancing": instancing})


def many_nodes_of_many_primitives(model):
    model.mesh()
    model.json["meshes"][0]["primitives"] *= 500
    model.json["nodes"] = [{"mesh": 0}] * 500


def a_meshopt_view_that_claims_much(model):
    model.json, model.binary = (packed := meshopt_model()).json, packed.binary
    model.json["bufferViews"][1]["extensions"][MESHOPT]["count"] = 10**8


def peak_bytes(run):
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "build",
    [
        many_vertices,
        many_indices,
        a_large_sparse_accessor,
        many_morph_targets,
        many_instances,
        many_nodes_of_many_primitives,
        a_meshopt_view_that_claims_much,
    ],
)
def test_a_small_file_that_asks_for_much_is_refused(tmp_path, build):
    build(model := Model())

    def refuse():
        with pytest.raises(pumice.FileFormatError, match="the limit for a model of"):
            gltf.read(model.save(tmp_path / "a.glb"))

    assert peak_bytes(refuse) < 200 << 20


def test_a_file_or_an_image_that_is_named_many_times_is_read_once(tmp_path):
    model = Model()
    (tmp_path / "b.bin").write_bytes(SQUARE.tobytes() + bytes(4 << 20))
    for n in range(1, 21):
        model.add("buffers", uri=f"{'./' * n}b.bin", byteLength=48)
        view = model.add("bufferViews", buffer=n, byteLength=48)
        positions = model.add("accessors", bufferView=view, componentType=5126, count=4, type="VEC3")
        model.mesh({"emissiveTexture": model.texture(png([[0]]))}, POSITION=positions)
    shapes = []
    assert peak_bytes(lambda: shapes.extend(gltf.read(model.save(tmp_path / "a.glb")))) < 8 << 20
    assert len(shapes) == 20 and len({shape.material.maps["emissive"].picture for shape in shapes}) == 1


def test_the_limit_grows_with_the_data(tmp_path):
    model, count = Model(), 1_300_000  # more than a small file may have
    model.mesh(POSITION=np.zeros((count, 3), "i2"), mode=0)
    assert len(gltf.read(model.save(tmp_path / "a.glb"))[0].mesh.vertices) == count
