"""What glTF models look like. Most tests put several squares side by side, and look at the middle of each."""

import numpy as np
import pytest
from PIL import Image

from pumice import files, formats, viewer
from pumice.viewer import gltf, studio
from pumice.viewer.renderer import Renderer
from support.models import SQUARE, SQUARE_UV, Model, data_uri, png

SIZE = (160, 90)
RED, GREEN, BLUE = [1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 1]
FACING = np.array([(0, 0, 1)] * 4, "f4")
HALF_TURN = [0, 1, 0, 0]


def paint(color=(1, 1, 1, 1), texture=None, *, unlit=False, **more):
    pbr = {"baseColorFactor": color, "metallicFactor": 0} | ({"baseColorTexture": texture} if texture else {})
    return {"pbrMetallicRoughness": pbr, "extensions": {"KHR_materials_unlit": {}} if unlit else {}} | more


class Row(Model):
    """A model whose nodes stand 3 apart."""

    def put(self, mesh, slot, z=0, **node):
        self.add("nodes", mesh=mesh, translation=[3 * slot, 0, z], **node)

    def look(self, gpu, folder):
        """A function from a point in front of a slot to the colour there."""
        path = self.save(folder / "model.glb")
        pixels = viewer.render(gpu, [path], SIZE).read()[..., :3].astype(int)
        shapes, aspect = gltf.read(path), SIZE[0] / SIZE[1]
        scene = studio.stage(shapes, aspect)
        to_clip = scene.camera.view_projection(aspect) @ scene.shapes[0].transform @ np.linalg.inv(shapes[0].transform)

        def at(slot, x=0, y=0, z=0, reach=0):
            clip = to_clip @ (3 * slot + x, y, z, 1)
            column, row = ((clip[:2] / clip[3] + 1) / 2 * SIZE).astype(int)
            return pixels[row - reach : row + reach + 1, column - reach : column + reach + 1].max((0, 1))

        return at


@pytest.fixture
def row():
    return Row()


def hue(color):
    """The channels that are bright."""
    return "".join(letter for letter, value in zip("rgb", color, strict=True) if value > 145)


def test_bare_mirrored_and_double_sided_meshes_are_lit_and_right_side_out(gpu, row, tmp_path):
    bare, smooth = row.mesh(paint(RED)), row.mesh(paint(RED), NORMAL=FACING)
    row.put(bare, 0)
    row.put(smooth, 1, scale=[-1, 1, 1])
    row.put(bare, 2, scale=[1, -1, 1])
    row.put(row.mesh(paint(RED, doubleSided=True), NORMAL=FACING), 3, rotation=HALF_TURN)
    row.put(smooth, 4, rotation=HALF_TURN)
    row.put(smooth, 5, scale=[1, 1, -1])
    at = row.look(gpu, tmp_path)
    assert [hue(at(slot)) for slot in range(6)] == ["r", "r", "r", "r", "", ""]
    assert np.ptp([at(slot)[0] for slot in (1, 2, 3)]) < 10


def test_alpha_modes(gpu, row, tmp_path):
    faint = row.texture([[(0, 255, 0, 100)]])
    modes = [{}, {"alphaMode": "MASK"}, {"alphaMode": "MASK", "alphaCutoff": 0.3}, {"alphaMode": "BLEND"}]
    for slot, mode in enumerate(modes):
        row.put(row.mesh(paint(texture=faint, unlit=True, **mode)), slot, z=0.2)
        row.put(row.mesh(paint(RED, unlit=True)), slot)
    # The nearer of these comes first in the file.
    row.put(row.mesh(paint([0, 0, 1, 0.95], unlit=True, alphaMode="BLEND")), 4, z=0.4)
    row.put(row.mesh(paint([1, 0, 0, 0.95], unlit=True, alphaMode="BLEND")), 4, z=-0.4)
    at = row.look(gpu, tmp_path)
    assert [hue(at(slot)) for slot in range(5)] == ["g", "r", "g", "rg", "b"]


def test_the_opaque_part_of_a_blended_mesh_hides_the_rest_of_it(gpu, row, tmp_path):
    near_then_far = np.concatenate([SQUARE + np.float32((0, 0, 0.3)), SQUARE])
    indices, colors = np.array([0, 1, 2, 2, 1, 3, 4, 5, 6, 6, 5, 7], "u1"), np.array([GREEN] * 4 + [RED] * 4, "f4")
    row.put(row.mesh(paint(unlit=True, alphaMode="BLEND"), indices, 4, POSITION=near_then_far, COLOR_0=colors), 0)
    assert hue(row.look(gpu, tmp_path)(0)) == "g"


def test_textures_are_upright_and_wrap_as_their_samplers_say(gpu, row, tmp_path):
    quarters = [[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]]
    for slot, wrap in enumerate([10497, 33648, 33071]):
        material = paint(texture=row.texture(quarters, wrapS=wrap), unlit=True)
        row.put(row.mesh(material, TEXCOORD_0=SQUARE_UV + np.float32((1, 0))), slot)
    at = row.look(gpu, tmp_path)
    seen = [[hue(at(slot, x, y)) for y in (0.5, -0.5) for x in (-0.5, 0.5)] for slot in range(3)]
    assert seen == [["r", "g", "b", "rg"], ["g", "r", "rg", "b"], ["g", "g", "rg", "rg"]]


def test_normal_maps_tilt_the_same_way_with_and_without_tangents(gpu, row, tmp_path):
    # The sun is up and to the left. The texels lean left, right, up and down.
    leaning = row.texture([[(37, 128, 218), (218, 128, 218)], [(128, 218, 218), (128, 37, 218)]])
    material = paint([0.4, 0.4, 0.4, 1], normalTexture=leaning)
    given = row.mesh(material, NORMAL=FACING, TEXCOORD_0=SQUARE_UV, TANGENT=np.array([(1, 0, 0, 1)] * 4, "f4"))
    derived = row.mesh(material, TEXCOORD_0=SQUARE_UV)
    for slot, (mesh, mirror) in enumerate([(given, 1), (derived, 1), (given, -1), (derived, -1)]):
        row.put(mesh, slot, scale=[mirror, 1, 1])
    at = row.look(gpu, tmp_path)
    for slot in range(4):
        left, right, up, down = (at(slot, x, y)[0] for y in (0.5, -0.5) for x in (-0.5, 0.5))
        assert left > right + 20
        assert at(slot, 0.5 if slot > 1 else -0.5, -0.5)[0] == max(up, down) > min(up, down) + 20


def test_vertex_colours_and_the_other_maps(gpu, row, tmp_path):
    grey = [0.3, 0.3, 0.3, 1]
    strong = {"KHR_materials_emissive_strength": {"emissiveStrength": 10}}
    glow = {"emissiveTexture": row.texture([[(0, 0, 255)]]), "emissiveFactor": [0.08] * 3, "extensions": strong}
    surfaces = [row.texture([[(0, 255, 0)]]), row.texture([[(0, 0, 255)]])]
    row.put(row.mesh(paint(grey)), 0)
    row.put(row.mesh(paint(grey, occlusionTexture=row.texture([[(0, 255, 255)]]))), 1)
    for slot, surface in enumerate(surfaces, 2):
        row.put(
            row.mesh({"pbrMetallicRoughness": {"baseColorFactor": grey, "metallicRoughnessTexture": surface}}), slot
        )
    row.put(row.mesh(paint([0, 0, 0, 1]) | glow), 4)
    row.put(row.mesh(paint(), COLOR_0=np.array([GREEN] * 4, "f4")), 5)
    at = row.look(gpu, tmp_path)
    assert at(1)[0] < at(0)[0] - 15
    assert at(3)[0] < at(2)[0] - 30  # a mirror shows the dark floor, and no sun
    assert (hue(at(4)), hue(at(5))) == ("b", "g")


def test_a_mask_lets_the_sun_through(gpu, row, tmp_path):
    for slot, alpha in enumerate((1, 0.2)):
        row.put(row.mesh(paint()), slot)
        awning = SQUARE * np.float32(0.5) + np.float32((-0.75, 1.25, 1))
        row.put(row.mesh(paint([1, 1, 1, alpha], alphaMode="MASK"), POSITION=awning), slot)
    at = row.look(gpu, tmp_path)
    assert at(0)[0] < at(1)[0] - 40


def test_the_unseen_back_of_a_surface_casts_no_shadow(gpu, row, tmp_path):
    for slot, double_sided in enumerate((True, False)):
        row.put(row.mesh(paint()), slot)
        awning = SQUARE[[0, 2, 1, 3]] * np.float32(0.5) + np.float32((-0.75, 1.25, 1))
        row.put(row.mesh(paint(doubleSided=double_sided), POSITION=awning), slot)
    at = row.look(gpu, tmp_path)
    assert at(0)[0] < at(1)[0] - 40


def test_a_basis_texture(gpu, row, tmp_path, corpus):
    image = row.add("images", uri=data_uri((corpus / "ktx2/ktx_document_basis.ktx2").read_bytes()))
    texture = {"index": row.add("textures", extensions={"KHR_texture_basisu": {"source": image}})}
    row.json["extensionsRequired"] = ["KHR_texture_basisu"]
    row.put(row.mesh(paint(texture=texture, unlit=True, alphaMode="MASK"), TEXCOORD_0=SQUARE_UV), 0)
    at = row.look(gpu, tmp_path)
    assert [hue(at(0, 0, -0.6)), hue(at(0, -0.95, 0.5))] == ["rgb", ""]  # a white page with a clear margin


def test_points_and_lines(make_gpu, row, tmp_path):
    gpu = make_gpu()  # with no shadow pipeline from an earlier test
    row.put(row.mesh(paint(RED), mode=0), 0)
    row.put(row.mesh(paint(GREEN), mode=3), 1)
    at = row.look(gpu, tmp_path)
    assert [hue(at(0, 1, 1, reach=1)), hue(at(0)), hue(at(1, reach=1)), hue(at(1, 0, 0.8))] == ["r", "", "g", ""]


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e5, 3e8)])
def test_any_size_and_place_is_framed_alike(gpu, tmp_path, scale, shift):
    def picture(**node):
        model = Model()
        model.add("nodes", mesh=model.mesh(paint(RED)), **node)
        return viewer.render(gpu, [model.save(tmp_path / "a.glb")], SIZE).read().astype(int)

    plain = picture()
    assert np.abs(picture(scale=[scale] * 3, translation=[shift, 0, 0]) - plain).mean() < 0.1
    rows = np.flatnonzero((plain[..., 0] > plain[..., 1] + 80).any(1))
    assert 0 < rows[0] < 15 and SIZE[1] - 15 < rows[-1] < SIZE[1] - 1


@pytest.fixture
def square(gpu, tmp_path):
    """Renders one square. `material` makes its material from a function that adds a texture."""

    def picture(material, **attributes):
        model = Model()
        model.mesh(material(model.texture), **{"NORMAL": FACING, "TEXCOORD_0": SQUARE_UV} | attributes)
        return viewer.render(gpu, [model.save(tmp_path / "a.glb")], (48, 48)).read()[..., :3].astype(int)

    return picture


def ktx2(folder, format, texels, **more):
    texels = np.array(texels, formats.info(format).dtype)
    size = (*texels.shape[1::-1], 1)
    files.write(folder / "t.ktx2", files.Texture(formats.info(format), size, levels=[texels[None]], **more))
    return (folder / "t.ktx2").read_bytes()


def test_vertices_far_from_their_origin(square):
    far = square(lambda _: paint(RED), POSITION=SQUARE + np.float32((6e6, -4e6, 5e6)))
    assert abs(far - square(lambda _: paint(RED))).max() <= 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_does_not_turn_a_texture(square, kind):
    pixels, exif = np.zeros((16, 16, 3)), Image.Exif()
    pixels[:8, :, 0], exif[0x112] = 255, 3
    tagged = square(lambda texture: paint(texture=texture(png(pixels, kind, exif=exif)), unlit=True))
    assert (hue(tagged[14, 24]), hue(tagged[34, 24])) == ("r", "")


def test_normal_maps_of_two_channels(square, tmp_path):
    def leaning(picture):
        return square(lambda texture: paint([0.4, 0.4, 0.4, 1], normalTexture=texture(picture)))

    wanted = leaning([[(64, 191, 218)]])
    assert abs(wanted - leaning([[(128, 128, 255)]]))[24, 24, 0] > 10
    unsigned, signed = ktx2(tmp_path, "r8g8_unorm", [[(64, 191)]]), ktx2(tmp_path, "r8g8_snorm", [[(-63, 63)]])
    for picture in unsigned, signed, [[(64, 191, 0)]], [[(64, 191)]]:
        assert abs(leaning(picture) - wanted).max() <= 2


def test_specular_glossiness_looks_like_its_metallic_roughness_twin(square):
    def glossy(**pbr):
        return {"extensions": {"KHR_materials_pbrSpecularGlossiness": pbr}}

    def plain(color, metallic, roughness):
        pbr = {"baseColorFactor": [*color, 1], "metallicFactor": metallic, "roughnessFactor": roughness}
        return square(lambda _: {"pbrMetallicRoughness": pbr})

    dull = {"specularFactor": [0.04] * 3, "glossinessFactor": 0.25}
    plastic = square(lambda texture: glossy(diffuseTexture=texture([[(255, 0, 0)]]), **dull))
    assert abs(plastic - plain((0.96, 0, 0), 0, 0.75)).max() <= 2
    gold = [[(255, 188, 0, 153)]]  # sRGB, with the glossiness in alpha
    metal = square(lambda texture: glossy(specularGlossinessTexture=texture(gold), glossinessFactor=0.5))
    assert abs(metal - plain((1, 0.503, 0), 1, 0.7)).max() <= 2


@pytest.mark.parametrize(
    ("format", "texels", "swizzle"),
    [("r32g32b32a32_sfloat", [(1, 0, 0, 1), (0, 0.25, 1, 1)], "rgba"), ("r32_sfloat", [(0.1,), (0.9,)], "rrr1")],
)
def test_a_format_that_the_device_does_not_filter(gpu, square, tmp_path, monkeypatch, format, texels, swizzle):
    picture = ktx2(tmp_path, format, [texels] * 2, swizzle=swizzle)
    wanted = square(lambda texture: paint(texture=texture(picture)))
    supports, add_image, used = type(gpu).supports, Renderer.add_image, []
    monkeypatch.setattr(
        type(gpu), "supports", lambda gpu, format, *uses: "32" not in format and supports(gpu, format, *uses)
    )
    monkeypatch.setattr(Renderer, "add_image", lambda *all: (used.append(all[-1].format), add_image(*all)))
    assert abs(square(lambda texture: paint(texture=texture(picture))) - wanted).max() <= 1
    assert used == ["r16g16b16a16_sfloat"]


def test_many_instances_are_all_in_the_picture(gpu, tmp_path):
    model, places = Model(), np.float32([(3 * x, 3 * y, 0) for x in range(6) for y in range(4)])
    instancing = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": model.accessor(places)}}}
    model.add("nodes", mesh=model.mesh(paint(RED, unlit=True)), extensions=instancing)
    pixels = viewer.render(gpu, [model.save(tmp_path / "a.glb")], SIZE).read().astype(int)
    rows = np.flatnonzero((pixels[..., 0] > pixels[..., 1] + 80).any(1))
    assert 0 < rows[0] < 15 and SIZE[1] - 15 < rows[-1] < SIZE[1] - 1


def test_the_public_models(gpu, corpus):
    paths = [path for path in sorted((corpus / "gltf").rglob("*")) if gltf.is_model(path)]
    assert paths
    for path in paths:
        pixels = viewer.render(gpu, [path], SIZE).read()[..., :3].astype(int)
        assert (np.abs(pixels - pixels[:, :1]).max(2) > 40).mean() > 0.02, path
