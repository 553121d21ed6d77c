"""The validation layer's best-practices checks have nothing to say about the demo."""

from pumice import viewer


def test_the_demo_follows_best_practices(simulated, monkeypatch):
    monkeypatch.setenv("VK_VALIDATION_VALIDATE_BEST_PRACTICES", "1")
    monkeypatch.setattr(viewer.cubes, "TILES", 3)
    monkeypatch.setattr(viewer.cubes, "REACH", 2)
    assert viewer.render(simulated.device(), [], (64, 36)).read().std() > 10
