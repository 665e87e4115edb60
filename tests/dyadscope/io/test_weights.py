"""The downloader only ever meets a server on loopback."""

import hashlib
import json
import shutil
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from dyadscope.errors import InputError
from dyadscope.features import hub
from dyadscope.io import weights
from dyadscope.io.weights import Weights

BODY = b"hello\n"
SHA256 = f"sha256:{hashlib.sha256(BODY).hexdigest()}"
GIT = "git:ce013625030ba8dba906f756967f9e9ca394464a"  # echo hello | git hash-object --stdin


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()
            self.wfile.write({"/cut": BODY[:3], "/other": BODY.upper()}.get(self.path, BODY))

        def log_message(self, *args):
            pass

    monkeypatch.delenv("DYADSCOPE_MODELS", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(weights, "user_cache_path", lambda name: tmp_path)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("digest", [SHA256, GIT])
def test_weights_are_fetched_once_and_again_if_damaged(server, digest):
    wanted = Weights("w.pt", f"{server.url}/w", digest)
    assert wanted.path().read_bytes() == wanted.path().read_bytes() == BODY
    assert len(server.asked) == 1
    wanted.path().write_bytes(b"damaged")
    assert wanted.path().read_bytes() == BODY


@pytest.mark.parametrize("path", ["/gone", "/cut", "/other"])
def test_a_bad_download_leaves_nothing_and_names_the_url_and_the_folder(server, tmp_path, path):
    with pytest.raises(InputError) as error:
        Weights("w.pt", server.url + path, SHA256).path()
    assert server.url + path in str(error.value) and str(tmp_path / "models") in str(error.value)
    assert not list((tmp_path / "models").iterdir())


def test_a_named_folder_is_never_filled_from_the_network(server, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DYADSCOPE_MODELS", str(tmp_path))
    wanted = Weights("w.pt", f"{server.url}/w", SHA256)
    with pytest.raises(InputError, match=f"{server.url}/w .* {tmp_path}"):
        wanted.path()
    (tmp_path / "w.pt").write_bytes(b"a lab's own")
    with pytest.raises(InputError, match="another file"):
        wanted.path()
    assert Weights("w.pt", wanted.url, SHA256, replaceable=True).path() == tmp_path / "w.pt"
    assert "not the published file" in caplog.text
    assert not server.asked


def test_a_missing_or_damaged_encoder_names_its_page_and_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DYADSCOPE_MODELS", str(tmp_path))
    with pytest.raises(InputError, match=f"co/openai/whisper-tiny in {tmp_path}/openai/whisper-tiny"):
        hub.model_files("openai/whisper-tiny")
    (tmp_path / "openai/whisper-tiny").mkdir(parents=True)
    for name in hub.FILES:
        (tmp_path / "openai/whisper-tiny" / name).write_text("{}")
    with pytest.raises(InputError, match="damaged"):
        hub.model_files("openai/whisper-tiny")


def test_an_encoder_is_never_completed_with_random_weights(models, tmp_path):
    from safetensors.torch import load_file, save_file

    source = models / "facebook/dinov2-small"
    state = load_file(source / "model.safetensors")
    save_file({key: state[key] for key in state if "layer." not in key}, tmp_path / "model.safetensors")
    shutil.copy(source / "config.json", tmp_path)
    with pytest.raises(InputError, match="has no weights for"):
        hub.load_model(tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        {"auto_map": {"AutoModel": "code.Model"}},
        {"transformers_weights": "adapter_model.bin"},
        {"vision_config": {"_attn_implementation_internal": "someone/kernel"}},
    ],
)
def test_an_encoder_that_asks_for_code_is_refused(tmp_path, settings):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "dinov2"} | settings))
    with pytest.raises(InputError, match="asks to load code"):
        hub.load_model(tmp_path)


def test_a_model_that_a_run_names_is_not_downloaded(monkeypatch):
    monkeypatch.delenv("DYADSCOPE_MODELS")
    monkeypatch.setattr(hub, "download", lambda name: pytest.fail("downloaded"))
    with pytest.raises(InputError, match="hf download no-one/nothing"):
        hub.model_files("no-one/nothing")
