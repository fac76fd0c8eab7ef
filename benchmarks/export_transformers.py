"""Export tiny transformers with random weights, by both of PyTorch's exporters.

    python benchmarks/export_transformers.py FOLDER [FAMILY...]

It needs torch, transformers and onnxscript, and no network. `benchmarks.fuse` takes the files.
"""

import sys
from pathlib import Path

import torch
import transformers as hf

LAYERS = 2
COMMON = {"vocab_size": 64, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
}
BART = {
    f"{half}_{name}": size
    for half in ("encoder", "decoder")
    for name, size in (("layers", 1), ("attention_heads", 4), ("ffn_dim", 48))
}
GROUPED = {**COMMON, **SIZES, "num_key_value_heads": 2}
GPT = {**COMMON, "n_embd": 32, "n_layer": LAYERS, "n_head": 4}
T5 = {**COMMON, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 4}
# Each family's model type, attention implementation and configuration.
FAMILIES = {
    "gpt2": ("gpt2", "eager", GPT),
    "qwen2": ("qwen2", "sdpa", GROUPED),
    "t5": ("t5", "eager", {**T5, "feed_forward_proj": "gated-gelu"}),
    "distilbert": ("distilbert", "sdpa", {**COMMON, **SIZES, "hidden_dim": 48}),
    "vit": ("vit", "eager", {**SIZES, "image_size": 16, "patch_size": 4}),
    "bart": ("bart", "sdpa", {**COMMON, **BART, "d_model": 32}),
    "neox": ("gpt_neox", "eager", {**COMMON, **SIZES, "rotary_pct": 0.5}),
    "gemma2": ("gemma2", "eager", {**GROUPED, "head_dim": 8}),
    "gptj": ("gptj", "eager", {**GPT, "rotary_dim": 4, "n_positions": 64}),
}


class LastHiddenState(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        options = {} if "pixel_values" in self.names else {"use_cache": False}
        return self.model(**dict(zip(self.names, inputs, strict=True)), **options)[0]


def example(model):
    """Each input's value and the names of its variable axes."""
    if model.main_input_name == "pixel_values":
        return {"pixel_values": (torch.randn(2, 3, 16, 16), {0: "batch"})}
    text = {0: "batch", 1: "length"}
    mask = torch.tensor([[1] * 7, [1] * 5 + [0] * 2])
    inputs = {"input_ids": (torch.randint(3, 64, (2, 7)), text), "attention_mask": (mask, text)}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = (torch.randint(3, 64, (2, 5)), {0: "batch", 1: "target"})
    return inputs


def export(family, folder):
    model_type, attention, sizes = FAMILIES[family]
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(model_type, **sizes)
    model = hf.AutoModel.from_config(config, attn_implementation=attention).eval()
    for weight in model.parameters():  # norms start as ones and zeros, which exporters fold away
        weight.data += 0.1 * torch.randn_like(weight)
    inputs = example(model)
    axes = {name: pair[1] for name, pair in inputs.items()}
    for dynamo in (False, True):
        path = folder / f"{family}_{'dynamo' if dynamo else 'torchscript'}.onnx"
        variable = {"dynamic_shapes": (tuple(axes.values()),)} if dynamo else {"dynamic_axes": axes}
        try:
            torch.onnx.export(
                LastHiddenState(model, list(inputs)).eval(),
                tuple(pair[0] for pair in inputs.values()),
                path,
                input_names=list(inputs),
                output_names=["hidden"],
                opset_version=18 if dynamo else 14,
                dynamo=dynamo,
                external_data=False,
                verbose=False,
                **variable,
            )
        except Exception as error:
            print(f"{path.name} failed: {str(error)[:600]}", flush=True)
        else:
            print(path.name, flush=True)


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(exist_ok=True)
    for name in sys.argv[2:] or FAMILIES:
        export(name, target)
