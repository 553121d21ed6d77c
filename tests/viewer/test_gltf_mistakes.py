"""Models that break the specification in small ways, or use extensions that the viewer lacks, still show."""

import numpy as np
import pytest

import pumice
from pumice.viewer import gltf
from support.models import SQUARE, SQUARE_UV, Model

FACING, TANGENTS = np.float32([(0, 0, 1)] * 4), np.float32([(1, 0, 0, 1)] * 4)


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def read(model, tmp_path):
    """The only shape, and the line of what was ignored."""

    def read():
        lines = []
        (shape,) = gltf.read(model.save(tmp_path / "model.glb"), report=lines.append)
        assert len(lines) <= 1
        return shape, "".join(lines)

    return read


def corners(shape):
    return shape.mesh.vertices["position"][shape.mesh.indices] @ shape.transform[:3, :3].T + shape.transform[:3, 3]


def spoiled(array, value):
    array = array.copy()
    array[0] = value
    return array


def test_a_sound_model_gets_no_line(model, read):
    model.mesh({"normalTexture": model.texture([[0]])}, NORMAL=FACING, TANGENT=TANGENTS, TEXCOORD_0=SQUARE_UV)
    model.json["extensionsUsed"] = ["KHR_materials_unlit"]
    assert read()[1] == ""


@pytest.mark.parametrize(
    "name",
    [
        "KHR_lights_punctual",
        "KHR_materials_transmission",
        "KHR_materials_variants",
        "KHR_techniques_webgl",
        "KHR_animation_pointer",
        "KHR_xmp_json_ld",
        "EXT_lights_image_based",
        "EXT_texture_astc",
        "MSFT_packing_occlusionRoughnessMetallic",
        "CESIUM_RTC",
    ],
)
def test_a_required_extension_that_leaves_the_shapes_alone(model, read, name):
    model.mesh()
    model.json["extensionsRequired"] = [name]
    assert read()[1] == name


def test_an_unknown_extension_is_refused_only_if_it_is_required(model, read):
    model.mesh()
    model.json["extensionsUsed"] = ["ACME_mesh_folding", "a\n\x1b[2J"]
    assert read()[1] == r"ACME_mesh_folding, a\n\x1b[2J"
    model.json["extensionsRequired"] = ["KHR_materials_unlit", "ACME_mesh_folding"]
    with pytest.raises(pumice.UnsupportedError, match="requires ACME_mesh_folding,"):
        read()


@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
def test_a_position_that_is_not_finite_costs_its_triangles(model, read, value):
    model.mesh(POSITION=spoiled(SQUARE, value))
    shape, ignored = read()
    assert np.array_equal(corners(shape), SQUARE[[3, 2, 1]]) and abs(shape.mesh.vertices["position"]).max() == 1
    assert ignored == "positions that are not finite"


@pytest.mark.parametrize("indices", [np.uint8([0, 1, 4, 0, 1, 2]), np.int16([0, 1, -1, 0, 1, 2])])
def test_an_index_out_of_range_costs_its_triangle(model, read, indices):
    model.mesh(indices=indices, mode=4)
    shape, ignored = read()
    assert np.array_equal(corners(shape), SQUARE[:3]) and ignored == "indices past the last vertex"


@pytest.mark.parametrize(
    ("name", "values", "field", "wanted"),
    [
        ("TANGENT", spoiled(TANGENTS, np.nan), "tangent", 0 * TANGENTS),
        ("TANGENT", spoiled(TANGENTS, (0, 0, 0, 1)), "tangent", 0 * TANGENTS),
        ("TANGENT", FACING, "tangent", 0 * TANGENTS),
        ("NORMAL", spoiled(FACING, np.nan), "normal", spoiled(FACING, 0)),
        ("NORMAL", FACING[:3], "normal", 0 * FACING),
        ("COLOR_0", spoiled(TANGENTS, np.nan), "tint", spoiled(TANGENTS, 1)),
        ("TEXCOORD_0", spoiled(SQUARE_UV + 1, -np.inf), "emissive_uv", spoiled(SQUARE_UV + 1, 0)),
    ],
)
def test_a_bad_attribute_is_named_and_left_out(model, read, name, values, field, wanted):
    model.mesh({"emissiveTexture": model.texture([[0]])}, **{"NORMAL": FACING, name: values})
    shape, ignored = read()
    assert np.array_equal(shape.mesh.vertices[field], wanted) and name in ignored


def test_attributes_that_are_too_wide_too_long_or_not_marked_as_normalised(model, read):
    material = {"emissiveTexture": model.texture([[0]])}
    model.mesh(material, TEXCOORD_0=SQUARE, NORMAL=np.tile(FACING, (2, 1)), COLOR_0=np.uint8([(255, 51, 0, 255)] * 4))
    vertices = read()[0].mesh.vertices
    assert np.array_equal(vertices["emissive_uv"], SQUARE[:, :2]) and np.array_equal(vertices["normal"], FACING)
    assert np.allclose(vertices["tint"], (1, 0.2, 0, 1))


@pytest.mark.parametrize(
    ("joints", "weights", "shift"),
    [
        ((0, 1, 0, 0), (0.3, 0.1, 0, 0), (2, 3, 0)),
        ((0, 1, 0, 0), (3, 1, 0, 0), (2, 3, 0)),
        ((1, 0, 0, 0), (0, 0, 0, 0), (8, 0, 0)),
        ((1, 0, 0, 0), (np.nan, 0, 0, 0), (8, 0, 0)),
        ((0, 255, 255, 255), (1, 0, 0, 0), (0, 4, 0)),
        ((0, 9, 0, 0), (0.5, 0.5, 0, 0), (0, 4, 0)),
    ],
)
def test_skin_weights_are_made_to_sum_to_one(model, read, joints, weights, shift):
    skin = model.add("skins", joints=[model.add("nodes", translation=place) for place in ([0, 4, 0], [8, 0, 0])])
    model.add("nodes", mesh=model.mesh(JOINTS_0=np.uint8([joints] * 4), WEIGHTS_0=np.float32([weights] * 4)), skin=skin)
    assert np.allclose(corners(read()[0])[:3], SQUARE[:3] + shift, atol=1e-5)


def test_a_far_off_skeleton_keeps_its_precision(model, read):
    mesh = model.mesh(JOINTS_0=np.zeros((4, 4), "u1"), WEIGHTS_0=np.float32([(1, 0, 0, 0)] * 4))
    model.add("nodes", mesh=mesh, skin=model.add("skins", joints=[model.add("nodes", translation=[3e8, 0, 0])]))
    assert np.array_equal(corners(read()[0])[:3] - (3e8, 0, 0), SQUARE[:3])


def test_a_skinned_node_whose_mesh_has_no_joints_is_placed_as_a_plain_one(model, read):
    model.add("nodes", mesh=model.mesh(), skin=model.add("skins", joints=[0]), translation=[5, 0, 0])
    shape, ignored = read()
    assert np.array_equal(corners(shape)[:3] - (5, 0, 0), SQUARE[:3]) and ignored == "an invalid skin"


def test_a_material_keeps_what_is_sound(model, read):
    pbr = {"baseColorFactor": [1, 0.5, 0], "baseColorTexture": {"index": -1}, "metallicFactor": None}
    material = {"pbrMetallicRoughness": pbr, "emissiveFactor": [0, 1, 0, 1], "alphaMode": "blend"}
    model.mesh(material | {"emissiveTexture": model.texture([[0]], wrapS=7, minFilter=0)})
    shape, ignored = read()
    assert (shape.material.color, shape.material.emissive, shape.material.metallic) == ((1, 0.5, 0, 1), (0, 1, 0), 1)
    assert shape.material.blend and list(shape.material.maps) == ["emissive"]
    assert ignored == "an invalid texture, an invalid sampler"


def test_a_material_that_does_not_exist(model, read):
    model.mesh()
    model.json["meshes"][0]["primitives"][0]["material"] = -1
    assert read()[1] == "an invalid material"


def test_a_node_that_is_listed_twice_shows_once(model, read):
    leaf = model.add("nodes", mesh=model.mesh(), rotation=[0, 0, 0, 0])
    parent = model.add("nodes", children=[leaf, float(leaf)], translation=[1, 0, 0])
    model.add("scenes", nodes=[leaf, parent])
    shape, ignored = read()
    assert np.array_equal(corners(shape)[:3] - (1, 0, 0), SQUARE[:3]) and ignored == "a node's second parent"


def test_a_name_in_latin_1_and_a_miscounted_buffer(model, tmp_path):
    model.add("nodes", mesh=model.mesh(), name="caf?")
    text = model.save(tmp_path / "a.gltf").read_bytes().replace(b"caf?", b"caf\xe9")
    (tmp_path / "a.gltf").write_bytes(b'"byteLength": 50'.join(text.rsplit(b'"byteLength": 48', 1)))
    assert np.array_equal(corners(gltf.read(tmp_path / "a.gltf")[0])[:3], SQUARE[:3])
