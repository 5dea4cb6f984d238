"""Real peers for the tests: a tiny random Laya checkpoint, SmolLM2 as GGUF, and servers on loopback."""

import json
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx2
import uvicorn

from cutline.scoring.backends import open_backend
from cutline.scoring.setups import ModelSetup
from tests.peers import CACHE, need
from tests.scoring.examples import eventually
from tests.support import require

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

_GGUF_LAYERS = {
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def load(backend, source=None, **settings):
    need("torch", "transformers")
    settings = {"device": "cpu", **settings}
    return open_backend(ModelSetup.create("m", backend=backend, source=source and str(source), settings=settings))


def llama_server():
    found = shutil.which("llama-server", path=CACHE / "llama" / "bin") or shutil.which("llama-server")
    require(found, "llama-server is not installed; run .ci/peers")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port):
    """Gives the base URL once `/health` answers."""
    url = f"http://127.0.0.1:{port}"
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)

        def healthy():
            assert process.poll() is None, Path(log.name).read_text()
            with suppress(httpx2.TransportError):
                return httpx2.get(f"{url}/health", trust_env=False).is_success

        try:
            eventually(healthy)
            yield url
        finally:
            process.kill()
            process.wait()


@contextmanager
def serving_app(app):
    """An ASGI app on a thread of this process, which saves importing its libraries again."""
    server = uvicorn.Server(uvicorn.Config(app, host="127.0.0.1", port=free_port(), log_config=None))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        eventually(lambda: server.started or not thread.is_alive())
        yield f"http://127.0.0.1:{server.config.port}"
    finally:
        server.should_exit = True
        thread.join()


def write_tiny_laya(folder):
    """Laya's real architecture with seeded random weights and one token a byte. Its answers mean nothing."""
    import torch
    from laya.common import DecisionModel
    from safetensors.torch import save_file
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import AutoModel, ModernBertConfig, PreTrainedTokenizerFast

    special = {f"{role}_token": f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")}
    tokens = [*special.values(), *sorted(pre_tokenizers.ByteLevel.alphabet())]
    bytewise = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, [], unk_token="[UNK]"))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    PreTrainedTokenizerFast(tokenizer_object=bytewise, **special).save_pretrained(folder / "tokenizer")
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    ids = {"pad_token_id": 0, "cls_token_id": 2, "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3}
    config = ModernBertConfig(vocab_size=len(tokens), initializer_range=0.5, **sizes, **ids)
    config.save_pretrained(folder / "encoder")
    torch.manual_seed(0)
    save_file(
        DecisionModel(AutoModel.from_config(config), head_layers=1, n_act=2).state_dict(), folder / "model.safetensors"
    )
    agent = {"encoder": "tiny", "head_layers": 1, "act_costs": {"escalate": 0.5}, "temperature": [1, 1, 1]}
    (folder / "rl_agent_config.json").write_text(json.dumps(agent | {"max_len": 512, "head_max_len": 192}))
    return folder


def write_tiny_bert(folder, labels, *, head="AutoModelForSequenceClassification", **options):
    """BERT's real architecture and vocabulary with seeded random weights. Its answers mean nothing."""
    need("torch", "transformers")
    import torch
    import transformers

    tokenizer = _wordpieces()
    names = {"id2label": dict(enumerate(labels)), "label2id": {label: index for index, label in enumerate(labels)}}
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(tokenizer), initializer_range=0.3, **sizes, **names, **options)
    torch.manual_seed(0)
    getattr(transformers, head).from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@cache
def _wordpieces():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")


def write_smollm_gguf(path):
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(SMOLLM, f"{name}.json")).read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["attn_q"])
    writer.add_head_count_kv(heads["attn_k"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary, added = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if i in added else gguf.TokenType.NORMAL for i in range(len(vocabulary))]
    )
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = {"model.embed_tokens.weight": "token_embd.weight", "model.norm.weight": "output_norm.weight"}
    for layer in range(config["num_hidden_layers"]):
        names |= {
            f"model.layers.{layer}.{old}.weight": f"blk.{layer}.{new}.weight" for old, new in _GGUF_LAYERS.items()
        }
    for name, tensor in load_file(hf_hub_download(SMOLLM, "model.safetensors")).items():
        if count := heads.get(names[name].split(".")[-2]):  # llama.cpp interleaves the rotary halves
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(names[name], (tensor.float() if tensor.dim() == 1 else tensor.half()).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
