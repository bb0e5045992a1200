import shutil

import huggingface_hub
import pytest

from kohate import KohateError
from kohate_core.encoders import hub
from kohate_core.encoders.hub import STARTER, locate, model_identity


class ProxyError(Exception):
    """Like the HTTP library's own, it is neither an OSError nor a ValueError."""


class PretendHub:
    def __init__(self, source, cache):
        self.source, self.cache, self.fails_at = source, cache, ""
        cache.mkdir()

    def __call__(self, repository, *, allow_patterns, local_files_only=False, **options):
        for file in (file for pattern in allow_patterns for file in self.source.glob(pattern)):
            if local_files_only and not (self.cache / file.name).exists():
                raise FileNotFoundError("not in the cache")
            if not local_files_only:
                if file.match(self.fails_at or "nothing"):
                    raise ProxyError("407 Proxy Authentication Required\nmore")
                shutil.copy(file, self.cache)
        return self.cache


@pytest.fixture
def remote(tmp_path, tiny, monkeypatch):
    pretend = PretendHub(shutil.copytree(tiny("bert"), tmp_path / "hub"), tmp_path / "cache")
    monkeypatch.setattr(huggingface_hub, "snapshot_download", pretend)
    monkeypatch.setattr(hub, "_download", hub._download.__wrapped__)
    return pretend


@pytest.mark.parametrize("fails_at", ["*", "*.safetensors"])
def test_a_failed_download_gives_a_message_and_a_cached_model_is_still_used(remote, fails_at, caplog):
    remote.fails_at = fails_at
    with pytest.raises(KohateError, match=r"could not be downloaded \(407 Proxy.*Required\).*--model"):
        locate("someone/model")
    remote.fails_at = ""
    locate("someone/model")
    remote.fails_at = fails_at
    assert (locate("someone/model") / "model.safetensors").exists() and "cached copy" in caplog.text


def test_a_model_of_another_type_is_refused_before_its_weights_are_fetched(remote):
    (remote.source / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(KohateError, match="'gpt2'"):
        locate("someone/model")
    assert not any(remote.cache.glob("*.safetensors"))


def test_the_starter_is_the_bundled_folder_unless_a_folder_has_its_name(tmp_path, tiny, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hub, "bundled", lambda name: tmp_path / "data" / name)
    with pytest.raises(KohateError, match="starter's files are missing"):
        locate(STARTER)
    assert shutil.copytree(tiny("bert"), tmp_path / "data/starter/masked-lm") == locate(STARTER)
    assert model_identity(STARTER) == model_identity(tiny("bert"))
    shutil.copytree(tiny("electra"), tmp_path / STARTER)
    assert model_identity(STARTER) == model_identity(tiny("electra")) != model_identity(tiny("bert"))
